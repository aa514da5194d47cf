"""The shapes that the bot can build, as a material for each block. The door is in the north wall."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

Offset = tuple[int, int, int]
Blueprint = dict[Offset, str]  # in the game's notation; "air" must be kept clear


def _ring(width: int, depth: int, height: int, material: str) -> Blueprint:
    return {
        (x, y, z): material if x in (0, width - 1) or z in (0, depth - 1) else "air"
        for x, y, z in product(range(width), range(height), range(depth))
    }


def _doorway(width: int, door: str) -> Blueprint:
    x = width // 2
    return {(x, 0, -1): "air", (x, 1, -1): "air", (x, 0, 0): door, (x, 1, 0): "air"}


def hut(width: int, depth: int, height: int, material: str) -> Blueprint:
    roof = {(x, height - 1, z): material for x, z in product(range(width), range(depth))}
    return _ring(width, depth, height, material) | roof | _doorway(width, "door[facing=south]")


def wall(width: int, depth: int, height: int, material: str) -> Blueprint:
    return dict.fromkeys(product(range(width), range(height), range(depth)), material)


def tower(width: int, depth: int, height: int, material: str) -> Blueprint:
    return _ring(width, depth, height, material) | _doorway(width, "air")


def pen(width: int, depth: int, height: int, material: str) -> Blueprint:
    return (
        _ring(width, depth, height + 1, "air")
        | _ring(width, depth, height, material)
        | _doorway(width, "fence_gate[facing=south]")
    )


def portal(width: int, depth: int, height: int, material: str) -> Blueprint:
    """The corners need not be obsidian."""
    edges = {(x, y): (x in (0, width - 1)) + (y in (0, height - 1)) for x, y in product(range(width), range(height))}
    way_in = dict.fromkeys(product(range(1, width - 1), range(1, height - 1), (-1, depth)), "air")
    return way_in | {(x, y, 0): ("air", material, "cobblestone")[count] for (x, y), count in edges.items()}


@dataclass(frozen=True)
class Shape:
    draw: Callable[[int, int, int, str], Blueprint]
    material: str
    sizes: Mapping[str, Offset]  # width, depth and height
    smallest: Offset
    largest: Offset


SHAPES = {
    "hut": Shape(hut, "planks", {"small": (4, 4, 3), "usual": (5, 5, 4), "large": (7, 7, 4)}, (3, 3, 3), (15, 15, 6)),
    "wall": Shape(wall, "planks", {"small": (4, 1, 2), "usual": (7, 1, 3), "large": (15, 1, 3)}, (1, 1, 1), (48, 2, 5)),
    "tower": Shape(
        tower, "planks", {"small": (3, 3, 4), "usual": (3, 3, 6), "large": (3, 3, 10)}, (3, 3, 3), (7, 7, 16)
    ),
    "fence": Shape(wall, "fence", {"small": (4, 1, 1), "usual": (7, 1, 1), "large": (15, 1, 1)}, (1, 1, 1), (48, 1, 3)),
    "pen": Shape(pen, "fence", {"small": (4, 4, 1), "usual": (5, 5, 1), "large": (9, 9, 1)}, (3, 3, 1), (24, 24, 3)),
}
DRAWINGS = {name: shape.draw for name, shape in SHAPES.items()} | {"portal": portal}
