"""Tell a frozen server from an idle or a saving one.

A status ping is answered by Java's network threads, and a console command by the thread that runs the game, so each
finds hangs that the other misses.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from stacks.minecraft.console import PLAYER_NAME, Kind, kind_of
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import LOOPBACK
from stacks.minecraft.watcher import ServerWatcher
from supervisor.spec import ConsoleError, Health, Run

if TYPE_CHECKING:
    from mcstatus.responses import JavaStatusResponse

_LIST_COMMANDS = ("list", "minecraft:list")  # a plugin may take over the first, and answer in words of its own


def ping(host: str, port: int, timeout: float) -> "JavaStatusResponse":
    from mcstatus import JavaServer  # slow to import

    try:
        return JavaServer(host, port, timeout).status(tries=1)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConnectionError(f"no answer to a status ping at {host}:{port} ({error})") from error


class ServerHealth:
    def __init__(self, port: int, watcher: Callable[[], ServerWatcher | None]) -> None:
        self._port = port
        self._watcher = watcher
        self._pinged: ServerWatcher | None = None  # the last process that answered a ping
        self._command = 0

    def checks(self, flavour: str) -> tuple[Health, ...]:
        every, failures = flavour_of(flavour).health
        return Health(self._status, every, failures), Health(self._round_trip, every, failures)

    def _status(self, run: Run, timeout: float) -> None:
        watcher = self._watcher()
        try:
            ping(LOOPBACK, self._port, timeout)
        except ConnectionError:
            # A Java server that has never answered has enable-status off, or expects a proxy. Its console must do.
            if watcher is None or watcher is self._pinged or flavour_of(watcher.folder.flavour).built_in:
                raise
        else:
            self._pinged = watcher

    def _round_trip(self, run: Run, timeout: float) -> None:
        if self._excused():
            return
        try:
            run.ask(_LIST_COMMANDS[self._command], _answers_list, timeout, quiet=True)
        except ConsoleError as error:
            if not self._excused():
                self._command = 1 - self._command
                raise ConsoleError(f"its console did not answer within {timeout:g} s") from error

    def _excused(self) -> bool:
        """A save holds up the console. Pings still show whether the whole process has frozen."""
        watcher = self._watcher()
        return watcher is not None and watcher.is_saving


def _answers_list(line: str) -> bool:
    return kind_of(line) in (Kind.PLAYER_COUNT, Kind.UNKNOWN_COMMAND)


class ExternalServer:
    """A server elsewhere, known only by its answers to pings."""

    def __init__(self, host: str, port: int) -> None:
        self.host = host
        self.port = port
        self.version: str | None = None
        self.players: list[str] = []

    def health(self) -> Health:
        return Health(self.check, *flavour_of("external").health)

    def ready(self, run: Run, timeout: float) -> None:
        try:
            self.check(run, timeout)
        except ConnectionError:
            run.note(f"Waiting for {self.host}:{self.port} to answer. Check minecraft.address, and that server.")
            raise

    def check(self, run: Run, timeout: float) -> None:
        try:
            status = ping(self.host, self.port, timeout)
        except ConnectionError:
            self.players = []
            raise
        versions = re.findall(r"\d+\.\d+(?:\.\d+)?", status.version.name[:200])  # as in "Paper 1.21.4"
        self.version = versions[-1] if versions else None
        sample = status.players.sample or []
        self.players = sorted(player.name for player in sample if re.fullmatch(PLAYER_NAME, player.name))
        run.publish("version", self.version)
        run.publish("players", self.players)
