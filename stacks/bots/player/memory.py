"""What a bot keeps through restarts, in two small versioned files."""

import base64
import math
import struct
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from common.files import load_json, save_json

FORMAT = 1
OUTCOMES_KEPT = 200
STATIONS_KEPT = 30
SAMPLES_KEPT = 360


@dataclass
class Outcome:
    """How one aim ended. Vectors of different models cannot be compared, so each names its own."""

    text: str
    model: str | None = None
    vector: str = ""  # half-precision floats, in base64

    def embed(self, model: str, vector: Sequence[float]) -> None:
        length = math.hypot(*vector) or 1
        self.vector = base64.b64encode(struct.pack(f"<{len(vector)}e", *(part / length for part in vector))).decode()
        self.model = model

    def likeness(self, model: str, vector: Sequence[float]) -> float:
        packed = base64.b64decode(self.vector)
        if model != self.model or len(packed) != 2 * len(vector):
            return -math.inf
        return float(sum(a * b for a, b in zip(struct.unpack(f"<{len(vector)}e", packed), vector, strict=True)))


@dataclass
class Progress:
    seconds_played: float = 0
    items: dict[str, float] = field(default_factory=dict)  # each item ever held -> seconds played until then
    deaths: int = 0
    stations: list[dict[str, Any]] = field(default_factory=list)  # its own, each with `name` and `position`
    loaded_furnace: list[float] | None = None  # where a smelt was cut short
    reached_goal: str | None = None
    order: dict[str, Any] | None = None  # the order that it is carrying out
    brain_calls: int = 0
    brain_tokens: int = 0
    refused_choices: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)


class Memory:
    """Raises NewerFormat for files of a later release."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        stored = load_json(folder / "progress.json", FORMAT)
        self.progress = Progress(**{key: stored[key] for key in stored.keys() & vars(Progress()).keys()})
        self.outcomes = [Outcome(**entry) for entry in load_json(folder / "outcomes.json", FORMAT).get("outcomes", [])]
        self._saved_outcomes = [asdict(outcome) for outcome in self.outcomes]

    def add_outcome(self, text: str) -> None:
        others = [outcome for outcome in self.outcomes if outcome.text != text]
        self.outcomes = [*others, Outcome(text)][-OUTCOMES_KEPT:]

    def add_station(self, name: str, position: list[float]) -> None:
        self.progress.stations = [*self.progress.stations, {"name": name, "position": position}][-STATIONS_KEPT:]

    def add_sample(self, sample: dict[str, Any]) -> None:
        history = self.progress.history
        history.append(sample)
        if len(history) > SAMPLES_KEPT:
            history[:] = history[::2]

    def save(self) -> None:
        save_json(self._folder / "progress.json", FORMAT, vars(self.progress))
        outcomes = [asdict(outcome) for outcome in self.outcomes]
        if outcomes != self._saved_outcomes:
            save_json(self._folder / "outcomes.json", FORMAT, {"outcomes": outcomes})
            self._saved_outcomes = outcomes
