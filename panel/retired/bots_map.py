"""A bot's surroundings from above, as a small PNG."""

import base64
import io
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import Image

from panel.watch import colours

Colour = colours.Colour
colour_of = colours.colour_of
_NOTABLE = re.compile(r"_ore|crafting_table|furnace|chest")
_LEGEND_SIZE = 10


class Map(NamedTuple):
    picture: str  # a data address, with one pixel a block
    west: int
    north: int
    side: int
    cut_at: int | None  # the height of the cut, when underground
    legend: list[str]


def _picture(view: Mapping[str, Any]) -> str:
    side, heights = 2 * view["radius"] + 1, view["heights"]
    palette = [colour_of(name) for name in view["palette"]]
    pixels = bytearray()
    x, _, z = view["centre"]
    for index, cell in enumerate(view["cells"]):
        if view["underground"]:
            # Tunnels and caves stand out from the rock, but sand must not turn white.
            light = 0.8 if heights[index] == 0 else min(1.6, 245 / max(palette[cell]))
        else:  # lit from the north, as the game's own maps are
            light = 1 + 0.09 * max(-2, min(2, heights[index] - heights[index - side if index >= side else index]))
        # A grain that is fixed to the world shows the size of a block, and motion over even ground.
        light += 0.012 * (hash((x + index % side, z + index // side)) % 7 - 3)
        pixels.extend(min(255, int(part * light)) for part in palette[cell])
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
