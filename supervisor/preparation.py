"""What happens between the decision to start a component and its command: waiting, downloading, installing."""

import shutil
import signal
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace

from common.errors import InstallFailed
from supervisor.diagnosis import explain_denial, explain_refusal
from supervisor.keeper.client import KeeperClient
from supervisor.keeper.job import Stream
from supervisor.spec import Blocked, Cancelled, Component, Launch, Stop
from supervisor.status import State
from supervisor.text import Secrets, printable
from supervisor.transcript import Transcript

MAX_LINES_READ = 1000


class OneOffCommand:
    """A command that runs to its end beside a component, such as an installer or a check. It is a `JobListener`."""

    def __init__(
        self, keeper: KeeperClient, launch: Launch, secrets: Secrets, log: Callable[[list[str]], None]
    ) -> None:
        self._keeper, self._launch = keeper, launch
        self._transcript = Transcript(log, secrets)
        self._code: Future[int | None] = Future()
        self._job = keeper.spawn(launch, Stop(timeout=3), self)

    def signal(self, number: signal.Signals) -> None:
        self._keeper.signal(self._job, number)

    def wait(self, timeout: float) -> None:
        """Raises InstallFailed or Blocked unless the command succeeds in time."""
        program = self._launch.command[0]
        if not wait([self._code], timeout).done:
            self.signal(signal.SIGKILL)
            wait([self._code], 10)
            raise InstallFailed(f"{program} did not finish within {timeout:g} s.")
        if (code := self._code.result()) != 0:
            last_lines = [line for line in self._transcript.last_lines if line.strip()][-3:]
            said = " ".join(last_lines)[-300:] + explain_denial(self._launch, last_lines)
            raise InstallFailed(f"{program} ended with code {code}. {said}".strip())

    def spawned(self, pid: int) -> None:
        """Nobody needs its pid."""

    def refused(self, error: OSError) -> None:
        cause = explain_refusal(self._launch, error)
        self._code.set_exception((Blocked if cause.blocks else InstallFailed)(cause.text))

    def output(self, stream: Stream, data: bytes) -> None:
        self._transcript.feed(stream, data)

    def orphaned(self) -> None:
        self.signal(signal.SIGKILL)

    def exited(self, code: int | None) -> None:
        self._transcript.close()
        self._code.set_result(code)


class Preparer:
    """The `Preparation` that a launch function gets."""

    def __init__(
        self,
        keeper: KeeperClient,
        secrets: Secrets,
        show: Callable[[State, str], None],
        log: Callable[[list[str]], None],
    ) -> None:
        self._keeper = keeper
        self._secrets = secrets
        self._show = show
        self._log = log
        self._cancelled = threading.Event()
        self._installer: OneOffCommand | None = None

    def prepare(self, spec: Component, turn: threading.Lock) -> Launch | None:
        """`turn` keeps this from overlapping an earlier preparation that was abandoned."""
        while not self._keeper.ready.wait(0.5):
            self.wait("Waiting for the processes of an earlier panel to save and stop.", 0)
        while not turn.acquire(timeout=0.5):
            self.wait("Waiting for an earlier attempt to give up.", 0)
        try:
            self._raise_if_cancelled()
            if spec.confinement:
                shutil.rmtree(spec.confinement.temporary, ignore_errors=True)
            launch = spec.launch(self) if callable(spec.launch) else spec.launch
            return launch and replace(launch, confinement=launch.confinement or spec.confinement)
        finally:
            turn.release()

    def cancel(self, number: signal.Signals) -> None:
        self._cancelled.set()
        if installer := self._installer:
            installer.signal(number)

    def progress(self, text: str) -> None:
        self._raise_if_cancelled()
        self._show(State.INSTALLING, text)

    def wait(self, text: str, seconds: float) -> None:
        self._show(State.WAITING, text)
        self._cancelled.wait(seconds)
        self._raise_if_cancelled()

    def log(self, text: str) -> None:
        self._log(printable(text).split("\n"))

    def run(self, launch: Launch, timeout: float = 3600) -> None:
        self._run(replace(launch, downloads=True), timeout, self._log)

    def read(self, launch: Launch, timeout: float) -> str:
        lines: deque[str] = deque(maxlen=MAX_LINES_READ)
        self._run(launch, timeout, lines.extend)
        return "\n".join(lines)

    def _run(self, launch: Launch, timeout: float, log: Callable[[list[str]], None]) -> None:
        self._raise_if_cancelled()
        self._installer = OneOffCommand(self._keeper, launch, self._secrets, log)
        if self._cancelled.is_set():  # `cancel` came too early to see the installer
            self._installer.signal(signal.SIGKILL)
        try:
            self._installer.wait(timeout)
        finally:
            self._installer = None
            self._raise_if_cancelled()

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled
