"""Schematics as they are kept: lists of blocks that any bot can build."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from common.files import load_json, save_json
from stacks.bots.player.blocks import Block
from stacks.bots.player.blueprints import Offset

FORMAT = 2  # format 1 had no states and no `left_out`


@dataclass(frozen=True)
class Schematic:
    blocks: dict[Offset, Block]  # from the lowest north-west corner
    left_out: dict[str, int]  # blocks that no player can place, such as water

    def summary(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.most_common())

        materials = Counter(item for block in self.blocks.values() for item in [block.item] * block.count)
        left_out = f" Left out: {listed(Counter(self.left_out))}." if self.left_out else ""
        return f"It takes {listed(materials)}.{left_out}"


def name_for(words: str) -> str:
    """The same for a file's name and for the ways in which people type it, in any script."""
    stem = re.sub(r"\.(schem|schematic|litematic|nbt)$", "", unicodedata.normalize("NFKC", words).lower())
    kept = (char if unicodedata.category(char).startswith(("L", "M", "N", "So")) else " " for char in stem)
    return "-".join("".join(kept).split())[:40].rstrip("-")


def load(folder: Path, name: str) -> Schematic:
    """It has no blocks if it has been deleted."""
    stored = load_json(folder / f"{name}.json", FORMAT)
    kinds = ((Block.parse(text), cells) for text, cells in stored.get("blocks", {}).items())
    return Schematic({(x, y, z): block for block, cells in kinds for x, y, z in cells}, stored.get("left_out", {}))


def save(folder: Path, name: str, schematic: Schematic) -> None:
    by_block: dict[str, list[Offset]] = defaultdict(list)
    for offset, block in schematic.blocks.items():
        by_block[str(block)].append(offset)
    save_json(folder / f"{name}.json", FORMAT, {"blocks": by_block, "left_out": schematic.left_out})
