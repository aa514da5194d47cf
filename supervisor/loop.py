"""The supervisor thread. It alone touches the state machine, and sleeps until something happens."""

import logging
import queue
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from supervisor.machine import Machine
from supervisor.process import Change, Process, Surroundings
from supervisor.status import Failure, State, Status
from supervisor.unit import Alarm, Alert, Begin, Changed, Effect, Halt, Unit

LAST_LINES_OF_A_FAILURE = 20
_FAILURES = (Alert.CRASH, Alert.CRASH_LOOP, Alert.BLOCKED)

_logger = logging.getLogger(__name__)

Task = Callable[[Machine], object]


@dataclass(frozen=True)
class View:
    """A component as of its last change. Any thread may read it."""

    unit: Unit
    process: Process | None
    last_failure: Failure | None

    def status(self) -> Status:
        unit, life, now = self.unit, self.unit.life, time.monotonic()
        retry_at = unit.deadline if unit.state is State.BACKOFF else None
        up_since = life.up_since if life and unit.state.is_up else None
        return Status(
            name=unit.name,
            stack=unit.spec.stack,
            state=unit.state,
            detail=unit.detail,
            wanted=unit.wanted,
            pid=life.pid if life else None,
            restarts=unit.restarts,
            failures_in_a_row=unit.failures if unit.troubled else 0,
            retry_in_seconds=None if retry_at is None else round(max(0.0, retry_at - now), 2),
            uptime_seconds=None if up_since is None else round(now - up_since, 1),
            needs=unit.spec.needs,
            last_failure=self.last_failure,
            published={**unit.spec.idle_status, **(self.process.published if self.process else {})},
        )


class Loop:
    def __init__(self, around: Surroundings, announce: Callable[[Changed | Alarm], None]) -> None:
        self.views: dict[str, View] = {}
        self.recoveries = 0
        self._machine = Machine(time.monotonic, random.random)
        self._around = around
        self._announce = announce
        self._tasks: queue.SimpleQueue[tuple[Task, threading.Event | None] | None] = queue.SimpleQueue()
        self._processes: dict[str, tuple[int, Process]] = {}  # each component's current or last process
        self._failures: dict[str, Failure] = {}
        self._preparation_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._published = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="supervisor", daemon=True)
        self._thread.start()

    def call(self, task: Task, timeout: float = 5) -> bool:
        """Run a task on the thread, and tell whether its results were visible within the timeout."""
        done = threading.Event()
        self._tasks.put((task, done))
        return self._thread.is_alive() and threading.current_thread() is not self._thread and done.wait(timeout)

    def wait_until(self, condition: Callable[[dict[str, View]], bool], timeout: float | None) -> bool:
        with self._published:
            return self._published.wait_for(lambda: condition(self.views), timeout)

    def close(self) -> None:
        self._tasks.put(None)
        self._thread.join(5)

    def _run(self) -> None:
        while True:
            deadline = self._machine.next_deadline()
            try:
                item = self._tasks.get(timeout=None if deadline is None else max(0, deadline - time.monotonic()))
            except queue.Empty:
                item = (lambda _: None, None)
            if item is None:
                return
            task, done = item
            _guarded(task, self._machine)
            _guarded(self._advance, done is not None)
            if done:
                done.set()

    def _advance(self, commanded: bool) -> None:
        effects = self._machine.advance()
        # First, while the process that failed is still the latest.
        for effect in effects:
            if isinstance(effect, Alarm) and effect.alert in _FAILURES:
                self._remember_failure(effect)
        for effect in effects:
            _guarded(self._carry_out, effect)
        news = [effect for effect in effects if isinstance(effect, Changed | Alarm)]
        self._publish(set(self._machine.units) if commanded else {effect.name for effect in news})
        for effect in news:
            _guarded(self._announce, effect)

    def _carry_out(self, effect: Effect) -> None:
        if isinstance(effect, Begin):
            self._begin(effect)
        elif isinstance(effect, Halt):
            for life, process in self._processes.values():
                if life == effect.life:
                    (process.dump_and_halt if effect.dump_first else process.halt)(effect.step)

    def _begin(self, begin: Begin) -> None:
        name = begin.spec.name

        def post(change: Change) -> None:
            def if_current(machine: Machine) -> None:
                if unit := machine.unit_of(name, begin.life):
                    change(machine, unit)

            self._tasks.put((if_current, None))

        process = Process(begin.spec, self._around, self._preparation_turns[name], post)
        self._processes[name] = (begin.life, process)
        try:
            process.begin()
        except Exception as error:  # such as a machine that is out of threads
            cause = f"It could not be started: {error}"
            post(lambda machine, unit: machine.exited(unit, cause))

    def _remember_failure(self, alarm: Alarm) -> None:
        lines = self._processes[alarm.name][1].masked_last_lines(LAST_LINES_OF_A_FAILURE)
        self._failures[alarm.name] = Failure(alarm.text, lines, time.time())

    def _publish(self, changed: set[str]) -> None:
        units = self._machine.units
        if not changed and len(units) == len(self.views):
            return
        for name in self.views.keys() - units.keys():
            self._processes.pop(name, None)
            self._failures.pop(name, None)
        views = {name: self._view(unit) if name in changed else self.views[name] for name, unit in units.items()}
        with self._published:
            self.views, self.recoveries = views, self._machine.recoveries
            self._published.notify_all()

    def _view(self, unit: Unit) -> View:
        process = self._processes[unit.name][1] if unit.life else None
        return View(replace(unit, life=unit.life and replace(unit.life)), process, self._failures.get(unit.name))


def _guarded(function: Callable[..., object], argument: object) -> None:
    """A fault in one task must not end the supervision of everything else."""
    try:
        function(argument)
    except Exception:
        _logger.exception("Internal error in the supervisor")
