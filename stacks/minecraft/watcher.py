"""Follow one server process: its readiness, players, saves, tick rate and problems."""

import contextlib
import math
import time
from collections.abc import Callable, Container, Iterator, Mapping

from stacks.minecraft import players, properties
from stacks.minecraft.console import Damage, Event, Kind, kind_of, match
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.log_problems import LogProblems
from supervisor.spec import Cause, ConsoleError, Run, Watcher

MAX_PLAYERS = 10_000
MAX_TURNED_AWAY = 10
MAX_DAMAGE_REPORTS = 1000
LONGEST_SAVE_SECONDS = 600
_TICK_LINES = (Kind.TPS, Kind.TICK_TARGET, Kind.TICK_TIME, Kind.TICK_DETAIL)
_SAVE_LINES = (Kind.SAVING, Kind.SAVE_DETAIL)
_ANSWERS_TO_THE_PANEL = (
    *_TICK_LINES,
    *_SAVE_LINES,
    *(Kind.SAVED, Kind.SAVING_OFF, Kind.SAVING_ON, Kind.PLAYER_COUNT, Kind.UNKNOWN_COMMAND),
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
        self.saves_quietly = False  # so that a checkpoint does not add a line to the log each minute
        self.list_commands = ["list", "minecraft:list"]  # a plugin may take one over, and answer in its own words
        self._operators = operators
        self._tell = tell
        self._allowlist = self.started_with.get("white-list")
        self._ready_at: float | None = None
        self._ended_at: float | None = None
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
            Kind.DIED: self._died,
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
        rule, names = match(text) or (None, {})
        if not rule or rule.kind not in _ANSWERS_TO_THE_PANEL:
            self.active_at = time.monotonic()
        if rule:
            self.problems.add(rule, names)
            if rule.kind and rule.kind in self._handlers:
                self._handlers[rule.kind](Event.of(rule.kind, names))

    def cause(self) -> Cause | None:
        return self.problems.cause()

    def hides(self, line: str) -> bool:
        if self.saves_quietly and kind_of(line) in _SAVE_LINES:
            return True
        return time.monotonic() < self._hide_until and kind_of(line) in self._hidden

    @contextlib.contextmanager
    def hiding_save_lines(self) -> Iterator[None]:
        """So that a checkpoint does not add lines to the log each minute."""
        self.saves_quietly = True
        try:
            yield
        finally:
            self.saves_quietly = False

    @contextlib.contextmanager
    def hiding_tick_lines(self, *, unknown: bool) -> Iterator[None]:
        """Keep the answers to the panel's own question out of the log, with `unknown` the refusal of it too."""
        self._hidden, self._hide_until = (*_TICK_LINES, *[Kind.UNKNOWN_COMMAND] * unknown), math.inf
        try:
            yield
        finally:
            self._hidden, self._hide_until = _TICK_LINES, time.monotonic() + 0.5  # for the answer's last lines

    def ended(self) -> None:
        self.ended_at, self._ended_at = time.time(), time.monotonic()
        self.alive = False
        for name in self.players:
            self._tell(Event(Kind.LEFT, name))
        self.players = []

    def _named_version(self, event: Event) -> None:
        self.version = event.text
        self.run.publish("version", event.text)

    def _progressed(self, event: Event) -> None:
        if not self.ready and event.text != self._progress:
            self._progress = event.text
            self.run.extend_start(event.text)

    def _became_ready(self, _: Event) -> None:
        self.ready, self._ready_at = True, self._ready_at or time.monotonic()
        self.problems.survived()
        with contextlib.suppress(OSError):
            self.folder.world_created()
            self.send(*self.folder.recalled("first_commands"))
            self.folder.remember(first_commands=[])
        self.run.ready()

    def _joined(self, event: Event) -> None:
        if event.player not in self.players and len(self.players) < MAX_PLAYERS:
            self._set_players([*self.players, event.player])
            self._tell(event)
            if event.player in self._operators:
                self.send(f"op {event.player}")

    def _left(self, event: Event) -> None:
        if event.player in self.players:
            self._set_players([name for name in self.players if name != event.player])
            self._tell(event)

    def _died(self, event: Event) -> None:
        if event.player in self.players:  # the sandbox tells of animals in the same words
            self._tell(event)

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
        new, known = Damage.of(event.text), self.damage_reports
        if len(known) < MAX_DAMAGE_REPORTS and all(old.place != new.place for old in known):
            self.damage_reports = (*known, new)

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
        self._allowlist = str(event.text == "on").lower()
        with contextlib.suppress(OSError, properties.PropertiesError):  # the Properties section says why
            properties.update(self.folder.properties_file, {**self.edited, "white-list": self._allowlist})

    def _turned_away(self, event: Event) -> None:
        others = [name for name in self.turned_away if name != event.player]
        self.turned_away = [*others, event.player][-MAX_TURNED_AWAY:]
