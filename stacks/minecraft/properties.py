"""Read and edit server.properties, leaving every other line byte for byte."""

import contextlib
import re
import stat
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import javaproperties

from common.errors import Invalid
from common.files import write_atomically

MAX_BYTES = 1 << 20
_BOM = "\ufeff"
_SECRET = re.compile(r"password|secret|token|text-filtering-config", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")

_editing = threading.Lock()


class PropertiesError(Invalid):
    """The file, or a change to it, is refused. The message names the cause and the fix."""


def is_secret(key: str) -> bool:
    return bool(_SECRET.search(key))


def read(path: Path) -> dict[str, str]:
    return parse(_load(path))


def update(path: Path, changes: Mapping[str, str | None]) -> None:
    """None removes a key. The file is replaced in one step, and only if something differs."""
    with _editing:
        before = _load(path)
        after = edit(before, changes)
        if after != before:
            mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
            write_atomically(path.resolve(), after, mode)


def parse(data: bytes) -> dict[str, str]:
    return {_readable(key): _readable(value) for key, value, _ in _entries(_decode(data)) if key is not None}


def edit(data: bytes, changes: Mapping[str, str | None]) -> bytes:
    text = _decode(data)
    newline = ending[0] if (ending := re.search(r"\r\n|\r|\n", text)) else "\n"
    missing = {key: value for key, value in changes.items() if value is not None}
    lines = []
    for key, value, source in _entries(text):
        if key is None or key not in changes or changes[key] == _readable(value):
            lines.append(source)
        elif (wanted := changes[key]) is not None:
            lines.append(javaproperties.join_key_value(key, wanted) + source[len(source.rstrip("\r\n")) :])
        missing.pop(key or "", None)
    edited = "".join(lines)
    if missing:
        edited = _terminated(edited, newline)
        edited += "".join(javaproperties.join_key_value(key, value) + newline for key, value in missing.items())
    if len(edited) > MAX_BYTES:
        raise PropertiesError(f"server.properties would pass its limit of {MAX_BYTES >> 20} MB.")
    return ((_BOM if data.startswith(_BOM.encode()) else "") + edited).encode(errors="surrogateescape")


def _load(path: Path) -> bytes:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise PropertiesError(f"{path} is larger than {MAX_BYTES >> 20} MB, so it is no server.properties.")
        return data
    return b""


def _decode(data: bytes) -> str:
    if b"\0" in data:
        raise PropertiesError(
            "server.properties is UTF-16 or damaged, and the server cannot read it. Save it as UTF-8."
        )
    return data.decode(errors="surrogateescape").removeprefix(_BOM)


def _readable(text: str) -> str:
    """Old servers and Windows editors write Latin-1, which the server falls back to as well."""
    text = _UNDECODED.sub(lambda byte: chr(ord(byte[0]) - 0xDC00), text)
    return text.encode(errors="replace").decode()  # an escape may name half of a surrogate pair


def _entries(text: str) -> Iterator[tuple[str | None, str, str]]:
    """Key, value and source text. Comments and blank lines have no key."""
    line = 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                yield element.key, element.value, element.source
            else:
                yield None, "", element.source
            line += len(re.findall(r"\r\n|\r|\n", element.source))
    except javaproperties.InvalidUEscapeError as error:
        raise PropertiesError(
            f"Line {line} of server.properties has the bad escape {error.escape}. Write a backslash as \\\\."
        ) from None


def _terminated(text: str, newline: str) -> str:
    """End the last entry, so that a line added after it does not continue it."""
    if text and not text.endswith(("\r", "\n")):
        text += newline
    last = text.removesuffix("\n").removesuffix("\r")
    continues = (len(last) - len(last.rstrip("\\"))) % 2
    return text + text[len(last) :] if continues else text
