"""The colour of a block or an item, from the table that the browser draws with."""

import functools
import json
import re
from pathlib import Path

Colour = tuple[int, int, int]

_ROWS = json.loads((Path(__file__).parent / "static" / "blocks.json").read_text())


@functools.lru_cache(maxsize=4096)
def colour_of(name: str) -> Colour:
    red, green, blue = bytes.fromhex(next(colour for pattern, colour, _ in _ROWS if re.search(pattern, name)))
    return red, green, blue
