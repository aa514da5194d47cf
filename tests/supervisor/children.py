"""Small real children for the supervisor's tests."""

import sys
import textwrap

from common.backoff import Backoff
from supervisor.spec import Component, Launch
from tests.support.waiting import wait_for

QUICK = Backoff(initial=0.02, maximum=0.1)
NEVER_AGAIN = Backoff(initial=600, maximum=600, steady=600)
FOREVER = "import time; time.sleep(600)"


def script(code, *arguments):
    return Launch([sys.executable, "-S", "-c", textwrap.dedent(code), *map(str, arguments)])


def child(name, code=FOREVER, *arguments, **options):
    return Component(name, "services", script(code, *arguments), **{"backoff": QUICK, **options})


def reach(supervisor, name, state, other_than_pid=None, timeout=60):
    def reached():
        status = supervisor.status(name)
        return status if status.state == state and (other_than_pid is None or status.pid != other_than_pid) else None

    return wait_for(reached, timeout, lambda: f"{name} {state}: {supervisor.status(name)}\n{supervisor.log(name, 10)}")


def printed_pid(supervisor, name):
    """The last pid that the child printed as `pid N`."""
    return int(wait_for(lambda: supervisor.log(name, 1, "pid ")).split()[-1])


def states_of(supervisor, name):
    return [event.state for event in supervisor.events.after() if event.component == name and event.state]
