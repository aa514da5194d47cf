"""The periodic checks of a server, which tell a frozen one from an idle, a slow or a saving one.

A status ping is answered by Java's network threads, and a console command by the thread that runs the game, so each
finds hangs that the other misses.
"""

import re
from functools import partial
from typing import TYPE_CHECKING

from stacks.bots.kind import STACK as BOTS
from stacks.bots.kind import game_name
from stacks.minecraft.console import kind_of
from stacks.minecraft.flavours import Flavour, flavour_of
from stacks.minecraft.folder import LOOPBACK
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.log_rules import PLAYER_NAME, LineKind
from stacks.minecraft.watcher import TICK_LINES, ServerWatcher
from supervisor.core import Supervisor
from supervisor.spec import Component, ConsoleError, Health, Run
from supervisor.status import State

if TYPE_CHECKING:
    from mcstatus.responses import JavaStatusResponse

TICK_RATE_SECONDS = 15.0
# A server that takes several versions answers as the one that the ping names, and to this one with its newest.
_ANY_PROTOCOL = -1


def ping(host: str, port: int, timeout: float) -> "JavaStatusResponse":
    from mcstatus import JavaServer  # slow to import

    try:
        return JavaServer(host, port, timeout).status(tries=1, version=_ANY_PROTOCOL)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConnectionError(f"no answer to a status ping at {host}:{port} ({error})") from error


def checks(live: LiveServer, port: int, flavour: Flavour) -> list[Health]:
    return [
        Health(partial(_ask_status, live, port), *flavour.health),
        Health(partial(_ask_console, live), *flavour.health),
        Health(partial(_ask_tick_rate, live), TICK_RATE_SECONDS),
    ]


def _ask_status(live: LiveServer, port: int, run: Run, timeout: float) -> None:
    if not (watcher := live.watcher):
        return
    try:
        ping(LOOPBACK, port, timeout)
        watcher.has_answered_a_ping = True
    except ConnectionError:
        # A Java server that has never answered has enable-status off, or expects a proxy. Its console must do.
        if watcher.has_answered_a_ping or flavour_of(watcher.folder.flavour).built_in:
            raise


def _ask_console(live: LiveServer, run: Run, timeout: float) -> None:
    """A save holds up the console. Pings still show whether the whole process has frozen."""
    if not (watcher := live.watcher) or watcher.is_saving:
        return
    try:
        round_trip(watcher, timeout)
    except ConsoleError as error:
        if not watcher.is_saving:
            watcher.list_commands.reverse()
            raise ConsoleError(f"its console did not answer within {timeout:g} s") from error


def _ask_tick_rate(live: LiveServer, run: Run, timeout: float) -> None:
    """The watcher publishes the answer. This never fails, since a slow server is no hung one."""
    watcher = live.running()
    # A backup would take "Unknown command" for the answer to its own command.
    if not watcher or watcher.is_saving or watcher.is_hiding(LineKind.SAVING):
        return
    if not (watcher.tick_command or watcher.tick_tries):
        return
    refusals = () if watcher.tick_command else (LineKind.UNKNOWN_COMMAND,)
    command, answers = watcher.tick_command or watcher.tick_tries.pop(0), (LineKind.TPS, LineKind.TICK_TIME, *refusals)
    try:
        with watcher.hiding(*TICK_LINES, *refusals):
            line = run.ask(command, lambda line: kind_of(line) in answers, min(timeout, 5) if refusals else timeout)
    except ConsoleError:
        run.publish("tick_rate", None)
        return
    if kind_of(line) is LineKind.UNKNOWN_COMMAND:
        watcher.tick_tries = [other for other in watcher.tick_tries if other != command]
    else:
        watcher.tick_command = command


def round_trip(watcher: ServerWatcher, timeout: float) -> None:
    """Returns once the server has carried out every earlier command. Raises ConsoleError."""
    answers = LineKind.PLAYER_COUNT, LineKind.UNKNOWN_COMMAND
    watcher.run.ask(watcher.list_commands[0], lambda line: kind_of(line) in answers, timeout, quiet=True)


class ExternalServer:
    """A server elsewhere, known only by its answers to pings."""

    def __init__(self, supervisor: Supervisor, host: str, port: int) -> None:
        self._supervisor, self.host, self.port = supervisor, host, port
        self.version: str | None = None
        self.players: list[str] = []
        self.online = 0  # an answer counts every player, and names only some or none

    def component(self) -> Component:
        return Component(
            SERVER,
            SERVER,
            lambda _: None,
            ready=self.ready,
            start_timeout=None,
            health=(Health(self.check, *flavour_of("external").health),),
            idle_status={"players": [], "version": None, "flavour": "external"},
            fingerprint=(self.host, self.port),
        )

    def ready(self, run: Run, timeout: float) -> None:
        try:
            self.check(run, timeout)
        except ConnectionError:
            run.note(f"Waiting for {self.host}:{self.port} to answer. Check that server, and its address.")
            raise

    def check(self, run: Run, timeout: float) -> None:
        try:
            status = ping(self.host, self.port, timeout)
        except ConnectionError:
            self.players, self.online = [], 0
            raise
        versions = re.findall(r"\d+\.\d+(?:\.\d+)?", status.version.name[:200])  # as in "Paper 1.21.4"
        self.version = versions[-1] if versions else None
        ours = self._supervisor.statuses().values()
        names = {game_name(each.name) for each in ours if each.stack == BOTS and each.state is State.RUNNING}
        names |= {player.name for player in status.players.sample or []}
        self.players = sorted((name for name in names if re.fullmatch(PLAYER_NAME, name)), key=str.casefold)
        self.online = max(status.players.online, len(self.players))
        run.publish("online", self.online)
        run.publish("version", self.version)
        run.publish("players", self.players)
