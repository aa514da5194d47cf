"""Reading sizes, as in `a small 5x5 pen` or `3 blocks high`."""

import re
from collections.abc import Mapping, Sequence

_ADJECTIVES = {"small": "small|little|tiny|short|low", "large": "large|big|huge|long", "tall": "tall|high"}
_DIMENSIONS = re.compile(r"(?:(?:of )?size )?(\d+) ?(?:x|\u00d7|by) ?(\d+)(?: ?(?:x|\u00d7|by) ?(\d+))?")
_MEASURE = re.compile(
    r"(\d+)[- ](?:blocks?[- ])?(wide|long|deep|high|tall)|"
    r"(?:(?:with|of) (?:a )?)?(width|length|depth|height)(?: of)? (\d+)"
)


def read(text: str, axes: Mapping[str, int], order: Sequence[int]) -> tuple[str, dict[int, int], str]:
    """`small`, `large`, `tall` or `usual`; the lengths given, by axis; and the words that it did not account for.

    `axes` gives the axis of each word such as `wide`, and `order` those of the numbers in `2x3x4`.
    """
    given: dict[int, int] = {}
    if (match := _DIMENSIONS.search(text)) and len(numbers := list(filter(None, match.groups()))) <= len(order):
        given = dict(zip(order, map(int, numbers), strict=False))
        text = text.replace(match[0], " ", 1)
    for match in _MEASURE.finditer(text):
        if (axis := axes.get(match[2] or match[3])) is not None and axis not in given:
            given[axis] = int(match[1] or match[4])
            text = text.replace(match[0], " ", 1)
    for adjective, words in _ADJECTIVES.items():
        if match := re.search(rf"(?<!\d )(?<!s )\b({words})\b", text):
            return adjective, given, " ".join(text.replace(match[0], " ", 1).split())
    return "usual", given, " ".join(text.split())
