"""The panel's side of the keeper. One thread reads its messages and the output of every child."""

import asyncio
import contextlib
import itertools
import logging
import resource
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from supervisor.boundary import Boundary
from supervisor.keeper import tree
from supervisor.keeper.job import JobListener, JobPipes
from supervisor.keeper.wire import Message, Wire
from supervisor.spawn import spawn
from supervisor.spec import Launch, Stop

_PACKAGES = Path(__file__).resolve().parents[2]
_OPEN_FILES = 8192  # each child takes four, and the usual soft limit is 1024
_logger = logging.getLogger(__name__)


class KeeperClient:
    def __init__(self, folder: Path, boundary: Boundary, tell: Callable[[str], None]) -> None:
        self.owner = tree.owner_of(folder)
        self.ready = threading.Event()  # clear while processes of an earlier keeper may still be alive
        self._folder = folder
        self._boundary = boundary
        self._tell = tell
        self._jobs: dict[int, JobPipes] = {}
        self._lost: list[JobPipes] = []
        self._numbers = itertools.count(1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="supervisor-output", daemon=True)
        _allow_many_files()
        self._connect()
        self._thread.start()

    def spawn(self, launch: Launch, stop: Stop, listener: JobListener, nice: int = 0) -> JobPipes:
        job = JobPipes(tree.new_tag(self.owner, next(self._numbers), stop.timeout), self._loop, listener)
        request = {"tag": job.tag, "order": self._boundary.order(launch), "nice": nice, "stop": vars(stop)}

        def register_and_send() -> None:
            self._jobs[job.tag] = job
            self._send(request)

        self._loop.call_soon_threadsafe(register_and_send)
        return job

    def signal(self, job: JobPipes, number: signal.Signals) -> None:
        """Signal the job's whole tree."""

        def send() -> None:
            if job in self._lost:
                tree.send(tree.tagged(self.owner).get(job.tag, ()), number)
            else:
                self._send({"tag": job.tag, "signal": number})

        self._loop.call_soon_threadsafe(send)

    def nudge(self) -> None:
        """Wake the keeper if something has suspended it, since no exit is seen meanwhile."""
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._wire.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # it then outlives us until its work is done
            self._process.wait(timeout=5)

    def _connect(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = (sys.executable, "-SP", "-m", "supervisor.keeper", str(theirs.fileno()), str(self._folder))
            try:
                self._process = spawn(
                    self._boundary.order(Launch(command, env={"PYTHONPATH": str(_PACKAGES)})),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=(theirs.fileno(),),
                    start_new_session=True,  # Ctrl-C is for the panel, which stops things in order
                )
            except OSError:
                ours.close()
                raise
        ours.settimeout(10)
        self._wire = Wire(ours)
        self._loop.add_reader(ours, self._receive)

    def _send(self, message: Message) -> None:
        try:
            self._wire.send(message)
        except OSError:
            self._process.kill()  # `_receive` replaces it

    def _receive(self) -> None:
        messages = self._wire.receive()
        if messages is None:
            self._lose_keeper()
        for message in messages or ():
            try:
                self._dispatch(message)
            except Exception:
                _logger.exception("Cannot handle the keeper's message %r", message["event"])

    def _dispatch(self, message: Message) -> None:
        match message["event"]:
            case "ready":
                self._became_ready(message["leftovers"])
            case "spawned":
                self._jobs[message["tag"]].attach(message["pid"], message["descriptors"])
            case "refused":
                error = OSError(message["errno"], message["text"], message["path"])
                self._jobs.pop(message["tag"]).listener.refused(error)
            case "orphaned":
                self._jobs[message["tag"]].listener.orphaned()
            case "exited":
                self._jobs.pop(message["tag"]).finish(message["code"])

    def _became_ready(self, leftovers: int) -> None:
        if leftovers:
            self._tell(f"Stopped {leftovers} processes that had been left running.")
        self.ready.set()
        while self._lost:
            self._lost.pop().finish(None)

    def _lose_keeper(self) -> None:
        self.ready.clear()
        self._loop.remove_reader(self._wire.connection)
        self._wire.connection.close()
        self._process.kill()
        self._process.wait()
        self._tell("The keeper process ended, so its children are being stopped and started again.")
        # A keeper that cannot start must not be retried in a tight loop.
        self._loop.call_later(0.2, self._reconnect)

    def _reconnect(self) -> None:
        self._lost += self._jobs.values()
        self._jobs.clear()
        try:
            self._connect()
        except OSError as error:
            self._tell(f"Cannot start the keeper process: {error}")
            self._loop.call_later(5, self._reconnect)


def _allow_many_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
