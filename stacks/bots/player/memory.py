"""What a bot keeps through restarts, in two small versioned files."""

import base64
import math
import struct
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from common.files import load_json, save_json

FORMAT = 1
OUTCOMES_KEPT = 200
STATIONS_KEPT = 30
SAMPLES_KEPT = 360
PLACES_KEPT = 100
MILESTONES_KEPT = 30
BUILDINGS_KEPT = 200
PLAYERS_BLOCKS_KEPT = 4000
# Beside the bots' own folders. No bot's name begins with an underscore.
SCHEMATICS_FOLDER = "_schematics"
OVERWORLD, NETHER = "overworld", "the_nether"
# What it knows of one dimension only.
_LOCAL = ("stations", "loaded_furnace", "places", "buildings", "players_blocks", "sightings")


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
    goal: str | None = None  # as it was last set
    plans: dict[str, dict[str, Any]] = field(default_factory=dict)  # of the goal and the order, by source
    reserved: dict[str, int] = field(default_factory=dict)  # what it was asked for, and so does not use up
    places: dict[str, list[float]] = field(default_factory=dict)
    buildings: list[list[list[int]]] = field(default_factory=list)  # two corners of each of its own
    players_blocks: list[str] = field(default_factory=list)  # natural blocks that it saw a player place
    sightings: dict[str, list[float]] = field(default_factory=dict)  # where it last saw each block and animal
    dimension: str = OVERWORLD  # that the stations, places and blocks are in
    elsewhere: dict[str, dict[str, Any]] = field(default_factory=dict)  # the same of each other dimension
    projects: dict[str, dict[str, Any]] = field(default_factory=dict)  # such as its home, and how far each has got
    carried: dict[str, int] = field(default_factory=dict)
    gear: dict[str, str] = field(default_factory=dict)  # its tools and armour, by slot
    met_monsters: bool = False
    met_animals: bool = False
    milestones: list[dict[str, Any]] = field(default_factory=list)  # each with `time` and `text`
    finished: list[dict[str, Any]] = field(default_factory=list)  # its finished buildings, with `name` and `position`
    brain_calls: int = 0
    brain_tokens: int = 0
    refused_choices: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)


class Memory:
    """Raises NewerFormat for files of a later release."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.schematics = folder.parent / SCHEMATICS_FOLDER
        stored = load_json(folder / "progress.json", FORMAT)
        self.progress = Progress(**{key: stored[key] for key in stored.keys() & vars(Progress()).keys()})
        if order := stored.get("order"):  # the first release kept an order as one aim
            self.progress.plans.setdefault("order", {"text": order["tool"], "aims": [order]})
        self.outcomes = [Outcome(**entry) for entry in load_json(folder / "outcomes.json", FORMAT).get("outcomes", [])]
        self._saved_outcomes = [asdict(outcome) for outcome in self.outcomes]

    def add_outcome(self, text: str) -> None:
        others = [outcome for outcome in self.outcomes if outcome.text != text]
        self.outcomes = [*others, Outcome(text)][-OUTCOMES_KEPT:]

    def enter(self, dimension: str) -> None:
        progress = self.progress
        progress.elsewhere[progress.dimension] = {key: vars(progress)[key] for key in _LOCAL}
        vars(progress).update({key: vars(Progress())[key] for key in _LOCAL} | progress.elsewhere.pop(dimension, {}))
        progress.dimension = dimension

    def dimension_of(self, place: str) -> str | None:
        known = {self.progress.dimension: vars(self.progress), **self.progress.elsewhere}
        return next((dimension for dimension, local in known.items() if place in local["places"]), None)

    def add_station(self, name: str, position: list[float], **marks: bool) -> None:
        """Past the limit it forgets the oldest, but last of all a chest or what stands at `home`."""
        stations = self.progress.stations
        if len(stations) >= STATIONS_KEPT:
            stations.remove(min(stations, key=lambda station: (station.get("home", False), station["name"] == "chest")))
        stations.append({"name": name, "position": position, **marks})

    def add_place(self, name: str, position: list[float]) -> None:
        others = [place for place in self.progress.places.items() if place[0] != name]
        self.progress.places = dict([*others, (name, position)][-PLACES_KEPT:])

    def add_milestone(self, text: str) -> None:
        """Visitors may read these, so they hold nothing that a player or a model wrote."""
        self.progress.milestones = [*self.progress.milestones, {"time": time.time(), "text": text}][-MILESTONES_KEPT:]

    def add_finished(self, name: str, position: list[int]) -> None:
        building = {"name": name, "position": position, "dimension": self.progress.dimension}
        self.progress.finished = [*self.progress.finished, building][-MILESTONES_KEPT:]

    def add_players_block(self, key: str) -> None:
        self.progress.players_blocks = [*self.progress.players_blocks, key][-PLAYERS_BLOCKS_KEPT:]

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
