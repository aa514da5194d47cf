"""What a check found."""

from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

Outcome = Literal["passed", "failed", "skipped", "running"]


class Failed(Exception):
    """The message gives the cause and the fix."""


class Skipped(Exception):
    """The message says what is not set up, or what is short."""


@dataclass(frozen=True)
class StepResult:
    step: str
    outcome: Outcome
    text: str

    def __str__(self) -> str:
        return f"{self.outcome:<7} {self.step}: {self.text}"


@dataclass(frozen=True)
class CheckReport:
    started: float
    versions: str
    lines: tuple[StepResult, ...] = ()
    ended: float | None = None

    @property
    def failed(self) -> list[str]:
        return [line.step for line in self.lines if line.outcome == "failed"]


read_report = TypeAdapter(CheckReport).validate_python
