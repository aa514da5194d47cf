"""Ask the server how many ticks it runs a second, and publish that as `tick_rate`."""

from collections.abc import Sequence

from stacks.minecraft.console import Kind, kind_of
from stacks.minecraft.live import LiveServer
from stacks.minecraft.watcher import TICK_LINES, ServerWatcher
from supervisor.spec import ConsoleError, Health, Run

EVERY_SECONDS = 15.0
_SILENCES = 3  # after which a command is given up, as Folia's `tps` is, whose answer has another form


class TickRate:
    def __init__(self, live: LiveServer, commands: Sequence[str]) -> None:
        self._live = live
        self._commands = commands
        self._watcher: ServerWatcher | None = None
        self._tries: list[str] = []  # the commands that this process may know, once for each try that is left
        self._known: str | None = None

    def check(self) -> Health:
        """It never fails, since a slow server is no hung one."""
        return Health(self._measure, EVERY_SECONDS)

    def _measure(self, run: Run, timeout: float) -> None:
        watcher = self._live.running()
        # A backup would take "Unknown command" for the answer to its own command.
        if not watcher or watcher.is_saving or watcher.is_hiding(Kind.SAVING):
            return
        if watcher is not self._watcher:
            self._watcher, self._known = watcher, None
            self._tries = [command for command in self._commands for _ in range(_SILENCES)]
        if not (self._known or self._tries):
            return
        command, refusals = (self._known, ()) if self._known else (self._tries.pop(0), (Kind.UNKNOWN_COMMAND,))
        try:
            with watcher.hiding(*TICK_LINES, *refusals):
                line = run.ask(
                    command,
                    lambda line: kind_of(line) in (Kind.TPS, Kind.TICK_TIME, *refusals),
                    min(timeout, 5) if refusals else timeout,
                )
        except ConsoleError:
            run.publish("tick_rate", None)
            return
        if kind_of(line) is Kind.UNKNOWN_COMMAND:
            self._tries = [other for other in self._tries if other != command]
        else:
            self._known = command
