"""Follow one server process: its readiness, players, saves, tick rate and problems."""

import contextlib
import math
import time
from collections.abc import Callable, Container, Iterator

from stacks.minecraft import properties
from stacks.minecraft.console import Event, Kind, kind_of, parse
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.log_problems import LogProblems
from supervisor.spec import Cause, ConsoleError, Run, Watcher

MAX_PLAYERS = 10_000
MAX_TURNED_AWAY = 10
LONGEST_SAVE_SECONDS = 600
_TICK_LINES = (Kind.TPS, Kind.TICK_TARGET, Kind.TICK_TIME, Kind.TICK_DETAIL)


class ServerWatcher(Watcher):
    def __init__(self, run: Run, folder: ServerFolder, operators: Container[str]) -> None:
        super().__init__(run)
        self.folder = folder
        self.players: list[str] = []  # replaced, never changed, so that any thread may read it
        self.version: str | None = None
        self.alive = True
        self.ready = False
        self.ended_at: float | None = None  # on the wall clock
        self.allowlist: bool | None = None  # None until the console has switched it
        self.edited: dict[str, str | None] = {}  # properties changed since it started; replaced, never changed
        self.turned_away: list[str] = []
        self.damage: str | None = None  # the first line that reported a damaged chunk, region or level.dat
        self.save_failure: str | None = None  # the last line that reported a failed write, until a save succeeds
        self.problems = LogProblems()
        self.saves_quietly = False  # so that a checkpoint does not add a line to the log each minute
        self._operators = operators
        self._target_rate = 20.0
        self._hidden: tuple[Kind, ...] = ()
        self._hide_until = 0.0
        self._progress = ""
        self._saving_since: float | None = None
        self._this_save_failed = False
        self._handlers: dict[Kind, Callable[[Event], None]] = {
            Kind.VERSION: self._named_version,
            Kind.PROGRESS: self._progressed,
            Kind.READY: self._became_ready,
            Kind.PLAYER_COUNT: lambda _: self.problems.survived(),  # the answer to each health check
            Kind.JOINED: self._joined,
            Kind.LEFT: self._left,
            Kind.SAVING: self._began_saving,
            Kind.SAVED: self._ended_saving,
            Kind.SAVE_FAILED: self._ended_saving,
            Kind.WRITE_FAILED: self._failed_to_write,
            Kind.DAMAGE: self._found_damage,
            Kind.ALLOWLIST: self._switched_allowlist,
            Kind.TURNED_AWAY: self._turned_away,
            Kind.TPS: self._measured_ticks,
            Kind.TICK_TARGET: self._measured_ticks,
            Kind.TICK_TIME: self._measured_ticks,
        }

    @property
    def is_saving(self) -> bool:
        since = self._saving_since
        return since is not None and time.monotonic() - since < LONGEST_SAVE_SECONDS

    def line(self, text: str) -> None:
        self.problems.read(text)
        event = parse(text)
        if event and event.kind in self._handlers:
            self._handlers[event.kind](event)

    def cause(self) -> Cause | None:
        return self.problems.cause()

    def hides(self, line: str) -> bool:
        if self.saves_quietly and kind_of(line) is Kind.SAVING:
            return True
        return time.monotonic() < self._hide_until and kind_of(line) in self._hidden

    @contextlib.contextmanager
    def hiding_tick_lines(self, *, unknown: bool) -> Iterator[None]:
        """Keep the answers to the panel's own question out of the log, with `unknown` the refusal of it too."""
        self._hidden, self._hide_until = (*_TICK_LINES, *[Kind.UNKNOWN_COMMAND] * unknown), math.inf
        try:
            yield
        finally:
            self._hidden, self._hide_until = _TICK_LINES, time.monotonic() + 0.5  # for the answer's last lines

    def ended(self) -> None:
        self.ended_at = time.time()
        self.alive = False
        self.players = []

    def make_operator(self, name: str) -> None:
        with contextlib.suppress(ConsoleError):  # it is asked again at the next join
            self.run.send(f"op {name}")

    def _named_version(self, event: Event) -> None:
        self.version = event.text
        self.run.publish("version", event.text)

    def _progressed(self, event: Event) -> None:
        if not self.ready and event.text != self._progress:
            self._progress = event.text
            self.run.extend_start(event.text)

    def _became_ready(self, _: Event) -> None:
        self.ready = True
        self.problems.survived()
        with contextlib.suppress(OSError):
            self.folder.world_created()
        self.run.ready()

    def _joined(self, event: Event) -> None:
        if event.player not in self.players and len(self.players) < MAX_PLAYERS:
            self._set_players([*self.players, event.player])
            if event.player in self._operators:
                self.make_operator(event.player)

    def _left(self, event: Event) -> None:
        if event.player in self.players:
            self._set_players([name for name in self.players if name != event.player])

    def _set_players(self, names: list[str]) -> None:
        self.players = sorted(names, key=str.casefold)
        self.run.publish("players", self.players)

    def _began_saving(self, _: Event) -> None:
        self._saving_since = time.monotonic()
        self._this_save_failed = False

    def _ended_saving(self, event: Event) -> None:
        self._saving_since = None
        if event.kind is Kind.SAVE_FAILED:
            self._failed_to_write(event)
        elif not self._this_save_failed:  # a Java server says "Saved the game" even if some chunks were not written
            self.save_failure = None

    def _failed_to_write(self, event: Event) -> None:
        self.save_failure, self._this_save_failed = event.text[:300], True

    def _found_damage(self, event: Event) -> None:
        self.damage = self.damage or event.text[:300]

    def _measured_ticks(self, event: Event) -> None:
        number = float(event.text.replace(",", "."))
        if event.kind is Kind.TICK_TARGET:
            self._target_rate = number
        else:
            # Vanilla states only the target, and the time that a tick takes.
            rate = number if event.kind is Kind.TPS else min(self._target_rate, 1000 / (number or 0.01))
            self.run.publish("tick_rate", round(rate, 1))

    def _switched_allowlist(self, event: Event) -> None:
        """A Java server has just written back the properties that it started with. The sandbox writes nothing."""
        self.allowlist = event.text == "on"
        with contextlib.suppress(OSError, properties.PropertiesError):  # the Properties section says why
            properties.update(self.folder.properties_file, {**self.edited, "white-list": str(self.allowlist).lower()})

    def _turned_away(self, event: Event) -> None:
        others = [name for name in self.turned_away if name != event.player]
        self.turned_away = [*others, event.player][-MAX_TURNED_AWAY:]
