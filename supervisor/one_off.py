"""A command that runs to its end beside a component: an installer or a check."""

import signal
import threading
from collections import deque
from collections.abc import Callable

from common.errors import InstallFailed
from supervisor.diagnosis import explain_denial, explain_refusal
from supervisor.keeper.client import KeeperClient
from supervisor.keeper.job import Stream
from supervisor.spec import Blocked, Launch, Stop
from supervisor.text import LineSplitter, Secrets


class OneOffCommand:
    def __init__(
        self, keeper: KeeperClient, launch: Launch, secrets: Secrets, log: Callable[[list[str]], None]
    ) -> None:
        self._keeper = keeper
        self._launch = launch
        self._log = log
        self._splitters = {stream: LineSplitter(secrets.join_cut) for stream in (Stream.STDOUT, Stream.STDERR)}
        self._last_lines: deque[str] = deque(maxlen=3)
        self._done = threading.Event()
        self._code: int | None = None
        self._refusal: OSError | None = None
        self._job = keeper.spawn(launch, Stop(timeout=3), self)

    def signal(self, number: signal.Signals) -> None:
        self._keeper.signal(self._job, number)

    def wait(self, timeout: float) -> None:
        """Raises InstallFailed or Blocked unless the command succeeds in time."""
        program = self._launch.command[0]
        if not self._done.wait(timeout):
            self.signal(signal.SIGKILL)
            self._done.wait(10)
            raise InstallFailed(f"{program} did not finish within {timeout:g} s.")
        if self._refusal:
            cause = explain_refusal(self._launch, self._refusal)
            raise (Blocked if cause.blocks else InstallFailed)(cause.text)
        if self._code != 0:
            said = " ".join(self._last_lines)[-300:] + explain_denial(self._launch, self._last_lines)
            raise InstallFailed(f"{program} ended with code {self._code}. {said}".strip())

    def spawned(self, pid: int) -> None:
        """Nobody needs the pid of a one-off command."""

    def refused(self, error: OSError) -> None:
        self._refusal = error
        self._done.set()

    def output(self, stream: Stream, data: bytes) -> None:
        if stream in self._splitters:
            self._keep(self._splitters[stream].feed(data))

    def orphaned(self) -> None:
        self._keeper.signal(self._job, signal.SIGKILL)

    def exited(self, code: int | None) -> None:
        for splitter in self._splitters.values():
            self._keep(splitter.flush())
        self._code = code
        self._done.set()

    def _keep(self, lines: list[str]) -> None:
        self._last_lines.extend(line for line in lines if line.strip())
        self._log(lines)
