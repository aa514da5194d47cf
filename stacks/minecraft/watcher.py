"""Follow one server process: its readiness, players, saves, tick rate and problems."""

import contextlib
import math
import time
from collections.abc import Callable, Container, Iterator, Mapping

from stacks.minecraft import players, properties
from stacks.minecraft.console import Damage, Event, kind_of, parse
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.log_problems import LogProblems
from stacks.minecraft.log_rules import LineKind
from supervisor.spec import Cause, ConsoleError, Run, Watcher

MAX_PLAYERS = 10_000
MAX_TURNED_AWAY = 10
MAX_DAMAGE_REPORTS = 1000
LONGEST_SAVE_SECONDS = 600
TICK_LINES = (LineKind.TPS, LineKind.TICK_TARGET, LineKind.TICK_TIME, LineKind.TICK_DETAIL)
_TICK_SILENCES = 3  # after which a command is given up, as Folia's `tps` is, whose answer has another form
_SAVE_LINES = (LineKind.SAVING, LineKind.SAVE_DETAIL)
_ANSWERS_TO_THE_PANEL = (
    *TICK_LINES,
    *_SAVE_LINES,
    *(LineKind.SAVED, LineKind.SAVING_OFF, LineKind.SAVING_ON, LineKind.PLAYER_COUNT, LineKind.UNKNOWN_COMMAND),
)


class ServerWatcher(Watcher):
    def __init__(
        self, run: Run, folder: ServerFolder, operators: Container[str], tell: Callable[[Event], None]
    ) -> None:
        """`operators` are made so when they join. `tell` hears once of each join, leave and death."""
        super().__init__(run)
        self.folder = folder
        self.world = folder.world  # the one that it has open, whatever level-name says later
        self.started_with = folder.properties()
        self.players: list[str] = []  # replaced, never changed, so that any thread may read it
        self.version: str | None = None
        self.alive = True
        self.ready = False
        self.ended_at: float | None = None  # on the wall clock
        self.active_at = time.monotonic()  # when it last logged anything but an answer to the panel
        self.edited: dict[str, str | None] = {}  # properties changed since it started; replaced, never changed
        self.turned_away: list[str] = []
        self.damage_reports: tuple[Damage, ...] = ()  # of chunks, regions and level.dat, each place once
        self.save_failure: str | None = None  # the last line that reported a failed write, until a save succeeds
        self.problems = LogProblems(folder.path, self.started_with.get("server-port", ""))
        self.list_commands = ["list", "minecraft:list"]  # a plugin may take one over, and answer in its own words
        self.tick_tries = [each for each in flavour_of(folder.flavour).tick_commands for _ in range(_TICK_SILENCES)]
        self.tick_command: str | None = None  # the one of those that it has answered
        self.has_answered_a_ping = False
        self._operators = operators
        self._tell = tell
        self._allowlist = self.started_with.get("white-list")
        self._ready_at: float | None = None
        self._ended_at: float | None = None
        self._target_rate = 20.0
        self._hidden_until: dict[LineKind | None, float] = {}
        self._progress = ""
        self._saving_since: float | None = None
        self._this_save_failed = False

    @property
    def is_saving(self) -> bool:
        since = self._saving_since
        return since is not None and time.monotonic() - since < LONGEST_SAVE_SECONDS

    @property
    def ran_seconds(self) -> float:
        """For how long it has been ready."""
        return (self._ended_at or time.monotonic()) - self._ready_at if self._ready_at else 0

    @property
    def allowlist_is_on(self) -> bool:
        return players.allowlist_is_on(self._allowlist, self.version)

    @property
    def pending(self) -> list[str]:
        """The properties whose change waits for a restart."""
        return [key for key, value in self.edited.items() if value != self.started_with.get(key)]

    def follow_properties(self, before: Mapping[str, str]) -> None:
        """The file has just been edited. Only the allowlist's switch can be put in force at once."""
        after = self.folder.properties()
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key) and key != "white-list"]
        self.edited = self.edited | {key: after.get(key) for key in changed}
        wanted = players.allowlist_is_on(after.get("white-list"), self.version)
        if wanted != self.allowlist_is_on or before.get("white-list") != after.get("white-list"):
            self.send(f"whitelist {'on' if wanted else 'off'}")

    def send(self, *lines: str) -> None:
        """For what a server that has just ended would read from its files at its next start anyway."""
        with contextlib.suppress(ConsoleError):
            for line in lines:
                self.run.send(line)

    def line(self, text: str) -> None:
        if kind_of(text) not in _ANSWERS_TO_THE_PANEL:
            self.active_at = time.monotonic()
        self.problems.read(text)
        if event := parse(text):
            self._follow(event)

    def cause(self) -> Cause | None:
        return self.problems.cause()

    def hides(self, line: str) -> bool:
        return any(map(self.is_hiding, list(self._hidden_until))) and self.is_hiding(kind_of(line))

    def is_hiding(self, kind: LineKind | None) -> bool:
        return time.monotonic() < self._hidden_until.get(kind, 0)

    @contextlib.contextmanager
    def hiding(self, *kinds: LineKind) -> Iterator[None]:
        """Keep the answers to the panel's own commands out of the log."""
        self._hidden_until |= dict.fromkeys(kinds, math.inf)
        try:
            yield
        finally:
            self._hidden_until |= dict.fromkeys(kinds, time.monotonic() + 0.5)  # for an answer's last lines

    def hiding_save_lines(self) -> contextlib.AbstractContextManager[None]:
        return self.hiding(*_SAVE_LINES)

    def ended(self) -> None:
        self.ended_at, self._ended_at = time.time(), time.monotonic()
        self.alive = False
        for name in self.players:
            self._tell(Event(LineKind.LEFT, name))
        self.players = []

    def _follow(self, event: Event) -> None:
        player, text = event.player, event.text
        match event.kind:
            case LineKind.VERSION:
                self.version = text
                self.run.publish("version", text)
            case LineKind.PROGRESS if not self.ready and text != self._progress:
                self._progress = text
                self.run.extend_start(text)
            case LineKind.READY:
                self._became_ready()
            case LineKind.PLAYER_COUNT:  # the answer to each health check
                self.problems.survived()
            case LineKind.JOINED if player not in self.players and len(self.players) < MAX_PLAYERS:
                self._set_players([*self.players, player], event)
                if player in self._operators:
                    self.send(f"op {player}")
            case LineKind.LEFT if player in self.players:
                self._set_players([name for name in self.players if name != player], event)
            case LineKind.DIED if player in self.players:  # the sandbox tells of animals in the same words
                self._tell(event)
            case LineKind.TURNED_AWAY:
                self.turned_away = [*(name for name in self.turned_away if name != player), player][-MAX_TURNED_AWAY:]
            case LineKind.SAVING:
                self._saving_since, self._this_save_failed = time.monotonic(), False
            case LineKind.SAVED:  # a Java server says so even if some chunks were not written
                self._saving_since, self.save_failure = None, self.save_failure if self._this_save_failed else None
            case LineKind.SAVE_FAILED:
                self._saving_since, self.save_failure = None, text[:300]
            case LineKind.WRITE_FAILED:
                self._this_save_failed, self.save_failure = True, text[:300]
            case LineKind.DAMAGE if len(self.damage_reports) < MAX_DAMAGE_REPORTS:
                new = Damage.of(text)
                if all(old.place != new.place for old in self.damage_reports):
                    self.damage_reports = (*self.damage_reports, new)
            case LineKind.ALLOWLIST:  # a Java server has just written back the properties that it started with
                self._allowlist = str(text == "on").lower()
                with contextlib.suppress(OSError, properties.PropertiesError):  # the Properties section says why
                    properties.update(self.folder.properties_file, {**self.edited, "white-list": self._allowlist})
            case LineKind.TPS:
                self.run.publish("tick_rate", round(_number(text), 1))
            case LineKind.TICK_TARGET:  # vanilla states only the target, and the time that a tick takes
                self._target_rate = _number(text)
            case LineKind.TICK_TIME:
                self.run.publish("tick_rate", round(min(self._target_rate, 1000 / (_number(text) or 0.01)), 1))

    def _became_ready(self) -> None:
        self.ready, self._ready_at = True, self._ready_at or time.monotonic()
        self.problems.survived()
        with contextlib.suppress(OSError):
            self.folder.world_created()
            self.send(*self.folder.recalled("first_commands"))
            self.folder.remember(first_commands=[])
        self.run.ready()

    def _set_players(self, names: list[str], cause: Event) -> None:
        self.players = sorted(names, key=str.casefold)
        self.run.publish("players", self.players)
        self._tell(cause)


def _number(text: str) -> float:
    return float(text.replace(",", "."))
