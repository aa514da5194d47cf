"""Runs a component once, and tells the state machine how it goes."""

import contextlib
import queue
import re
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from common.errors import InstallFailed
from supervisor.diagnosis import explain_exit, explain_refusal, oom_kills
from supervisor.dumps.capture import Dumper, StackDump, with_hooks
from supervisor.keeper import tree
from supervisor.keeper.client import KeeperClient
from supervisor.keeper.job import JobPipes, Stream
from supervisor.logs import Log
from supervisor.machine import Machine
from supervisor.monitor import Monitor
from supervisor.preparation import OneOffCommand, Preparer
from supervisor.spec import BadConsoleLine, Blocked, Cancelled, Cause, Component, ConsoleError, Launch
from supervisor.status import State
from supervisor.text import Secrets, printable
from supervisor.transcript import AwaitedLine, Transcript
from supervisor.unit import Ending, Outcome, Step, Unit

MAX_DETAIL_CHARACTERS = 1000

Change = Callable[[Machine, Unit], None]


@dataclass(frozen=True)
class Surroundings:
    keeper: KeeperClient
    secrets: Secrets
    log_of: Callable[[str], Log]
    on_hang: Callable[[str, Sequence[StackDump]], None]


class Process:
    """Stacks see it as a `Run`, and the keeper as a `JobListener`."""

    def __init__(
        self, spec: Component, around: Surroundings, turn: threading.Lock, post: Callable[[Change], None]
    ) -> None:
        """`post` makes a change on the supervisor thread, unless this process has ended."""
        self.spec = spec
        self.job: JobPipes | None = None
        self.published: dict[str, Any] = {}
        self.transcript = Transcript(around.log_of(spec.name).add, around.secrets)
        self.monitor = Monitor(spec.name, self, self._unhealthy, lambda: tree.cpu_waits(self.members()))
        self._dumper = Dumper(self.transcript, around.secrets.mask)
        self._around, self._turn, self._post = around, turn, post
        self._preparer = Preparer(around.keeper, around.secrets, self._show_preparation, self.transcript.keep)
        self._launch = Launch(())
        self._lock = threading.Lock()  # orders the end of the preparation against a request to stop
        self._prepared = self._halted = self._was_up = False
        self._oom_kills_before = 0
        self._beat_at = time.monotonic()

    # Driven by the supervisor thread

    def begin(self) -> None:
        if isinstance(self.spec.launch, Launch) and not self.spec.confinement and self._around.keeper.ready.is_set():
            self._spawn(self.spec.launch)
        else:
            threading.Thread(target=self._prepare, name=f"prepare-{self.spec.name}", daemon=True).start()

    def halt(self, step: Step) -> None:
        self.monitor.close()
        number = signal.SIGKILL if step is Step.KILL else signal.SIGTERM
        with self._lock:
            self._halted = True
        if self.job:
            if step is Step.COMMAND and self.spec.stop.command:
                with contextlib.suppress(ConsoleError):  # the next step follows anyway
                    self.send(self.spec.stop.command)
                    number = signal.SIGCONT
            self._around.keeper.signal(self.job, number)
            return
        self._preparer.cancel(number)
        # A thread cannot be killed, so a preparation that will not end is abandoned.
        if self._prepared or step is Step.KILL:
            self._end(Cause("It was stopped."))

    def dump_and_halt(self, step: Step) -> None:
        def work() -> None:
            try:
                self._around.on_hang(self.spec.name, self.stack_dumps())
            finally:
                self.halt(step)

        self.monitor.close()
        try:
            threading.Thread(target=work, name=f"dump-{self.spec.name}", daemon=True).start()
        except RuntimeError:  # the machine is out of threads, and the process must end all the same
            self.halt(step)

    def masked_last_lines(self, count: int) -> tuple[str, ...]:
        return tuple(map(self._around.secrets.mask, list(self.transcript.last_lines)[-count:]))

    def stack_dumps(self) -> tuple[StackDump, ...]:
        """Takes a moment, so it is not for the supervisor thread."""
        return self._dumper.dump(self.members())

    def is_spawned(self) -> bool:
        with self._lock:  # its first output can arrive before `_spawn` has returned
            return self.job is not None

    def members(self) -> list[int]:
        return tree.living(tree.tagged(self._around.keeper.owner).get(self.job.tag, ()) if self.job else ())

    def _prepare(self) -> None:
        try:
            self._spawn(self._preparer.prepare(self.spec, self._turn))
        except Cancelled:
            self._end(Cause("It was stopped."))
        except Blocked as error:
            self._end(Cause(str(error), blocks=True))
        except Exception as error:
            if not isinstance(error, InstallFailed):
                self.transcript.keep(printable(traceback.format_exc()).splitlines())
            self._end(Cause(f"It could not be prepared: {str(error) or 'its log has the traceback.'}"))

    def _spawn(self, launch: Launch | None) -> None:
        with self._lock:
            if self._halted:
                raise Cancelled
            self.transcript.watcher = self.spec.watcher(self) if self.spec.watcher else None
            if isinstance(self.spec.ready, re.Pattern):
                self.transcript.questions.append(AwaitedLine(self.spec.ready.search, lambda _: self.ready()))
            if launch:
                self._launch = launch
                self.job = self._around.keeper.spawn(with_hooks(launch), self.spec.stop, self, self.spec.nice)
            self._prepared = True
        if not launch:
            self.spawned(None)

    def _show_preparation(self, state: State, text: str) -> None:
        self._post(lambda machine, unit: machine.preparing(unit, state, self._clean(text)))

    def _end(self, cause: Cause) -> None:
        self.monitor.close()
        self._post(lambda machine, unit: machine.exited(unit, self._clean(cause.text), blocks=cause.blocks))
        self.transcript.drop_questions()  # only now, or an asker's complaint would be taken for the cause

    def _clean(self, text: str) -> str:
        return self._around.secrets.clean(text)[:MAX_DETAIL_CHARACTERS]

    # JobListener

    def spawned(self, pid: int | None) -> None:
        self._beat_at = time.monotonic()
        self._post(lambda machine, unit: machine.spawned(unit, pid))
        self._oom_kills_before = oom_kills()
        if self.spec.ready is None:
            self.ready()
        elif callable(self.spec.ready):
            self.monitor.await_ready(self.spec.ready)

    def refused(self, error: OSError) -> None:
        self.transcript.close()
        self._end(explain_refusal(self._launch, error))

    def output(self, stream: Stream, data: bytes) -> None:
        self.transcript.feed(stream, data)

    def orphaned(self) -> None:
        self._post(Machine.orphaned)

    def exited(self, code: int | None) -> None:
        cause = Cause(f"It exited with code {code}.")
        try:
            self.transcript.close()
            lines = list(self.transcript.last_lines)
            seen = self.transcript.watcher.cause() if self.transcript.watcher else None
            cause = explain_exit(self.spec, self._launch, code, lines, self._oom_kills_before, seen)
        finally:  # a stack's faulty diagnosis must not hide the exit
            self._end(cause)

    # Run

    def ready(self) -> None:
        self._come_up(State.RUNNING, "Running.")

    def degraded(self, why: str) -> None:
        self._come_up(State.DEGRADED, why)

    def _come_up(self, state: State, detail: str) -> None:
        def change(machine: Machine, unit: Unit) -> None:
            machine.came_up(unit, state, self._clean(detail))
            self.monitor.degraded = unit.state is State.DEGRADED
            if unit.state.is_up and not self._was_up:
                self._was_up = True
                self.beat()
                self.monitor.watch(self.spec.health)

        self._post(change)

    def note(self, detail: str) -> None:
        self._post(lambda machine, unit: machine.note(unit, self._clean(detail)))

    def extend_start(self, detail: str) -> None:
        self._post(lambda machine, unit: machine.extend_start(unit, self._clean(detail)))

    def fail(self, why: str) -> None:
        self._condemn(Outcome.FAILED, why)

    def block(self, why: str) -> None:
        self._condemn(Outcome.BLOCKED, why)

    def finish(self, why: str) -> None:
        self._condemn(Outcome.FINISHED, why)

    def _unhealthy(self, why: str, failing_for: float) -> None:
        ending = Ending(Outcome.FAILED, self._clean(why), hung=True)
        self._post(lambda machine, unit: machine.condemn(unit, ending, failing_for))

    def _condemn(self, outcome: Outcome, why: str) -> None:
        self._post(lambda machine, unit: machine.condemn(unit, Ending(outcome, self._clean(why))))

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    def seconds_since_beat(self) -> float:
        return time.monotonic() - self._beat_at

    def publish(self, key: str, value: Any) -> None:
        self.published = {**self.published, key: value}

    def send(self, line: str) -> None:
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", line):
            raise BadConsoleLine("A console line cannot hold a line break or a control character. Send one at a time.")
        with self._lock:
            job = self.job
        if not job:
            raise ConsoleError(f"{self.spec.name} has no process here, so it has no console.")
        job.write(line.encode(errors="replace") + b"\n")

    def ask(self, line: str, answered: Callable[[str], object], timeout: float, *, quiet: bool = False) -> str:
        answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.transcript.questions.append(question := AwaitedLine(answered, answers.put, quiet))
        try:
            self.send(line)
            answer = answers.get(timeout=timeout)
        except queue.Empty:
            raise ConsoleError(f"{self.spec.name} did not answer `{line}` within {timeout:g} s.") from None
        finally:
            self.transcript.questions.remove(question)
        if answer is None:
            raise ConsoleError(f"{self.spec.name} ended before it answered `{line}`.")
        return answer

    def execute(self, launch: Launch, timeout: float) -> None:
        OneOffCommand(self._around.keeper, launch, self._around.secrets, lambda _: None).wait(timeout)
