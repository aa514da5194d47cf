"""Follow one life of the server: readiness, players and saving."""

import contextlib
import time
from collections.abc import Callable, Container

from stacks.minecraft.console import Event, Kind, parse
from stacks.minecraft.folder import ServerFolder
from supervisor.spec import ConsoleError, Run, Watcher

MAX_PLAYERS = 10_000
LONGEST_SAVE_SECONDS = 600


class ServerWatcher(Watcher):
    def __init__(self, run: Run, folder: ServerFolder, operators: Container[str]) -> None:
        super().__init__(run)
        self.folder = folder
        self.players: list[str] = []  # replaced, never changed, so that any thread may read it
        self.version: str | None = None
        self.alive = True
        self._operators = operators
        self._ready = False
        self._progress = ""
        self._saving_since: float | None = None
        self._handlers: dict[Kind, Callable[[Event], None]] = {
            Kind.VERSION: self._named_version,
            Kind.PROGRESS: self._progressed,
            Kind.READY: self._became_ready,
            Kind.JOINED: self._joined,
            Kind.LEFT: self._left,
            Kind.SAVING: self._began_saving,
            Kind.SAVED: self._ended_saving,
            Kind.SAVE_FAILED: self._ended_saving,
        }

    @property
    def is_saving(self) -> bool:
        since = self._saving_since
        return since is not None and time.monotonic() - since < LONGEST_SAVE_SECONDS

    def line(self, text: str) -> None:
        event = parse(text)
        if event and event.kind in self._handlers:
            self._handlers[event.kind](event)

    def ended(self) -> None:
        self.alive = False
        self.players = []

    def make_operator(self, name: str) -> None:
        with contextlib.suppress(ConsoleError):  # it is asked again at the next join
            self.run.send(f"op {name}")

    def _named_version(self, event: Event) -> None:
        self.version = event.text
        self.run.publish("version", event.text)

    def _progressed(self, event: Event) -> None:
        if not self._ready and event.text != self._progress:
            self._progress = event.text
            self.run.extend_start(event.text)

    def _became_ready(self, _: Event) -> None:
        self._ready = True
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

    def _ended_saving(self, _: Event) -> None:
        self._saving_since = None
