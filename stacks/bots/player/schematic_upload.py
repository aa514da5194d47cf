"""Reads the files that WorldEdit, Litematica and structure blocks save."""

import gzip
import itertools
import math
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import nbtlib

from common.errors import Refused
from stacks.bots.player import schematics
from stacks.bots.player.blocks import Block
from stacks.bots.player.blueprints import Offset
from stacks.bots.player.schematics import Schematic
from stacks.minecraft.world import StrictReader

MOST_BYTES = 8 << 20  # unpacked
LONGEST_SIDE = 48
MOST_BLOCKS = 4096
MOST_SCHEMATICS = 100

# The other half of a door, bed or tall plant comes with the first.
_IMPLIED = re.compile(r"(\w*air|structure_void|piston_head)(\[.*)?|.*(half=upper|part=head).*")
_UNPLACEABLE = re.compile(
    r"water|lava|(soul_)?fire|barrier|light|\w+_portal|bubble_column|jigsaw|structure_block|"
    r"wheat|carrots|potatoes|beetroots|(attached_)?(melon|pumpkin)_stem"
)
_PLACED_AS = {
    r"grass_block|(dirt|grass)_path|farmland|podzol|mycelium": "dirt",
    r"potted_\w+": "flower_pot",
    r"\w+_cauldron": "cauldron",
}
_FORMATS = "a WorldEdit .schem, a Litematica .litematic or a structure block's .nbt"


class BadSchematic(Refused):
    status = 400


def add(folder: Path, upload: Path) -> tuple[str, Schematic]:
    """Returns its name, which gets a number if another schematic has the file's. Raises BadSchematic."""
    schematic, stem = read(upload), schematics.name_for(upload.name) or "schematic"
    taken = {path.stem for path in folder.glob("*.json")}
    names = itertools.chain([stem], (f"{stem[:36].rstrip('-')}-{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in taken or schematics.load(folder, name) == schematic)
    if len({name, *taken}) > MOST_SCHEMATICS:
        raise BadSchematic(f"There are {MOST_SCHEMATICS} schematics already. Delete one first.")
    schematics.save(folder, name, schematic)
    return name, schematic


def read(path: Path) -> Schematic:
    try:
        with gzip.open(path) as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise BadSchematic(f"The schematic is larger than {MOST_BYTES >> 20} MB when unpacked.")
        root = nbtlib.File.parse(StrictReader(data))
        root = root.get("Schematic", root)
        if "Materials" in root:
            raise BadSchematic(f"That is an MCEdit file, from before Minecraft 1.13. Save it as {_FORMATS}.")
        reader = _litematic if "Regions" in root else _structure if "blocks" in root else _sponge
        states = {offset: state for offset, state in reader(root) if not _IMPLIED.fullmatch(state)}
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
        raise BadSchematic(f"That is not a schematic. Upload {_FORMATS}.") from None
    kinds = {state: _placed_as(Block.parse(state)) for state in set(states.values())}
    left_out = Counter(kinds[state].name for state in states.values() if _UNPLACEABLE.fullmatch(kinds[state].name))
    blocks = {offset: kinds[state] for offset, state in states.items() if kinds[state].name not in left_out}
    if not 0 < len(blocks) <= MOST_BLOCKS:
        raise BadSchematic(f"The schematic has {len(blocks)} blocks. A bot builds 1 to {MOST_BLOCKS}.")
    low, high = ([pick(offset[axis] for offset in blocks) for axis in range(3)] for pick in (min, max))
    _check_size(*(most - least + 1 for least, most in zip(low, high, strict=True)))
    return Schematic(
        {(x - low[0], y - low[1], z - low[2]): block for (x, y, z), block in blocks.items()}, dict(left_out)
    )


def _placed_as(block: Block) -> Block:
    return next((Block(name) for pattern, name in _PLACED_AS.items() if re.fullmatch(pattern, block.name)), block)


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


def _state(entry: Mapping[str, Any]) -> str:
    properties = ",".join(f"{key}={value.unpack()}" for key, value in entry.get("Properties", {}).items())
    return f"{entry['Name'].removeprefix('minecraft:')}[{properties}]"


def _structure(root: Mapping[str, Any]) -> Iterator[tuple[Offset, str]]:
    """Of several palettes, as a shipwreck has, it takes the first."""
    palette = list(map(_state, root["palette"] if "palette" in root else root["palettes"][0]))
    for block in root["blocks"]:
        x, y, z = map(int, block["pos"])
        yield (x, y, z), palette[int(block["state"])]


def _litematic(root: Mapping[str, Any]) -> Iterator[tuple[Offset, str]]:
    """A region's size may be negative. Its blocks are in the order y, z, x, packed across the bounds of longs."""
    volume = 0
    for region in root["Regions"].values():
        sizes = [int(region["Size"][axis]) for axis in "xyz"]
        width, height, length = map(abs, sizes)
        _check_size(width, height, length)
        if (volume := volume + width * height * length) > 2 * LONGEST_SIDE**3:
            raise BadSchematic(f"The schematic's regions do not fit in {LONGEST_SIDE} blocks a side.")
        x, y, z = (int(region["Position"][axis]) + min(0, size + 1) for axis, size in zip("xyz", sizes, strict=True))
        palette = list(map(_state, region["BlockStatePalette"]))
        bits, packed = max(2, (len(palette) - 1).bit_length()), region["BlockStates"].astype("<i8").tobytes()
        if 8 * len(packed) < bits * width * height * length:
            raise ValueError("the blocks do not fill the region")
        for index in range(width * height * length):
            byte, shift = divmod(index * bits, 8)
            number = int.from_bytes(packed[byte : byte + 5], "little") >> shift & ((1 << bits) - 1)
            yield (x + index % width, y + index // (width * length), z + index // width % length), palette[number]
