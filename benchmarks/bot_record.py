"""What a Cuberite server saw of each player, from the file that the plugin in bot_recorder/ writes."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HOUR = 3600
FEWEST_CROPS = 4  # that make a farm
STILL_SAMPLES = 3  # which span 10 s, more than the slowest dig takes
_DIAMOND_PICKAXE = "278:0*1"  # as Cuberite numbers its items

Sample = dict[str, Any]


@dataclass
class Record:
    samples: list[Sample] = field(default_factory=list)
    deaths: list[Sample] = field(default_factory=list)

    def first(self, shows: Callable[[Sample], object], after: float = -1) -> float | None:
        """The seconds from its joining to the first sample that shows something."""
        times = (self.seconds(sample) for sample in self.samples if shows(sample))
        return next((seconds for seconds in times if seconds > after), None)

    def seconds(self, sample: Sample) -> float:
        return sample["time"] - self.samples[0]["time"]

    def times(self) -> dict[str, float | None]:
        """It is settled once it has the first three at one time. A death is no way back from the Nether."""
        marks = {
            "bed": lambda sample: sample["beds"],
            "farm": lambda sample: sample["crops"] >= FEWEST_CROPS,
            "diamond pickaxe": lambda sample: _DIAMOND_PICKAXE in sample["items"].split(),
        }
        times = {name: self.first(shows) for name, shows in marks.items()}
        times["settled"] = self.first(lambda sample: all(shows(sample) for shows in marks.values()))
        times["Nether"] = self.first(lambda sample: sample["nether"])
        returns = (
            self.seconds(now)
            for before, now in zip(self.samples, self.samples[1:], strict=False)
            if before["nether"] and not now["nether"]
            if not any(before["time"] - 60 <= death["time"] <= now["time"] for death in self.deaths)
        )
        return times | {"back": next(returns, None)}

    def waiting(self) -> float:
        """The share of its time in spells of 10 s or more in which it neither moved, nor gained or used an item."""
        states = [(sample["at"], sample["items"]) for sample in self.samples]
        spells = [
            start
            for start in range(len(states))
            if states[start : start + STILL_SAMPLES] == [states[start]] * STILL_SAMPLES
        ]
        return len({start + step for start in spells for step in range(STILL_SAMPLES - 1)}) / max(1, len(states) - 1)


def read(path: Path) -> dict[str, Record]:
    records: dict[str, Record] = defaultdict(Record)
    for entry in map(json.loads, path.read_text().split("\n")[:-1]):  # the last line may be half written
        record = records[entry["player"]]
        (record.deaths if "death" in entry else record.samples).append(entry)
    return records
