"""The state machine's data: what it knows of a component, and what it asks the outside to do."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from supervisor.spec import Component
from supervisor.status import State

DUMP_SECONDS = 3  # the longest that taking stacks delays a stop


class Step(StrEnum):
    """The ways of stopping a process, from the gentlest."""

    COMMAND = "command"
    TERMINATE = "terminate"
    KILL = "kill"


class Outcome(Enum):
    ASKED = auto()
    FAILED = auto()
    BLOCKED = auto()
    FINISHED = auto()


class Alert(StrEnum):
    CRASH = "crash"
    CRASH_LOOP = "crash loop"
    BLOCKED = "blocked"
    RECOVERED = "recovered"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    why: str = ""  # for a failure, empty until the exit has been diagnosed
    hung: bool = False


@dataclass
class Life:
    """One attempt to run a component, from its preparation until its last process is gone."""

    id: int
    spec: Component  # stays as it was when the configuration changes
    spawned: bool = False
    pid: int | None = None
    up_since: float | None = None
    up_until: float | None = None
    ending: Ending | None = None
    step: Step | None = None  # None while it waits for its dependents to stop first
    forced: bool = False
    exit_expected_until: float | None = None

    @property
    def was_steady(self) -> bool:
        if self.up_since is None or self.up_until is None:
            return False
        return self.up_until - self.up_since >= self.spec.backoff.steady


@dataclass
class Unit:
    spec: Component
    wanted: bool
    state: State = State.STOPPED
    detail: str = ""
    life: Life | None = None
    deadline: float | None = None  # of the start, the stop step, the backoff or the recovery, as `state` says
    failures: int = 0  # since it was last steady
    restarts: int = 0
    crashed_at: float | None = None
    troubled: bool = False  # it has failed, and has not been steady since
    holds: tuple[str, ...] = ()
    removed: bool = False
    stopped_because: str = "Not started, since autostart is off. Press Start to run it."

    @property
    def name(self) -> str:
        return self.spec.name


@dataclass(frozen=True)
class Begin:
    life: int
    spec: Component


@dataclass(frozen=True)
class Halt:
    life: int
    step: Step
    dump_first: bool = False  # take its stacks before the signal destroys them


@dataclass(frozen=True)
class Changed:
    name: str
    state: State
    detail: str
    new_state: bool


@dataclass(frozen=True)
class Alarm:
    name: str
    alert: Alert
    text: str


Effect = Begin | Halt | Changed | Alarm
