"""Turns a child's bytes into lines that are safe to keep and to show."""

import re
import threading
from collections.abc import Callable

MASK = "********"
MIN_SECRET_CHARACTERS = 4  # masking anything shorter would garble every line
MAX_LINE_BYTES = 8192

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[@-Z\\^_])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


class Secrets:
    def __init__(self) -> None:
        self._longest_first: list[str] = []
        self._lock = threading.Lock()

    def add(self, secret: str) -> None:
        parts = {part.strip() for part in secret.splitlines() if len(part.strip()) >= MIN_SECRET_CHARACTERS}
        with self._lock:
            self._longest_first = sorted({*self._longest_first, *parts}, key=len, reverse=True)

    def all(self) -> tuple[str, ...]:
        return tuple(self._longest_first)

    def mask(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, MASK)
        return text

    def clean(self, text: str) -> str:
        """Masked, printable and on one line."""
        return printable(self.mask(text)).replace("\n", " ")

    def join_cut(self, head: str, gap: str, tail: str) -> str:
        """Join the ends of a cut line, dropping enough beside the cut that no piece of a secret is left."""
        margin = max(map(len, self._longest_first), default=0)
        return self.mask(head)[: -margin or None] + gap + self.mask(tail)[margin:]


def printable(text: str) -> str:
    """Without colour codes, or any control character but tab and newline."""
    if _CONTROLS.search(text):
        text = _CONTROLS.sub(" ", _ESCAPES.sub("", text.replace("\r\n", "\n")))
    return text


class LineSplitter:
    """Splits a stream into lines in bounded memory. Of a line that is too long it keeps both ends."""

    def __init__(self, join_cut: Callable[[str, str, str], str], limit: int = MAX_LINE_BYTES) -> None:
        self._join_cut = join_cut
        self._limit = limit
        self._partial = b""
        self._cut = 0  # bytes dropped from the middle of `_partial`

    def feed(self, data: bytes) -> list[str]:
        first, newline, rest = data.partition(b"\n")
        self._extend(first)
        if not newline:
            return []
        lines = [self._take()]
        whole, newline, last = rest.rpartition(b"\n")
        if newline:
            lines += self._split(whole)
        self._extend(last)
        return lines

    def flush(self) -> list[str]:
        return [self._take()] if self._partial else []

    def _split(self, block: bytes) -> list[str]:
        if len(block) <= self._limit or max(map(len, block.split(b"\n"))) <= self._limit:
            return _decode(block).split("\n")
        lines = []
        for line in block.split(b"\n"):
            self._extend(line)
            lines.append(self._take())
        return lines

    def _extend(self, data: bytes) -> None:
        self._partial += data
        if (excess := len(self._partial) - self._limit) > 0:
            half = self._limit // 2
            self._partial = self._partial[:half] + self._partial[half + excess :]
            self._cut += excess

    def _take(self) -> str:
        line, cut, half = self._partial, self._cut, self._limit // 2
        self._partial, self._cut = b"", 0
        if not cut:
            return _decode(line)
        return self._join_cut(_decode(line[:half]), f" [... {cut} bytes cut ...] ", _decode(line[half:]))


def _decode(data: bytes) -> str:
    return printable(data.removesuffix(b"\r").decode(errors="replace"))
