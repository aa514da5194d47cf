"""What the bots must forget when one area of the world is restored."""

import gzip
import json
import math
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from common.files import write_atomically
from stacks.bots.player.memory import OVERWORLD, Memory

_TILE = 128  # blocks along the side of a tile of the map
_TILE_NAME = re.compile(r"(?:(?P<dimension>\w+)\.)?(?P<x>-?\d+)_(?P<z>-?\d+)\.json\.gz")
_BUILT_PLACES = ("hut", "farm", "portal")


def forget_area(bot_memory: Path, dimension: str, x1: int, z1: int, x2: int, z2: int) -> None:
    """The bots must be stopped. Both corners are inside the area.

    They still know the names that places were given, and what they must not dig, since that may now stand again.
    """
    xs, zs = range(min(x1, x2), max(x1, x2) + 1), range(min(z1, z2), max(z1, z2) + 1)
    dimension = dimension.removeprefix("minecraft:")
    for file in bot_memory.glob("*/progress.json"):
        _forget_works(Memory(file.parent), dimension, xs, zs)
    for file in bot_memory.glob("*/map/*.json.gz"):
        if (tile := _TILE_NAME.fullmatch(file.name)) and (tile["dimension"] or OVERWORLD) == dimension:
            _blank(file, _TILE * int(tile["x"]), _TILE * int(tile["z"]), xs, zs)


def _forget_works(memory: Memory, dimension: str, xs: range, zs: range) -> None:
    def is_inside(position: Sequence[float] | None) -> bool:
        return position is not None and math.floor(position[0]) in xs and math.floor(position[2]) in zs

    progress = memory.progress
    present = progress.dimension
    memory.enter(dimension)
    progress.stations = [station for station in progress.stations if not is_inside(station["position"])]
    progress.loaded_furnace = None if is_inside(progress.loaded_furnace) else progress.loaded_furnace
    progress.finished = [
        one
        for one in progress.finished
        if one.get("dimension", OVERWORLD) != dimension or not is_inside(one["position"])
    ]
    lost = [name for name in _BUILT_PLACES if is_inside(progress.places.get(name))]
    for name in lost:
        del progress.places[name]
    # A project keeps its site, so the bot goes back there and mends what is missing.
    for name, project in progress.projects.items() if dimension == OVERWORLD else ():
        if name in lost or is_inside(project.get("site", {}).get("corner") or project.get("stand")):
            project.pop("done", None)
    memory.enter(present)
    memory.save()


def _blank(file: Path, west: int, north: int, xs: range, zs: range) -> None:
    rows, columns = ([n for n in range(_TILE) if start + n in span] for start, span in ((north, zs), (west, xs)))
    if rows and columns:
        tile = json.loads(gzip.decompress(file.read_bytes()))
        for row, column in product(rows, columns):
            tile["blocks"][row * _TILE + column] = 0
        write_atomically(file, gzip.compress(json.dumps(tile).encode()))
