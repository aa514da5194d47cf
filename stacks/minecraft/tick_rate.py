"""Ask the server how many ticks it runs a second, and publish that as `tick_rate`."""

from collections.abc import Sequence

from stacks.minecraft.console import Kind, kind_of
from stacks.minecraft.live import LiveServer
from stacks.minecraft.watcher import ServerWatcher
from supervisor.spec import ConsoleError, Health, Run

EVERY_SECONDS = 15.0
_SILENCES = 3  # after which a command is given up, as Folia's `tps` is, whose answer has another form


class TickRate:
    def __init__(self, live: LiveServer, commands: Sequence[str]) -> None:
        self._live = live
        self._commands = commands
        self._watcher: ServerWatcher | None = None
        self._left: list[str] = []  # the commands that this process may know
        self._silences: int | None = 0  # None once the first of them has been answered

    def check(self) -> Health:
        """It never fails, since a slow server is no hung one."""
        return Health(self._measure, EVERY_SECONDS)

    def _measure(self, run: Run, timeout: float) -> None:
        watcher = self._live.watcher
        if watcher is not self._watcher:
            self._watcher, self._left, self._silences = watcher, list(self._commands), 0
        if not watcher or not self._left or watcher.is_saving:
            return
        if self._silences is not None:
            # A backup would take "Unknown command" for the answer to its own command.
            if not watcher.saves_quietly:
                self._try_command(watcher, timeout)
        elif not self._ask(watcher, timeout, Kind.TPS, Kind.TICK_TIME):
            run.publish("tick_rate", None)

    def _try_command(self, watcher: ServerWatcher, timeout: float) -> None:
        answer = self._ask(watcher, min(timeout, 5), Kind.TPS, Kind.TICK_TIME, Kind.UNKNOWN_COMMAND)
        silences = (self._silences or 0) + 1
        if answer is Kind.UNKNOWN_COMMAND or (not answer and silences >= _SILENCES):
            self._left, self._silences = self._left[1:], 0
        else:
            self._silences = None if answer else silences

    def _ask(self, watcher: ServerWatcher, timeout: float, *answers: Kind) -> Kind | None:
        with watcher.hiding_tick_lines(unknown=Kind.UNKNOWN_COMMAND in answers):
            try:
                return kind_of(watcher.run.ask(self._left[0], lambda line: kind_of(line) in answers, timeout))
            except ConsoleError:
                return None
