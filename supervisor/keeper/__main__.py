"""The keeper process. It has one thread and few imports, so that it forks in a millisecond."""

import contextlib
import fcntl
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from supervisor.keeper import tree
from supervisor.keeper.wire import Message, Wire
from supervisor.reporting import REPORT_FD_VARIABLE
from supervisor.spawn import spawn

POLL_SECONDS = 0.05  # only while something is being ended


@dataclass
class Job:
    process: subprocess.Popen[bytes]
    pipes: tuple[int, ...]  # our copies of the panel's ends: stdin, then the outputs
    stop: Message
    orphaned: bool = False
    doomed: bool = False
    terminated: bool = False
    terminate_at: float | None = None
    kill_at: float | None = None


class Keeper:
    def __init__(self, wire: Wire, owner: int) -> None:
        self._wire = wire
        self._owner = owner
        self._jobs: dict[int, Job] = {}
        self._panel_alive = True
        self._selector = selectors.DefaultSelector()

    def serve(self) -> None:
        wake_up, waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        self._selector.register(wake_up, selectors.EVENT_READ)
        self._selector.register(self._wire.connection, selectors.EVENT_READ)
        self._tell({"event": "ready", "leftovers": end_leftovers(self._owner)})
        while self._panel_alive or self._jobs:
            ending = not self._panel_alive or any(job.orphaned or job.doomed for job in self._jobs.values())
            for key, _ in self._selector.select(POLL_SECONDS if ending else None):
                if key.fileobj is self._wire.connection:
                    self._listen()
                else:
                    self._discard(key.fd)
            self._reap()
            self._review()

    def _listen(self) -> None:
        messages = self._wire.receive()
        if messages is None:
            self._stop_everything()
        for message in messages or ():
            if "order" in message:
                self._spawn(message)
            elif message["tag"] in self._jobs:
                self._signal(message["tag"], signal.Signals(message["signal"]))

    def _spawn(self, request: Message) -> None:
        try:
            job = start(request)
        except (OSError, ValueError) as error:
            number, path = getattr(error, "errno", None), getattr(error, "filename", None)
            text = getattr(error, "strerror", str(error))
            self._tell({"event": "refused", "tag": request["tag"], "errno": number, "text": text, "path": path})
            return
        self._jobs[request["tag"]] = job
        self._tell({"event": "spawned", "tag": request["tag"], "pid": job.process.pid}, job.pipes)

    def _signal(self, tag: int, number: signal.Signals) -> None:
        job = self._jobs[tag]
        if job.terminated and number is signal.SIGTERM:  # some programs take a second one for a demand to die at once
            return
        job.terminated |= number is signal.SIGTERM
        job.doomed |= number is signal.SIGKILL
        members = set(tree.tagged(self._owner).get(tag, ()))
        if job.process.returncode is None:  # unreaped, so the pid is still its own
            members.add(job.process.pid)
        tree.send(members, number)

    def _reap(self) -> None:
        by_pid = {job.process.pid: job for job in self._jobs.values() if job.process.returncode is None}
        with contextlib.suppress(ChildProcessError):
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if job := by_pid.get(reaped[0]):
                    job.process.returncode = os.waitstatus_to_exitcode(reaped[1])

    def _review(self) -> None:
        now = time.monotonic()
        for tag, job in list(self._jobs.items()):
            if job.doomed or (job.kill_at and now >= job.kill_at):
                self._signal(tag, signal.SIGKILL)  # again and again, in case it was forking
            elif job.terminate_at and (now >= job.terminate_at or job.process.returncode is not None):
                job.terminate_at = None
                self._signal(tag, signal.SIGTERM)
            if job.process.returncode is None:
                continue
            if not (left := tree.living(tree.tagged(self._owner).get(tag, ()))):
                self._forget(tag)
                self._tell({"event": "exited", "tag": tag, "code": job.process.returncode})
            elif not job.orphaned:
                if not job.terminated:  # as the panel would ask, but without the wait for its answer
                    tree.send(left, signal.SIGTERM)
                job.orphaned = job.terminated = True
                self._tell({"event": "orphaned", "tag": tag})

    def _forget(self, tag: int) -> None:
        for pipe in self._jobs.pop(tag).pipes:
            with contextlib.suppress(KeyError):
                self._selector.unregister(pipe)
            os.close(pipe)

    def _stop_everything(self) -> None:
        """The panel is gone. Stop its children as it would have, and read their output so that none blocks."""
        self._panel_alive = False
        self._selector.unregister(self._wire.connection)
        now = time.monotonic()
        for tag, job in self._jobs.items():
            for pipe in job.pipes[1:]:
                self._selector.register(pipe, selectors.EVENT_READ)
            job.terminate_at, job.kill_at = now, now + job.stop["timeout"]
            if job.stop["command"]:
                with contextlib.suppress(OSError):
                    os.write(job.pipes[0], job.stop["command"].encode() + b"\n")
                    job.terminate_at, job.kill_at = job.kill_at, job.kill_at + job.stop["grace"]
                self._signal(tag, signal.SIGCONT)

    def _discard(self, pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if not os.read(pipe, 1 << 16):
                self._selector.unregister(pipe)

    def _tell(self, message: Message, descriptors: tuple[int, ...] = ()) -> None:
        with contextlib.suppress(OSError):  # if the panel is gone, `_listen` learns of it
            self._wire.send(message, descriptors)


def start(request: Message) -> Job:
    stdin, stdout, stderr, reports = os.pipe(), os.pipe(), os.pipe(), os.pipe()
    ours, theirs = (stdin[1], stdout[0], stderr[0], reports[0]), (stdin[0], stdout[1], stderr[1], reports[1])
    request["order"]["env"][REPORT_FD_VARIABLE] = str(reports[1])
    try:
        with tree.wearing(request["tag"]):
            process = spawn(
                request["order"],
                request["nice"],
                stdin=stdin[0],
                stdout=stdout[1],
                stderr=stderr[1],
                pass_fds=(reports[1],),
                start_new_session=True,
            )
    except BaseException:
        for pipe in ours:
            os.close(pipe)
        raise
    finally:
        for pipe in theirs:
            os.close(pipe)
    for pipe in ours:
        os.set_blocking(pipe, False)
    return Job(process, ours, request["stop"])


def end_leftovers(owner: int) -> int:
    """End what a killed keeper left running, and return how many processes that was."""
    began = time.monotonic()
    asked: set[int] = set()
    while True:
        alive = {pid: tag for tag, pids in tree.tagged(owner).items() for pid in tree.living(pids)}
        if not alive:
            return len(asked)
        tree.send(alive.keys() - asked, signal.SIGTERM)
        asked |= alive.keys()
        waited = time.monotonic() - began
        tree.send((pid for pid, tag in alive.items() if waited > tree.stop_timeout_of(tag)), signal.SIGKILL)
        time.sleep(POLL_SECONDS)


def main() -> None:
    descriptor, folder = int(sys.argv[1]), Path(sys.argv[2])
    os.set_inheritable(descriptor, False)
    tree.prctl(tree.PR_SET_DUMPABLE, 0)  # children's secrets pass through here
    tree.prctl(tree.PR_SET_CHILD_SUBREAPER, 1)
    # It lives exactly as long as the panel needs it. Handlers, unlike SIG_IGN, are not passed on to children.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with (folder / "keeper.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a killed panel's keeper may still be stopping its children
        Keeper(Wire(socket.socket(fileno=descriptor)), tree.owner_of(folder)).serve()


if __name__ == "__main__":
    main()
