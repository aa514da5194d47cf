"""The supervisor as the rest of the program sees it. Every method is safe on any thread."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from common.errors import Refused
from supervisor.alerts import Alerts
from supervisor.boundary import Boundary
from supervisor.desired import DesiredStates
from supervisor.disk import DiskWriter
from supervisor.dumps.capture import StackDump
from supervisor.events import SELF as SELF
from supervisor.events import Event, EventLog, Kind
from supervisor.folder import claim_folder
from supervisor.graph import dependency_order
from supervisor.history.recorder import History
from supervisor.incidents import Trouble
from supervisor.keeper.client import KeeperClient
from supervisor.logs import Log
from supervisor.loop import LAST_LINES_OF_A_FAILURE, Loop, View
from supervisor.machine import STOPPED_FROM_CONSOLE, Machine
from supervisor.probe import Probe, probe
from supervisor.process import Surroundings
from supervisor.spec import BadConsoleLine, Component, ConsoleError, Run
from supervisor.status import State, Status
from supervisor.text import Secrets
from supervisor.unit import Alarm, Alert, Changed, Outcome, Unit
from supervisor.usage import UsageSampler

MAX_CONSOLE_CHARACTERS = 4096

_logger = logging.getLogger(__name__)


class UnknownComponent(Refused, LookupError):
    status = 404


class Supervisor:
    """Keeps its state and logs in `data`. Children get a few variables of `environment`."""

    def __init__(
        self,
        data: Path,
        environment: Mapping[str, str],
        incident_link: Callable[[int], str] | None = None,
        *,
        private: Sequence[Path] = (),
        closed_port: int | None = None,
        cache: Path | None = None,
    ) -> None:
        """`incident_link` makes the address that an alert ends with.

        A confined child can reach neither the `private` paths nor the TCP port `closed_port`.
        The `cache` is never private.
        """
        self._data = data
        self._claim = claim_folder(data / "state")
        self._desired = DesiredStates(data / "state" / "wishes.json")
        self._secrets = Secrets()
        self._logs: dict[str, Log] = {}
        self._listeners: list[Callable[[Status], None]] = []
        self._commands = threading.RLock()  # so that starts and stops are saved in the order of their effects
        self._closed = False
        self.last_action: str | None = None
        self.last_answered_at: float | None = None
        self._incident_link = incident_link
        self._made = threading.Event()
        self.disk = DiskWriter(lambda trouble: self.record(SELF, trouble, alert=True))
        self.events = EventLog(data / "logs" / "events.jsonl", self.disk)
        self.alerts = Alerts(lambda trouble: self.record(SELF, trouble))
        self.boundary = Boundary(environment, data, (data / "state", *private), closed_port, cache)
        self._keeper = KeeperClient(data / "state", self.boundary, lambda text: self.record(SELF, text))
        self._loop = Loop(Surroundings(self._keeper, self._secrets, self._open_log, self._keep_stacks), self._announce)
        self.usage = UsageSampler(self._keeper, lambda: self._loop.views, lambda one: self.history.add_samples(one))
        self.history = History(
            data,
            lambda: self._loop.views,
            self.usage,
            self.events.after(),
            lambda trouble: self.record(SELF, trouble, kind="problem"),
        )
        self._made.set()
        self.usage.chore.start()

    def apply(self, components: Sequence[Component]) -> None:
        """Make these the components. Of those that exist already, only the changed ones restart."""
        dependency_order({spec.name: spec.needs for spec in components})
        with self._commands:
            known = {name: view.unit.spec for name, view in self._loop.views.items() if not view.unit.removed}
            wanted = {
                spec.name: self._desired.wanted(spec)
                for spec in components
                if spec.name not in known or known[spec.name].autostart != spec.autostart
            }
            for name in known.keys() - {spec.name for spec in components}:
                self._desired.forget(name)
            self._loop.call(lambda machine: machine.configure(components, wanted))
            self._save_desired()

    def recall_desired_states(self, *names: str) -> None:
        """These were removed and are about to return, and will be started or stopped as they were."""
        with self._commands:
            for name in names:
                self._desired.recall(name)

    def reload_desired_states(self) -> None:
        """Start and stop components to match the saved file, after another program has replaced it."""
        with self._commands:
            self._desired = DesiredStates(self._desired.path)
            units = [view.unit for view in self._loop.views.values() if not view.unit.removed]
            changed = {unit.name: not unit.wanted for unit in units if self._desired.wanted(unit.spec) != unit.wanted}
            self._loop.call(lambda machine: machine.configure([unit.spec for unit in units], changed))

    def start(self, *names: str) -> None:
        self._command(names, Machine.start, wanted=True)

    def stop(self, *names: str) -> None:
        self._command(names, Machine.stop, wanted=False)

    def restart(self, *names: str) -> None:
        self._command(names, Machine.restart, wanted=True)

    def kill(self, *names: str) -> None:
        self._command(names, Machine.kill, wanted=False)

    def retry(self, name: str) -> None:
        """Try a blocked component again, without starting one that the operator has stopped."""
        self._view(name)
        self._loop.call(lambda machine: machine.retry(name))

    def console(self, name: str, line: str) -> None:
        """Pass on what the operator typed. The component's stop command counts as pressing Stop."""
        view = self._view(name)
        if len(line) > MAX_CONSOLE_CHARACTERS:
            raise BadConsoleLine(f"A console line may have at most {MAX_CONSOLE_CHARACTERS} characters.")
        if not view.process or not view.process.is_spawned():
            raise ConsoleError(f"{name} has no process now (it is {view.unit.state}), so it has no console.")
        typed = line.strip().removeprefix("/")
        if typed == view.process.spec.stop.command:
            self._command([name], partial(Machine.stop, why=STOPPED_FROM_CONSOLE), wanted=False)
            return
        if typed.lower() == "stop":
            self._loop.call(lambda machine: machine.expect_exit(name))
        view.process.send(line)

    @contextlib.contextmanager
    def held(self, names: Sequence[str], reason: str) -> Iterator[None]:
        """Keep components, and all that needs them, stopped for the duration. This does not count as Stop."""

        def is_held(unit: Unit) -> bool:
            return reason in unit.holds and not unit.life

        held = [self._view(name).unit.name for name in names]
        self._for_each(held, partial(Machine.hold, reason=reason))
        try:
            self._keeper.ready.wait()
            self._loop.wait_until(lambda views: all(is_held(views[name].unit) for name in held if name in views), None)
            yield
        finally:
            self._for_each(held, partial(Machine.release, reason=reason))

    def status(self, name: str) -> Status:
        return self._view(name).status()

    def statuses(self) -> dict[str, Status]:
        return {name: view.status() for name, view in self._loop.views.items()}

    def run_of(self, name: str) -> Run | None:
        """The component's current process, once its command has been started."""
        view = self._loop.views.get(name)
        return view.process if view and view.unit.life and view.unit.life.spawned else None

    def log(self, name: str, lines: int = 200, find: str = "") -> str:
        return "\n".join(self.log_of(name).read(lines, find))

    def log_of(self, name: str) -> Log:
        return self._open_log(self._view(name).unit.name)

    def probe(self, name: str, seconds: float, stacks: bool = False) -> Probe:
        """Takes `seconds` to answer, unless nothing is running. With `stacks` it also says where each process is."""
        return probe(self._view(name), seconds, stacks)

    def record(
        self, name: str, text: str, alert: bool = False, *, actor: str | None = None, kind: Kind | None = None
    ) -> None:
        """Add to the supervisor log. `actor` says who asked for it."""
        kind = kind or ("problem" if alert else "action" if actor else "note")
        event = self.events.add(name, self._secrets.clean(text), None, actor and self._secrets.clean(actor), kind)
        self._made.wait(5)  # the keeper and the disk may have news before the history exists
        self._keep(event)
        if alert:
            self.alerts.send(name, Alert.PROBLEM, event.text)

    def subscribe(self, listener: Callable[[Status], None]) -> Callable[[], None]:
        """`listener` hears of each change on the supervisor thread, so must not block. Returns the way to end this."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def mask(self, secret: str) -> None:
        """Keep this text out of logs, details and events from now on."""
        self._secrets.add(secret)

    def secrets(self) -> tuple[str, ...]:
        """All that `mask` was given."""
        return self._secrets.all()

    def masked(self, text: str) -> str:
        return self._secrets.mask(text)

    @property
    def recoveries(self) -> int:
        return self._loop.recoveries

    def answers(self, timeout: float = 2) -> bool:
        if answered := self._loop.call(lambda _: None, timeout):
            self.last_answered_at = time.time()
        return answered

    def stop_all(self) -> None:
        """Stop every process, dependents first, and return once all are gone. Nothing starts afterwards."""
        for view in self._loop.views.values():
            if view.process and view.process.spec.stop.flush and view.unit.state.is_up:
                with contextlib.suppress(ConsoleError):
                    view.process.send(view.process.spec.stop.flush)
        self._loop.call(Machine.shut_down)
        timeout = sum(view.unit.spec.stop.timeout + view.unit.spec.stop.grace for view in self._loop.views.values())
        self._loop.wait_until(lambda views: not any(view.unit.life for view in views.values()), timeout + 10)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.stop_all()
        self.history.close()
        self.usage.chore.close()
        self._loop.close()
        self._keeper.close()
        self.alerts.close()
        self.disk.close()
        self._claim.close()

    def _view(self, name: str) -> View:
        views = self._loop.views
        if name not in views:
            raise UnknownComponent(f"There is no component named {name}. The components are: {', '.join(views)}.")
        return views[name]

    def _open_log(self, name: str) -> Log:
        if name not in self._logs:
            self._logs.setdefault(name, Log(self._data / "logs" / f"{name}.log", self.disk, self._secrets))
        return self._logs[name]

    def _command(self, names: Sequence[str], act: Callable[[Machine, str], None], *, wanted: bool) -> None:
        with self._commands:
            for spec in [self._view(name).unit.spec for name in names]:
                self._desired.set(spec, wanted)
            self._for_each(names, act)
            self._save_desired()

    def _for_each(self, names: Sequence[str], act: Callable[[Machine, str], object]) -> None:
        """In one task, so that the machine acts on all of them together."""
        self._loop.call(lambda machine: [act(machine, name) for name in names])

    def _save_desired(self) -> None:
        try:
            self._desired.save()
        except OSError as error:
            self.record(SELF, f"Cannot save what is started and stopped ({error.strerror}); a restart will forget it.")

    def _keep(self, event: Event, trouble: Trouble | None = None) -> None:
        self.history.observe(event, trouble)
        _logger.info("%s", event)

    def _keep_stacks(self, name: str, dumps: Sequence[StackDump]) -> None:
        self.history.add_stacks(name, dumps)
        if where := next((dump.where for dump in dumps if dump.text), None):
            self.record(name, f"Its stacks were taken before it was stopped. {where}")

    def _announce(self, news: Changed | Alarm) -> None:
        view = self._loop.views.get(news.name)
        if isinstance(news, Alarm):
            if news.alert in (Alert.RECOVERED, Alert.PROBLEM):  # the others repeat a change of state
                self.record(news.name, news.text, kind="problem" if news.alert is Alert.PROBLEM else None)
            incident = self.history.incident_id_of(news.name)
            link = f"\n{self._incident_link(incident)}" if incident and self._incident_link else ""
            self.alerts.send(news.name, news.alert, news.text + link)
            return
        status = view.status() if view else None
        if news.new_state:
            wait = status.retry_in_seconds if status and news.state is State.BACKOFF else None
            text = f"{news.detail} Next try in {wait:.1f} s." if wait else news.detail
            self._keep(self.events.add(news.name, text, news.state), _trouble(news, view) if view else None)
            self.last_action = f"{news.name}: {news.state}"
        if status:
            for listener in list(self._listeners):
                listener(status)


def _trouble(news: Changed, view: View) -> Trouble | None:
    """The failure that this change of state shows, if any."""
    life = view.unit.life
    if news.state in (State.BACKOFF, State.BLOCKED) and view.last_failure:
        return Trouble(news.detail, view.last_failure.last_lines, was_steady=not view.unit.failures)
    failed = life and life.ending and life.ending.outcome in (Outcome.FAILED, Outcome.BLOCKED)
    if news.state is State.STOPPING and failed and life and life.ending and view.process:
        lines = view.process.masked_last_lines(LAST_LINES_OF_A_FAILURE)
        return Trouble(news.detail, lines, life.ending.hung, life.was_steady)
    return None
