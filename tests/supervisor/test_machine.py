"""The state machine alone, on a clock that the test moves."""

import pytest

from common.backoff import Backoff
from supervisor.graph import dependency_order
from supervisor.machine import Machine
from supervisor.spec import Component, Launch, Stop
from supervisor.status import State
from supervisor.unit import Alarm, Alert, Ending, Halt, Outcome, Step


def spec(name, **options):
    return Component(name, "services", Launch(["true"]), **options)


class Bench:
    def __init__(self, *specs):
        self.now = 0.0
        self.machine = Machine(lambda: self.now, lambda: 0)
        self.machine.configure(specs, {one.name: True for one in specs})
        self.effects = self.machine.advance()

    def __getitem__(self, name):
        return self.machine.units[name]

    def do(self, method, *arguments, **options):
        getattr(self.machine, method)(*arguments, **options)
        self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        self.effects += self.machine.advance()

    def come_up(self, name):
        self.do("spawned", self[name], 1)
        self.do("came_up", self[name], State.RUNNING, "Running.")

    def crash(self, name):
        """Returns the wait before the next try."""
        self.do("exited", self[name], "It crashed.")
        return self[name].deadline - self.now if self[name].state is State.BACKOFF else 0

    def steps(self, name):
        return [one.step for one in self.effects if isinstance(one, Halt) and one.life == self[name].life.id]

    def alerts(self):
        return [one.alert for one in self.effects if isinstance(one, Alarm)]


def test_waits_double_up_to_the_maximum_and_never_give_up():
    bench, waits = Bench(spec("a")), []
    for _ in range(2000):
        bench.come_up("a")
        waits.append(bench.crash("a"))
        bench.wait(waits[-1])
    assert waits[:10] == [0.5, 1, 2, 4, 8, 16, 32, 64, 120, 120]
    assert (waits[-1], bench["a"].state, bench["a"].restarts) == (120, State.STARTING, 2000)


def test_steady_uptime_makes_the_next_restart_immediate_and_forgets_the_rest():
    bench = Bench(spec("a"))
    for _ in range(4):
        bench.come_up("a")
        bench.wait(bench.crash("a"))
    bench.come_up("a")
    bench.wait(10)
    assert bench.alerts() == [Alert.CRASH] * 3 + [Alert.CRASH_LOOP, Alert.RECOVERED]
    assert (bench.crash("a"), bench["a"].state) == (0, State.STARTING)
    assert bench.crash("a") == 0.5


def test_time_spent_starting_or_hung_is_not_steady_uptime():
    bench = Bench(spec("a"))
    bench.do("spawned", bench["a"], 1)
    bench.wait(200)
    bench.wait(bench.crash("a"))
    bench.come_up("a")
    bench.wait(16)
    bench.do("condemn", bench["a"], Ending(Outcome.FAILED, "Hung."), failing_for=15)
    assert (bench.crash("a"), bench["a"].detail) == (1, "Hung.")


def test_jitter_spreads_waits_but_keeps_the_bound():
    assert Backoff().delay(50, 0.999) == pytest.approx(108, abs=0.1)
    assert Backoff().delay(50, 0) == 120


def test_start_cuts_a_backoff_short_without_resetting_it_and_stop_cancels_it():
    bench = Bench(spec("a"))
    bench.crash("a")
    bench.do("start", "a")
    assert bench["a"].state is State.STARTING
    assert bench.crash("a") == 1
    bench.do("stop", "a")
    bench.wait(1000)
    assert bench["a"].state is State.STOPPED


@pytest.mark.parametrize("commands", [("stop", "start"), ("kill", "start"), ("restart",)])
def test_the_backoff_starts_afresh_after_the_operator_has_stopped_it(commands):
    bench = Bench(spec("a"))
    for _ in range(5):
        bench.wait(bench.crash("a"))
    assert bench.crash("a") == 16
    for command in commands:
        bench.do(command, "a")
    assert bench.crash("a") == 0.5


def test_a_dependent_that_dies_just_before_its_dependency_is_not_charged():
    bench = Bench(spec("server"), spec("bot", needs=("server",)))
    bench.come_up("server")
    bench.come_up("bot")
    bench.crash("bot")
    wait = bench.crash("server")
    assert (bench["bot"].state, bench["bot"].failures, bench["bot"].restarts) == (State.WAITING, 0, 0)
    bench.wait(wait)
    bench.come_up("server")
    assert bench["bot"].state is State.STARTING


def test_a_stop_waits_for_dependents_then_escalates():
    bench = Bench(spec("server", stop=Stop("stop", timeout=60)), spec("bot", needs=("server",)))
    bench.come_up("server")
    bench.come_up("bot")
    bench.do("stop", "server")
    assert (bench.steps("bot"), bench.steps("server")) == ([Step.TERMINATE], [])
    bench.do("exited", bench["bot"], "")
    bench.wait(59.9)
    assert bench.steps("server") == [Step.COMMAND]
    bench.wait(0.1)
    bench.wait(3)
    assert bench.steps("server") == [Step.COMMAND, Step.TERMINATE, Step.KILL]
    assert bench["bot"].detail == "Waiting for server."


def test_kill_does_not_wait_for_dependents():
    bench = Bench(spec("server"), spec("bot", needs=("server",)))
    bench.come_up("server")
    bench.come_up("bot")
    bench.do("stop", "server")
    bench.do("kill", "server")
    assert bench.steps("server") == [Step.KILL]


def test_a_start_has_a_deadline_that_progress_extends():
    bench = Bench(spec("a", start_timeout=30))
    bench.wait(1000)  # installing does not count
    bench.do("spawned", bench["a"], 1)
    bench.wait(29)
    bench.do("extend_start", bench["a"], "Waiting for a sign-in.")
    bench.wait(29)
    assert bench["a"].state is State.STARTING
    bench.wait(1)
    bench.crash("a")
    assert "not ready within 30 s" in bench["a"].detail


def test_only_what_changed_restarts():
    bench = Bench(spec("a", fingerprint=1), spec("b", fingerprint=1), spec("c"))
    for name in "abc":
        bench.come_up(name)
    bench.do("configure", [spec("a", fingerprint=1), spec("b", fingerprint=2)], {})
    assert [bench[name].state for name in "abc"] == [State.RUNNING, State.STOPPING, State.STOPPING]
    bench.do("exited", bench["b"], "")
    bench.do("exited", bench["c"], "")
    assert (bench["b"].life.spec.fingerprint, list(bench.machine.units)) == (2, ["a", "b"])


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        ({"a": ["b"], "b": ["a"]}, "cycle: . needs . needs"),
        ({"a": ["a"]}, "a needs a"),
        ({"a": ["x"]}, "a needs x, which"),
    ],
)
def test_cycles_and_unknown_names_are_refused(needs, message):
    with pytest.raises(ValueError, match=message):
        dependency_order(needs)
