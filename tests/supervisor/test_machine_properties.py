"""Random commands, exits, reconfigurations and clock steps never break the machine's promises."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from supervisor.machine import Machine
from supervisor.spec import Component, Launch, Stop
from supervisor.status import State
from supervisor.unit import Begin, Ending, Halt, Outcome, Step

pytestmark = pytest.mark.slow

NAMES = ["server", "proxy", "bot", "lone"]
GRAPHS = [
    {"server": (), "proxy": ("server",), "bot": ("server", "proxy"), "lone": ()},
    {"server": ("bot",), "proxy": (), "bot": (), "lone": ("proxy",)},
    {"server": (), "bot": ("server",)},
]
names = st.sampled_from(NAMES)


class Supervision(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self.machine = Machine(lambda: self.now, lambda: 0.5)
        self.lives = {}  # name -> life id, kept from the effects alone
        self.halted = {}
        self.stopped_by_operator = set()
        self.configure(GRAPHS[0], 0)

    def advance(self):
        for effect in self.machine.advance():
            if isinstance(effect, Begin):
                name, units = effect.spec.name, self.machine.units
                assert name not in self.lives, "a second copy"
                assert not self.machine.shutting_down
                assert name not in self.stopped_by_operator
                assert not units[name].holds
                assert all(units[need].state.is_up for need in effect.spec.needs)
                self.lives[name] = effect.life
            elif isinstance(effect, Halt):
                assert effect.life in self.lives.values()
                self.halted[effect.life] = effect.step

    def unit(self, name):
        return self.machine.unit_of(name, self.lives.get(name))

    @rule(graph=st.sampled_from(GRAPHS), version=st.integers(0, 1))
    def configure(self, graph, version):
        specs = [
            Component(name, "services", Launch(["x"]), needs, stop=Stop("stop"), fingerprint=version)
            for name, needs in graph.items()
        ]
        new = graph.keys() - {name for name, unit in self.machine.units.items() if not unit.removed}
        self.stopped_by_operator -= new
        self.machine.configure(specs, dict.fromkeys(new, True))
        self.advance()

    @rule(name=names, action=st.sampled_from(["start", "stop", "restart", "kill"]))
    def command(self, name, action):
        if name not in self.machine.units:
            return
        (self.stopped_by_operator.add if action in ("stop", "kill") else self.stopped_by_operator.discard)(name)
        life = self.lives.get(name)
        getattr(self.machine, action)(name)
        self.advance()
        if action == "kill" and life:
            assert self.halted[life] is Step.KILL

    @rule(name=names, action=st.sampled_from(["hold", "release"]))
    def hold(self, name, action):
        if name in self.machine.units:
            getattr(self.machine, action)(name, "Restoring.")
            self.advance()

    @rule(name=names, state=st.sampled_from([State.RUNNING, State.DEGRADED, None]))
    def progress(self, name, state):
        if unit := self.unit(name):
            if not unit.life.spawned:
                self.machine.spawned(unit, 1)
            if state:
                self.machine.came_up(unit, state, "Up.")
            self.advance()

    @rule(name=names, outcome=st.sampled_from([Outcome.FAILED, Outcome.BLOCKED, Outcome.FINISHED, None]))
    def go_wrong(self, name, outcome):
        if (unit := self.unit(name)) and unit.life.spawned:
            self.machine.condemn(unit, Ending(outcome, "Why.")) if outcome else self.machine.orphaned(unit)
            self.advance()

    @rule(name=names, blocks=st.booleans())
    def exit(self, name, blocks):
        if unit := self.unit(name):
            del self.lives[name]
            self.machine.exited(unit, "It ended.", blocks=blocks)
            self.advance()

    @rule(seconds=st.sampled_from([0.1, 1, 11, 400]))
    def wait(self, seconds):
        self.now += seconds
        self.advance()

    @rule(chance=st.integers(0, 9))
    def shut_down(self, chance):
        if chance == 9:
            self.machine.shut_down()
            self.advance()

    @invariant()
    def states_match_lives(self):
        assert self.lives.keys() <= self.machine.units.keys()
        for name, unit in self.machine.units.items():
            assert unit.detail
            idle = unit.state in (State.STOPPED, State.WAITING, State.BACKOFF, State.BLOCKED)
            assert idle == (name not in self.lives)
            if unit.state is State.BACKOFF:
                assert self.now < unit.deadline <= self.now + 120
            if unit.state.is_up:
                assert unit.wanted
                assert all(self.machine.units[need].state.is_up for need in unit.spec.needs)

    def teardown(self):
        """Left alone with children that obey, all that is wanted and can run ends up running."""
        for _ in range(4 * len(NAMES)):
            for name, life in list(self.lives.items()):
                self.exit(name, False) if life in self.halted else self.progress(name, State.RUNNING)
            self.wait(120)
        units = self.machine.units
        for unit in units.values():
            can_run = not unit.holds and all(units[need].state.is_up for need in unit.spec.needs)
            should_run = unit.wanted and can_run and not self.machine.shutting_down and unit.state is not State.BLOCKED
            assert unit.state.is_up == should_run
            assert unit.state is not State.STOPPING


TestSupervision = Supervision.TestCase
TestSupervision.settings = settings(settings.get_profile("seeded"), max_examples=300, stateful_step_count=40)
