"""A bot's surroundings from above, as a small PNG."""

import base64
import io
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from PIL import Image

Colour = tuple[int, int, int]

# The first pattern found in a block's or an item's name gives its colour.
_COLOURS: dict[str, Colour] = {
    r"^$": (24, 26, 32),
    r"water|kelp|seagrass": (58, 110, 214),
    r"lava|fire|magma|torch": (240, 120, 20),
    r"crafting_table|chest": (232, 168, 56),
    r"furnace": (176, 72, 56),
    r"coal": (44, 44, 48),
    r"iron": (226, 186, 156),
    r"copper|granite|brick|terracotta": (178, 112, 86),
    r"gold|dandelion|yellow": (246, 214, 66),
    r"diamond": (88, 226, 220),
    r"redstone|poppy|red_|apple|berr": (206, 52, 48),
    r"lapis|cornflower|blue_": (48, 78, 190),
    r"pumpkin|orange": (224, 132, 32),
    r"melon|lime": (150, 196, 48),
    r"birch_leaves": (92, 138, 66),
    r"leaves|sapling|cactus|vine": (44, 104, 44),
    r"grass|fern|moss|cane|seeds": (108, 162, 74),
    r"sand": (220, 208, 160),
    r"snow|ice|diorite|calcite|white|daisy|bluet|glass": (228, 232, 236),
    r"dirt|podzol|mud|mushroom|farmland": (134, 98, 68),
    r"deepslate|bedrock|tuff|basalt|flint": (76, 76, 84),
    r"clay": (160, 166, 182),
    r"gravel": (150, 138, 130),
    r"andesite": (146, 152, 150),
    r"stone|lever": (130, 130, 132),
    r"log|wood|planks|oak|birch|spruce|stick|bowl|ladder": (164, 128, 76),
}
_OTHER: Colour = (168, 150, 176)
_NOTABLE = re.compile(r"_ore|crafting_table|furnace|chest")
_LEGEND_SIZE = 10


class Map(NamedTuple):
    picture: str  # a data address, with one pixel a block
    west: int
    north: int
    side: int
    cut_at: int | None  # the height of the cut, when underground
    legend: list[str]


@lru_cache(maxsize=4096)
def colour_of(name: str) -> Colour:
    return next((colour for pattern, colour in _COLOURS.items() if re.search(pattern, name)), _OTHER)


def _picture(view: Mapping[str, Any]) -> str:
    side, heights = 2 * view["radius"] + 1, view["heights"]
    colours = [colour_of(name) for name in view["palette"]]
    pixels = bytearray()
    x, _, z = view["centre"]
    for index, cell in enumerate(view["cells"]):
        if view["underground"]:
            # Tunnels and caves stand out from the rock, but sand must not turn white.
            light = 0.8 if heights[index] == 0 else min(1.6, 245 / max(colours[cell]))
        else:  # lit from the north, as the game's own maps are
            light = 1 + 0.09 * max(-2, min(2, heights[index] - heights[index - side if index >= side else index]))
        # A grain that is fixed to the world shows the size of a block, and motion over even ground.
        light += 0.012 * (hash((x + index % side, z + index // side)) % 7 - 3)
        pixels.extend(min(255, int(part * light)) for part in colours[cell])
    file = io.BytesIO()
    Image.frombytes("RGB", (side, side), bytes(pixels)).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def draw(view: Mapping[str, Any]) -> Map:
    (x, y, z), radius = view["centre"], view["radius"]
    shares = Counter(view["palette"][cell] for cell in view["cells"] if cell)
    legend = sorted(shares, key=lambda block: (not _NOTABLE.search(block), -shares[block]))[:_LEGEND_SIZE]
    return Map(
        _picture(view), x - radius, z - radius, 2 * radius + 1, y if view["underground"] else None, sorted(legend)
    )
