"""Passes a process's output to the log, to its watcher, and to whoever awaits an answer."""

import contextlib
import json
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from supervisor.boundary import JAVA_ECHO
from supervisor.keeper.job import Stream
from supervisor.reporting import MAX_REPORT_BYTES
from supervisor.spec import Watcher
from supervisor.text import MAX_LINE_BYTES, LineSplitter, Secrets

LINES_FOR_DIAGNOSIS = 200


@dataclass(eq=False)
class AwaitedLine:
    """Awaits the first line that it accepts, and hears that line, or None if the process ends."""

    accepts: Callable[[str], object]
    hear: Callable[[str | None], None]
    quiet: bool = False
    answered: bool = False


class Transcript:
    def __init__(self, log: Callable[[list[str]], None], secrets: Secrets) -> None:
        self.watcher: Watcher | None = None
        self.questions: list[AwaitedLine] = []
        self.last_lines: deque[str] = deque(maxlen=LINES_FOR_DIAGNOSIS)
        self.last_output_at: float | None = None
        self._log = log
        self._diversion: Callable[[str], bool] | None = None
        self._watcher_failed = False
        self._splitters = {
            stream: LineSplitter(secrets.join_cut, MAX_REPORT_BYTES if stream is Stream.REPORTS else MAX_LINE_BYTES)
            for stream in Stream
        }

    def feed(self, stream: Stream, data: bytes) -> None:
        lines = self._splitters[stream].feed(data)
        if stream is Stream.REPORTS:
            self._read_reports(lines)
        else:
            self.last_output_at = time.monotonic()
            self._read_lines(lines)

    def keep(self, lines: list[str]) -> None:
        lines = [line for line in lines if not line.startswith(JAVA_ECHO)]
        self._log(lines)
        self.last_lines.extend(lines[-LINES_FOR_DIAGNOSIS:])

    def close(self) -> None:
        self._read_lines(self._splitters[Stream.STDOUT].flush() + self._splitters[Stream.STDERR].flush())
        if self.watcher:
            self._tell_watcher(self.watcher.ended)

    def drop_questions(self) -> None:
        for question in list(self.questions):
            question.hear(None)

    @contextlib.contextmanager
    def diverting(self, take: Callable[[str], bool]) -> Iterator[None]:
        """Meanwhile, a line for which `take` returns true goes nowhere else."""
        self._diversion = take
        try:
            yield
        finally:
            self._diversion = None

    def _read_lines(self, lines: list[str]) -> None:
        if take := self._diversion:
            lines = [line for line in lines if not take(line)]
        answers = self._find_answers(lines)
        hidden = {index for question, index in answers if question.quiet}
        if self.watcher:
            hidden |= {index for index, line in enumerate(lines) if self._tell_watcher(self.watcher.hides, line)}
        self.keep([line for index, line in enumerate(lines) if index not in hidden] if hidden else lines)
        if self.watcher:
            for line in lines:
                self._tell_watcher(self.watcher.line, line)
        # Last, so that whoever asked finds the log and the watcher up to date.
        for question, index in answers:
            question.hear(lines[index])

    def _find_answers(self, lines: list[str]) -> list[tuple[AwaitedLine, int]]:
        answers = []
        for question in [question for question in self.questions if not question.answered]:
            index = next((index for index, line in enumerate(lines) if question.accepts(line)), None)
            if index is not None:
                question.answered = True
                answers.append((question, index))
        return answers

    def _read_reports(self, lines: list[str]) -> None:
        if not self.watcher:
            return
        for line in lines:
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(message, dict):
                self._tell_watcher(self.watcher.report, message)

    def _tell_watcher(self, method: Callable[..., object], *arguments: object) -> object:
        try:
            return method(*arguments)
        except Exception:
            if not self._watcher_failed:  # once, since the next million lines may be the same
                self._watcher_failed = True
                self._log(["Craftdeck failed to read this output:", *traceback.format_exc().splitlines()])
            return None
