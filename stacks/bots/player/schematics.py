"""Uploaded schematics, kept as lists of blocks that any bot can build."""

import gzip
import math
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import nbtlib

from common.errors import Refused
from common.files import save_json
from stacks.bots.player.blueprints import Offset
from stacks.bots.player.memory import SCHEMATIC_FORMAT
from stacks.minecraft.world import StrictReader

MOST_BYTES = 8 << 20  # unpacked
LONGEST_SIDE = 48
MOST_BLOCKS = 4096
MOST_SCHEMATICS = 100

# Liquids, markers and the second half of a door or bed are not placed.
_LEFT_OUT = re.compile(r"(\w*air|water|lava|structure_void|barrier|light)(\[.*)?|.*(half=upper|part=head).*")
_ITEM_OF_BLOCK = {"grass_block": "dirt", "wall_torch": "torch"}


class BadSchematic(Refused):
    status = 400


def name_for(file_name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", Path(file_name).stem.lower()))[:40] or "schematic"


def add(folder: Path, upload: Path, file_name: str) -> tuple[str, int]:
    """Replaces a schematic of the same name. Returns its name and its number of blocks. Raises BadSchematic."""
    name, blocks = name_for(file_name), read(upload)
    if len({name, *(path.stem for path in folder.glob("*.json"))}) > MOST_SCHEMATICS:
        raise BadSchematic(f"There are {MOST_SCHEMATICS} schematics already. Delete one first.")
    by_item: dict[str, list[Offset]] = defaultdict(list)
    for offset, item in blocks.items():
        by_item[item].append(offset)
    save_json(folder / f"{name}.json", SCHEMATIC_FORMAT, {"blocks": by_item})
    return name, len(blocks)


def read(path: Path) -> dict[Offset, str]:
    """The item for each block, counted from the lowest north-west corner of those that are placed."""
    try:
        with gzip.open(path) as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise BadSchematic(f"The schematic is larger than {MOST_BYTES >> 20} MB when unpacked.")
        root = nbtlib.File.parse(StrictReader(data))
        root = root.get("Schematic", root)
        if "Materials" in root or "Regions" in root:
            raise BadSchematic("That is an MCEdit or Litematica file. Save it as a .schem, or as a structure's .nbt.")
        states = _structure(root) if "palette" in root else _sponge(root)
        blocks = {offset: _item(state) for offset, state in states if not _LEFT_OUT.fullmatch(state)}
    except (
        OSError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
        struct.error,
        zlib.error,
    ):
        raise BadSchematic("That is not a schematic. Upload a WorldEdit .schem, or a structure block's .nbt.") from None
    if not 0 < len(blocks) <= MOST_BLOCKS:
        raise BadSchematic(f"The schematic has {len(blocks)} blocks. A bot builds 1 to {MOST_BLOCKS}.")
    west, bottom, north = (min(offset[axis] for offset in blocks) for axis in range(3))
    return {(x - west, y - bottom, z - north): item for (x, y, z), item in blocks.items()}


def _item(state: str) -> str:
    block = state.partition("[")[0]
    return _ITEM_OF_BLOCK.get(block, block)


def _check_size(*sides: int) -> None:
    if max(sides) > LONGEST_SIDE:
        raise BadSchematic(f"The schematic is {max(sides)} blocks along one side. The limit is {LONGEST_SIDE}.")


def _sponge(root: Mapping[str, Any]) -> Iterator[tuple[Offset, str]]:
    """Version 3 keeps the blocks one level down. Each is a varint, in the order y, z, x."""
    width, height, length = (int(root[key]) & 0xFFFF for key in ("Width", "Height", "Length"))
    _check_size(width, height, length)
    blocks = root.get("Blocks", root)
    palette = {int(number): state.removeprefix("minecraft:") for state, number in blocks["Palette"].items()}
    varints = re.findall(rb"[\x80-\xff]{0,4}[\x00-\x7f]", blocks["Data" if "Data" in blocks else "BlockData"].tobytes())
    if len(varints) != math.prod((width, height, length)):
        raise ValueError("the blocks do not fill the schematic")
    for index, varint in enumerate(varints):
        number = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(varint))
        yield (index % width, index // (width * length), index // width % length), palette[number]


def _structure(root: Mapping[str, Any]) -> Iterator[tuple[Offset, str]]:
    for block in root["blocks"]:
        x, y, z = map(int, block["pos"])
        _check_size(*(abs(at) + 1 for at in (x, y, z)))
        state = root["palette"][int(block["state"])]
        properties = ",".join(f"{key}={value.unpack()}" for key, value in state.get("Properties", {}).items())
        yield (x, y, z), f"{state['Name'].removeprefix('minecraft:')}[{properties}]"
