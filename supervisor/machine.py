"""Every state change, free of threads and I/O.

Call a method for each thing that happened, then `advance`, which returns what must be done about it.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence

from supervisor.graph import dependency_order
from supervisor.spec import Component
from supervisor.status import State
from supervisor.unit import DUMP_SECONDS, Alarm, Alert, Begin, Changed, Effect, Ending, Halt, Life, Outcome, Step, Unit

CRASH_LOOP_FAILURES = 4
# A client can notice its server's death, and exit, before the server's own exit reaches us.
SHARED_FATE_SECONDS = 2
STOPPED_FROM_CONSOLE = "`stop` was typed in its console, so it stays down and is not restarted. Press Start to run it."

_PREPARING = (State.STARTING, State.INSTALLING, State.WAITING)


class Machine:
    def __init__(self, clock: Callable[[], float], chance: Callable[[], float]) -> None:
        self.units: dict[str, Unit] = {}
        self.shutting_down = False
        self.recoveries = 0
        self._clock = clock
        self._chance = chance
        self._order: list[str] = []
        self._life_ids = itertools.count(1)
        self._effects: list[Effect] = []

    # What the operator asks for

    def configure(self, specs: Sequence[Component], wishes: Mapping[str, bool]) -> None:
        """`wishes` says whether each new component should run, and may say so of others."""
        self._order = dependency_order({spec.name: spec.needs for spec in specs})
        kept = {spec.name: self.units.pop(spec.name, Unit(spec, wanted=False)) for spec in specs}
        for unit in self.units.values():
            unit.removed = True
            self._end(unit, Ending(Outcome.ASKED, "It was removed from the configuration."))
        self.units = kept | self.units
        for spec in specs:
            unit = self.units[spec.name]
            changed = (unit.spec.fingerprint, unit.spec.needs) != (spec.fingerprint, spec.needs)
            unit.spec, unit.removed = spec, False
            if changed:
                unit.failures = 0
                self._end(unit, Ending(Outcome.ASKED, "Its configuration changed."))
                self.retry(spec.name)
            if wishes.get(spec.name):
                self.start(spec.name)
            elif spec.name in wishes and (unit.wanted or spec.autostart):
                self.stop(spec.name)

    def start(self, name: str) -> None:
        unit = self.units[name]
        unit.wanted = True
        if unit.life and unit.life.ending and unit.life.ending.outcome is not Outcome.FAILED:
            unit.life.ending = Ending(Outcome.ASKED, unit.life.ending.why)
        self.retry(name)

    def retry(self, name: str) -> None:
        unit = self.units[name]
        if unit.state in (State.BLOCKED, State.BACKOFF):
            self._settle_idle(unit)

    def stop(self, name: str, why: str = "Stopped by the operator.") -> None:
        unit = self.units[name]
        unit.wanted, unit.stopped_because, unit.failures = False, why, 0
        self._end(unit, Ending(Outcome.ASKED, "The operator asked."))

    def restart(self, name: str) -> None:
        self.units[name].failures = 0
        self._end(self.units[name], Ending(Outcome.ASKED, "Restarting, as asked."))
        self.start(name)

    def kill(self, name: str) -> None:
        self.stop(name, "Killed by the operator.")
        unit = self.units[name]
        if unit.life:
            self._take_step(unit, unit.life, Step.KILL, None)

    def expect_exit(self, name: str) -> None:
        """The operator typed something that may make it stop."""
        if life := self.units[name].life:
            life.exit_expected_until = self._clock() + life.spec.stop.timeout

    def hold(self, name: str, reason: str) -> None:
        unit = self.units[name]
        unit.holds += (reason,)
        self._end(unit, Ending(Outcome.ASKED, reason))

    def release(self, name: str, reason: str) -> None:
        if (unit := self.units.get(name)) and reason in unit.holds:
            index = unit.holds.index(reason)
            unit.holds = unit.holds[:index] + unit.holds[index + 1 :]
            self.retry(name)

    def shut_down(self) -> None:
        self.shutting_down = True
        for unit in self.units.values():
            self._end(unit, Ending(Outcome.ASKED, "The panel is shutting down."))

    # What happens to a `Life`, which is one attempt to run a component. `unit_of` tells whether it is still going.

    def unit_of(self, name: str, life_id: int) -> Unit | None:
        unit = self.units.get(name)
        return unit if unit and unit.life and unit.life.id == life_id else None

    def preparing(self, unit: Unit, state: State, detail: str) -> None:
        if unit.life and not unit.life.spawned and not unit.life.ending:
            self._enter(unit, state, detail)

    def spawned(self, unit: Unit, pid: int | None) -> None:
        assert unit.life
        unit.life.spawned, unit.life.pid = True, pid
        if unit.life.ending:
            self._enter(unit, unit.state, unit.detail, always=True)
        else:
            self._enter(unit, State.STARTING, "Started, and not ready yet.", always=True)
            self.extend_start(unit, unit.detail)

    def extend_start(self, unit: Unit, detail: str) -> None:
        if unit.life and unit.life.spawned and unit.state is State.STARTING:
            timeout = unit.life.spec.start_timeout
            unit.deadline = None if timeout is None else self._clock() + timeout
            self._enter(unit, State.STARTING, detail)

    def came_up(self, unit: Unit, state: State, detail: str) -> None:
        life = unit.life
        if not life or not life.spawned or life.ending:
            return
        if life.up_since is None:
            life.up_since = self._clock()
            unit.deadline = life.up_since + life.spec.backoff.steady if unit.troubled else None
        elif state is unit.state is State.RUNNING:
            return  # keep any note
        self._enter(unit, state, detail)

    def note(self, unit: Unit, detail: str) -> None:
        if unit.life and not unit.life.ending:
            self._enter(unit, unit.state, detail)

    def condemn(self, unit: Unit, ending: Ending, failing_for: float = 0) -> None:
        """`failing_for` is how long it has been unwell, which does not count as steady uptime."""
        if unit.life and not unit.life.ending:
            self._end(unit, ending)
            unit.life.up_until = self._clock() - failing_for

    def orphaned(self, unit: Unit) -> None:
        """The command itself has exited, but descendants of it live on."""
        life = unit.life
        assert life
        life.pid = None
        self._end(unit, self._surprise(unit, life), "It exited, and left processes behind.")
        if life.step in (None, Step.COMMAND):
            self._take_step(unit, life, Step.TERMINATE, life.spec.stop.grace)

    def exited(self, unit: Unit, cause: str, *, blocks: bool = False) -> None:
        """Nothing of the life is left. `cause` is the diagnosis, in case nobody asked for this."""
        life = unit.life
        assert life
        ending = life.ending or self._surprise(unit, life)
        if life.up_until is None:
            life.up_until = self._clock()
        if life.was_steady:
            unit.failures = 0
        unit.life = unit.deadline = None
        if ending.outcome is Outcome.FAILED and not ending.why:
            ending = Ending(Outcome.BLOCKED if blocks else Outcome.FAILED, cause)
        if life.forced:
            text = f"The stop was forced: it did not end within {life.spec.stop.timeout:g} s, so it was killed."
            unit.stopped_because = text
            self._effects.append(Alarm(unit.name, Alert.PROBLEM, text))
        if ending.outcome is Outcome.FINISHED and unit.wanted:
            unit.wanted, unit.stopped_because = False, ending.why
        if not unit.wanted or unit.removed or self.shutting_down or ending.outcome is Outcome.ASKED:
            self._settle_idle(unit)
        elif ending.outcome is Outcome.BLOCKED:
            unit.troubled = True
            self._enter(unit, State.BLOCKED, ending.why)
            self._effects.append(Alarm(unit.name, Alert.BLOCKED, ending.why))
        else:
            self._back_off(unit, ending.why, life.was_steady)

    # What follows from it

    def advance(self) -> list[Effect]:
        now = self._clock()
        for name in self._order:
            self._advance_unit(self.units[name], now)
        for unit in [unit for unit in self.units.values() if unit.removed]:
            if unit.life:
                self._advance_unit(unit, now)
            else:
                del self.units[unit.name]
        self._begin_stops()
        effects, self._effects = self._effects, []
        return effects

    def next_deadline(self) -> float | None:
        return min((unit.deadline for unit in self.units.values() if unit.deadline is not None), default=None)

    def _advance_unit(self, unit: Unit, now: float) -> None:
        missing = None if unit.removed else self._missing_need(unit)
        if missing:
            self._forgive_crash(unit, now)
        due = unit.deadline is not None and unit.deadline <= now
        if unit.life:
            if missing:
                self._end(unit, Ending(Outcome.ASKED, f"It needs {missing.name}, which is down."))
            if unit.deadline is not None and due:
                self._deadline_passed(unit, unit.life)
            return
        resting = unit.state is State.BLOCKED or (unit.state is State.BACKOFF and not (due or missing or unit.holds))
        if not resting or not unit.wanted or self.shutting_down:
            self._settle_idle(unit)

    def _missing_need(self, unit: Unit) -> Unit | None:
        return next((self.units[name] for name in unit.spec.needs if not self.units[name].state.is_up), None)

    def _settle_idle(self, unit: Unit) -> None:
        """Put a unit with no life where it belongs: stopped, waiting or starting."""
        after_crash = unit.state is State.BACKOFF
        unit.deadline = None
        if not unit.wanted:
            self._enter(unit, State.STOPPED, unit.stopped_because)
        elif self.shutting_down or unit.removed:
            self._enter(unit, State.STOPPED, "It was removed." if unit.removed else "The panel has shut down.")
        elif unit.holds:
            self._enter(unit, State.WAITING, unit.holds[0])
        elif missing := self._missing_need(unit):
            advice = {State.STOPPED: ", which is stopped. Start it", State.BLOCKED: ", which is blocked"}
            self._enter(unit, State.WAITING, f"Waiting for {missing.name}{advice.get(missing.state, '')}.")
        else:
            unit.restarts += after_crash
            self.recoveries += after_crash
            unit.life = Life(next(self._life_ids), unit.spec)
            self._effects.append(Begin(unit.life.id, unit.spec))
            self._enter(unit, State.STARTING, "Starting again after a failure." if after_crash else "Starting.")

    def _back_off(self, unit: Unit, cause: str, was_steady: bool) -> None:
        delay = 0.0 if was_steady else unit.spec.backoff.delay(unit.failures, self._chance())
        unit.failures += not was_steady
        unit.crashed_at, unit.troubled = self._clock(), True
        unit.deadline = unit.crashed_at + delay
        self._enter(unit, State.BACKOFF, cause)
        if unit.failures >= CRASH_LOOP_FAILURES:
            self._effects.append(Alarm(unit.name, Alert.CRASH_LOOP, f"{unit.failures} failures in a row. {cause}"))
        else:
            self._effects.append(Alarm(unit.name, Alert.CRASH, cause))

    def _forgive_crash(self, unit: Unit, now: float) -> None:
        if unit.crashed_at is not None and now - unit.crashed_at <= SHARED_FATE_SECONDS:
            unit.failures = max(0, unit.failures - 1)
        unit.crashed_at = None

    def _surprise(self, unit: Unit, life: Life) -> Ending:
        if life.exit_expected_until is not None and self._clock() <= life.exit_expected_until:
            unit.wanted, unit.stopped_because = False, STOPPED_FROM_CONSOLE
            return Ending(Outcome.ASKED)
        return Ending(Outcome.FAILED)

    def _end(self, unit: Unit, ending: Ending, detail: str | None = None) -> None:
        life = unit.life
        if life and not life.ending:
            life.ending, life.up_until, unit.deadline = ending, self._clock(), None
            self._enter(unit, State.STOPPING, detail or ending.why)

    def _begin_stops(self) -> None:
        in_use = {name for unit in self.units.values() if unit.life for name in unit.life.spec.needs}
        for unit in self.units.values():
            life = unit.life
            if not life or not life.ending or life.step:
                continue
            failed = life.ending.outcome is Outcome.FAILED
            # What has failed serves its dependents no longer, and may not be reading its console.
            if failed or not life.spawned or unit.name not in in_use:
                gentle = life.spec.stop.command and not failed
                step = Step.COMMAND if gentle else Step.TERMINATE
                self._take_step(unit, life, step, life.spec.stop.timeout, dump_first=life.ending.hung)

    def _deadline_passed(self, unit: Unit, life: Life) -> None:
        unit.deadline = None
        if life.step is Step.COMMAND:
            self._take_step(unit, life, Step.TERMINATE, life.spec.stop.grace)
        elif life.step is Step.TERMINATE:
            life.forced = life.pid is not None
            dumped = bool(life.ending and life.ending.hung)
            self._take_step(unit, life, Step.KILL, None, dump_first=life.forced and not (dumped or self.shutting_down))
        elif unit.state.is_up:
            unit.troubled = False
            self._effects.append(Alarm(unit.name, Alert.RECOVERED, "It is running steadily again."))
        elif unit.state in _PREPARING:
            why = f"It was not ready within {life.spec.start_timeout:g} s. If it is only slow, raise start_timeout."
            self._end(unit, Ending(Outcome.FAILED, why, hung=True))

    def _take_step(self, unit: Unit, life: Life, step: Step, timeout: float | None, dump_first: bool = False) -> None:
        life.step = step
        unit.deadline = None if timeout is None else self._clock() + timeout + dump_first * DUMP_SECONDS
        self._effects.append(Halt(life.id, step, dump_first))

    def _enter(self, unit: Unit, state: State, detail: str, *, always: bool = False) -> None:
        if always or (state, detail) != (unit.state, unit.detail):
            self._effects.append(Changed(unit.name, state, detail, new_state=state is not unit.state))
            unit.state, unit.detail = state, detail
