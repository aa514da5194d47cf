"""Pieces of GBNF: literals, repetitions, ranges of numbers, and regular expressions within a JSON string."""

import json
import re._constants as sre  # type: ignore[import-not-found]
import re._parser as sre_parser  # type: ignore[import-not-found]
from collections.abc import Iterator
from typing import Any

MAX_REPEATS = 1000  # llama.cpp unrolls a repetition; a larger upper bound is not enforced

_NEEDS_ESCAPE = r'"\\\x00-\x1F'
_CATEGORIES = {sre.CATEGORY_DIGIT: "0-9", sre.CATEGORY_WORD: "a-zA-Z0-9_", sre.CATEGORY_SPACE: " "}
_OPPOSITES = {
    sre.CATEGORY_NOT_DIGIT: sre.CATEGORY_DIGIT,
    sre.CATEGORY_NOT_WORD: sre.CATEGORY_WORD,
    sre.CATEGORY_NOT_SPACE: sre.CATEGORY_SPACE,
}
_PLAIN_SPANS = ((0x20, 0x21), (0x23, 0x5B), (0x5D, 0x10FFFF))  # what a JSON string holds without an escape


def literal(text: str) -> str:
    return '"' + "".join(f"\\x{ord(each):02X}" if each in '"\\' or each < " " else each for each in text) + '"'


def repeat(low: int, high: int | None) -> str:
    if low > MAX_REPEATS or (high is not None and high < low):
        raise ValueError(f"a minimum length must be at most {MAX_REPEATS}, and no more than the maximum")
    return f"{{{max(low, 0)},{'' if high is None or high > MAX_REPEATS else high}}}"


def numbers(low: int, high: int, places: int) -> Iterator[str]:
    """Options for the numbers from low to high, which count in units of the last of `places` decimal places."""
    for sign, least, most in (('"-" ', max(1, -high), -low), ("", max(0, low), high)):
        for digits in _naturals(least, most):
            if places:
                digits = ["[0]"] * (places + 1 - len(digits)) + digits
                digits.insert(-places, '"."')
            yield sign + " ".join(digits)


def _naturals(low: int, high: int) -> Iterator[list[str]]:
    """Each option is some fixed digits, a range of one digit, and then any digits."""
    while low <= high:
        free = 0
        while low and low % 10 ** (free + 1) == 0 and low + 10 ** (free + 1) - 1 <= high:
            free += 1
        head, first = divmod(low // 10**free, 10)
        last = min(9, first + (high - low + 1) // 10**free - 1)
        yield [*(f"[{digit}]" for digit in str(head or "")), f"[{first}-{last}]", *["[0-9]"] * free]
        low += (last - first + 1) * 10**free


def matching(pattern: str) -> str:
    """A JSON string that the pattern matches from end to end."""
    try:
        return f'"\\"" {_sequence(sre_parser.parse(pattern))} "\\""'
    except sre.error as error:
        raise ValueError(f"its pattern is not a regular expression ({error})") from None


def _sequence(items: Any) -> str:
    return "(" + " ".join(_item(kind, value) for kind, value in items) + ")"


def _item(kind: object, value: Any) -> str:
    match kind:
        case sre.AT:
            return ""
        case sre.LITERAL:
            return literal(json.dumps(chr(value), ensure_ascii=False)[1:-1])
        case sre.ANY:
            return f"[^{_NEEDS_ESCAPE}]"
        case sre.NOT_LITERAL:
            return _character_class([(sre.NEGATE, None), (sre.LITERAL, value)])
        case sre.IN:
            return _character_class(value)
        case sre.BRANCH:
            return "(" + " | ".join(map(_sequence, value[1])) + ")"
        case sre.SUBPATTERN:
            return _sequence(value[-1])
        case sre.MAX_REPEAT | sre.MIN_REPEAT:
            return _sequence(value[2]) + repeat(value[0], value[1])
    raise ValueError("a pattern cannot look ahead, look behind or refer back")


def _character_class(members: list[tuple[object, Any]]) -> str:
    if members[0][0] is sre.CATEGORY and members[0][1] in _OPPOSITES:
        members = [(sre.NEGATE, None), (sre.CATEGORY, _OPPOSITES[members[0][1]])]
    text = ""
    for kind, value in members:
        if kind is sre.NEGATE:
            text += "^" + _NEEDS_ESCAPE
        elif kind is sre.CATEGORY:
            text += _CATEGORIES.get(value, "")
        else:
            first, last = value if kind is sre.RANGE else (value, value)
            spans = ((max(first, start), min(last, end)) for start, end in _PLAIN_SPANS)
            text += "".join(f"\\U{start:08X}-\\U{end:08X}" for start, end in spans if start <= end)
    if not text:
        raise ValueError("a class in its pattern holds only characters that JSON must escape")
    return f"[{text}]"
