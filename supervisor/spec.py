"""What a stack tells the supervisor about a component, and the handles that it gets back."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from common.backoff import Backoff
from common.errors import Refused


class Blocked(Exception):
    """Retrying cannot cure this. The message names the cause and the fix."""


class Cancelled(Exception):
    """The component was stopped while it was being prepared."""


class ConsoleError(Refused):
    """A console line was refused, or got no answer."""


class BadConsoleLine(ConsoleError):
    """The line itself is at fault."""

    status = 400


@dataclass(frozen=True)
class Confinement:
    """A confined command writes only these folders. It reads them, the system's files, our code and what it names.

    What it names are its working folder and the absolute paths in its command and variables. No folder in which it
    writes may lie within another in which it can make links.
    """

    home: Path  # its HOME, with its caches and temporary files
    writes: tuple[Path, ...] = ()
    reads: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()  # within what it reads
    links: bool = False  # only where the panel reads and writes nothing, since it would follow them
    connects: bool = True  # to any TCP port

    @property
    def temporary(self) -> Path:
        return self.home / "tmp"


@dataclass(frozen=True)
class Launch:
    """A command. It gets `env` on top of a small base (PATH, HOME, locale), never the panel's whole environment."""

    command: Sequence[str]
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    downloads: bool = False  # also pass the proxy, certificate, hub, pip and npm settings, but no token
    credentials: tuple[str, ...] = ()  # the names of further variables of the panel's that it needs
    confinement: Confinement | None = None  # without one, it has the files of the panel's user


class Preparation(Protocol):
    """Given to a component's `launch` function, which runs on a thread of its own before every start."""

    def progress(self, text: str) -> None:
        """Show the component as `installing`, with this detail. Raises Cancelled once it has been stopped."""

    def wait(self, text: str, seconds: float) -> None:
        """Show the component as `waiting`, with this detail, and sleep. Raises Cancelled once it has been stopped."""

    def log(self, text: str) -> None:
        """Add a line to the component's log."""

    def run(self, launch: Launch, timeout: float = 3600) -> None:
        """Run an installer to its end, with the download settings. Raises InstallFailed, Blocked or Cancelled."""

    def read(self, launch: Launch, timeout: float) -> str:
        """Run a short command, and return what it printed in place of logging that. Raises as `run` does."""


class Run(Protocol):
    """One process of a component. Safe on any thread; once that process has ended, calls have no effect."""

    def ready(self) -> None:
        """It is `running`: at first, or again after `degraded`."""

    def degraded(self, why: str) -> None:
        """It is alive and repairing itself. Health checks do not replace it until `ready`."""

    def note(self, detail: str) -> None:
        """Change the detail shown for the present state."""

    def extend_start(self, detail: str) -> None:
        """It is making progress or waiting for a person, so its start deadline begins again."""

    def fail(self, why: str) -> None:
        """Stop it and start it again, as after a crash."""

    def block(self, why: str) -> None:
        """Stop it and leave it `blocked`."""

    def finish(self, why: str) -> None:
        """Its work is done: stop it if need be, and leave it `stopped`."""

    def beat(self) -> None:
        """Record a heartbeat, for `checks.heartbeat`."""

    def seconds_since_beat(self) -> float:
        """Counted from readiness if there has been no heartbeat since."""

    def publish(self, key: str, value: Any) -> None:
        """Add JSON data to the component's status until the process ends. Do not change `value` afterwards."""

    def send(self, line: str) -> None:
        """Write one line to its stdin, without blocking. Raises ConsoleError."""

    def ask(self, line: str, answered: Callable[[str], object], timeout: float, *, quiet: bool = False) -> str:
        """Send a line and return the first later output line that `answered` accepts. Raises ConsoleError.

        `quiet` keeps the answer out of the log. Never call this from a Watcher, whose thread reads the answer.
        """

    def execute(self, launch: Launch, timeout: float) -> None:
        """Run a short command beside it. Raises unless that ends with code 0 in time."""


class Cause(NamedTuple):
    """Why a process ended. It `blocks` if retrying cannot cure it."""

    text: str
    blocks: bool = False


class Watcher:
    """Reads one process's output. One thread serves all watchers, so no method may block."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def line(self, text: str) -> None:
        """A line of stdout or stderr, without colour codes. Secrets are masked in logs and details, not here."""

    def hides(self, line: str) -> bool:
        """Whether to keep a line out of the log. `line` gets it all the same, after this was asked of a whole batch."""
        return False

    def cause(self) -> Cause | None:
        """Why the process ended, if its output has shown that. This wins over the component's `diagnoses`."""
        return None

    def report(self, message: dict[str, Any]) -> None:
        """A message sent with `supervisor.reporting.report`, which logged text cannot forge."""

    def ended(self) -> None:
        """The process is gone, and all its output has been read."""


# Gets the run and a timeout in seconds. Returning is a pass; an exception is a failure, and its text the reason.
Check = Callable[[Run, float], object]


@dataclass(frozen=True)
class Health:
    """`failures` failed checks in a row replace a running component."""

    check: Check
    every: float = 5
    failures: int = 3
    timeout: float | None = None  # defaults to `every`
    while_degraded: bool = False  # for a sign of life that even a degraded component gives


@dataclass(frozen=True)
class Stop:
    """`command` (or else SIGTERM) gets `timeout` seconds; SIGTERM after a command gets `grace`; then SIGKILL."""

    command: str | None = None
    timeout: float = 10
    grace: float = 3  # also what the descendants of a crashed process get
    flush: str | None = None  # sent the moment the panel begins to shut down, ahead of stopping dependents


@dataclass(frozen=True)
class Diagnosis:
    """If `pattern` is found in one of the last lines of a failed process, `cause` says why. The first listed wins."""

    pattern: re.Pattern[str]
    cause: str | Callable[[re.Match[str]], str]
    blocks: bool = False


@dataclass(frozen=True)
class Component:
    name: str
    stack: str
    # A function may install things and raise Blocked. None means no process: something elsewhere, only watched.
    launch: Launch | Callable[[Preparation], Launch | None]
    needs: tuple[str, ...] = ()
    autostart: bool = True
    autostart_explicit: bool = False  # newly setting `autostart` overrides a saved Start or Stop
    # A pattern for an output line, a check that is polled, or "watcher" when the watcher calls `Run.ready`.
    # With None it is ready once started.
    ready: re.Pattern[str] | Check | Literal["watcher"] | None = None
    start_timeout: float | None = 300  # counted from the spawn, so installing does not use it up
    health: tuple[Health, ...] = ()
    stop: Stop = field(default_factory=Stop)
    watcher: Callable[[Run], Watcher] | None = None
    diagnoses: tuple[Diagnosis, ...] = ()
    ports: tuple[int, ...] = ()  # what it listens on, to name the port when one is taken
    backoff: Backoff = field(default_factory=Backoff)
    memory_limit_mb: float | None = None
    nice: int = 0
    idle_status: Mapping[str, Any] = field(default_factory=dict)  # shown until a process publishes its own
    # Compared with == when the configuration changes: the component is restarted only if this differs.
    fingerprint: object = None
    confinement: Confinement | None = None  # for its command
