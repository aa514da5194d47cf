"""Reads text that arrives in pieces, in time that is linear in its length.

The methods are generators. They read as if all the text were there, and yield None to wait for more of it.
"""

import re
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
Waiting = Generator[None, None, T]

_WINDOW = 256  # only this much text is searched or copied at a time
_JSON_STEP = re.compile(r"[^\s\d.,:+\-Etruefalsn]")  # a quote, a bracket, or something that JSON has only in strings
_STRING_STEP = re.compile(r'["\\]')


def certain_length(text: str, markers: Iterable[str]) -> int:
    """How much of the text cannot be the beginning of a marker."""
    starts = (
        start
        for marker in markers
        for start in range(max(0, len(text) - len(marker) + 1), len(text))
        if marker.startswith(text[start:])
    )
    return min(starts, default=len(text))


def _windows(text: str) -> list[str]:
    return [text[start : start + _WINDOW] for start in range(0, len(text), _WINDOW)]


class Reader:
    def __init__(self) -> None:
        self.ended = False  # nothing more will be added
        self._window = ""
        self._pending: deque[str] = deque()
        self._taken: list[str] = []

    def add(self, text: str) -> None:
        self._pending.extend(_windows(text))

    def mark(self, just_taken: str = "") -> None:
        """Remember this place, or the one before `just_taken`."""
        self._taken = [just_taken]

    def since_mark(self) -> str:
        return "".join(self._taken)

    def rewind(self) -> None:
        """Go back to the last `mark`."""
        self._pending.extendleft(reversed(_windows(self.since_mark() + self._window)))
        self._window, self._taken = "", []

    def take(self, count: int) -> str:
        """Only for text that a method has looked at."""
        text, self._window = self._window[:count], self._window[count:]
        self._taken.append(text)
        return text

    def at_end(self) -> Waiting[bool]:
        return not (self._window or (yield from self._more()))

    def at(self, word: str) -> Waiting[bool]:
        while len(self._window) < len(word) and word.startswith(self._window) and (yield from self._more()):
            pass
        return self._window.startswith(word)

    def skip(self, word: str) -> Waiting[bool]:
        if found := (yield from self.at(word)):
            self.take(len(word))
        return found

    def expect(self, word: str) -> Waiting[None]:
        if not (yield from self.skip(word)):
            raise ValueError(f"{word} is missing")

    def skip_space(self) -> Waiting[None]:
        while not (yield from self.at_end()) and self._window[0].isspace():
            self.take(len(self._window) - len(self._window.lstrip()))

    def some(self, markers: Sequence[str]) -> Waiting[str]:
        """The next text that comes before any marker. It is empty only at a marker or at the end."""
        while True:
            found = [index for marker in markers if (index := self._window.find(marker)) >= 0]
            if 0 in found:
                return ""
            if length := min([*found, certain_length(self._window, markers)]):
                return self.take(length)
            if not (yield from self._more()):
                return self.take(len(self._window))

    def until(self, *markers: str) -> Waiting[str]:
        """All the text up to a marker or the end."""
        pieces = []
        while piece := (yield from self.some(markers)):
            pieces.append(piece)
        return "".join(pieces)

    def json(self) -> Waiting[str]:
        """The text of an object or array. Raises ValueError at the first sign that there is none."""
        start, depth, in_string = len(self._taken), 0, False
        while not (yield from self.at_end()):
            if not depth and self._window[0] not in "{[":
                break
            if not (step := (_STRING_STEP if in_string else _JSON_STEP).search(self._window)):
                self.take(len(self._window))
                continue
            sign = self.take(step.end())[-1]
            if sign == '"':
                in_string = not in_string
            elif in_string:
                yield from self.at_end()
                self.take(1)  # the escaped character
            elif sign not in "{[]}":
                break
            elif not (depth := depth + (1 if sign in "{[" else -1)):
                return "".join(self._taken[start:])
        raise ValueError("this is not JSON")

    def _more(self) -> Waiting[bool]:
        while not self._pending:
            if self.ended:
                return False
            yield None
        self._window += self._pending.popleft()
        return True
