"""Read and edit server.properties, leaving every other line byte for byte."""

import contextlib
import re
import stat
import threading
from collections.abc import Mapping
from pathlib import Path

import javaproperties

from common.errors import Invalid
from common.files import write_atomically

MAX_BYTES = 1 << 20
_BOM = "\ufeff"
_SECRET = re.compile(r"password|secret|token|text-filtering-config", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")

_UNFINISHED = re.compile(r"(?<!\\)(?:\\\\)*\\\r?\n?\Z")  # a last entry that would swallow a line added after it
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
    return {_readable(key): _readable(value) for key, value in _parsed(data).items()}


def edit(data: bytes, changes: Mapping[str, str | None]) -> bytes:
    file = _parsed(data)
    for key, value in changes.items():
        if value is None:
            file.pop(key, None)
        elif key not in file or _readable(file[key]) != value:
            file[key] = value
    edited = (_BOM if data.startswith(_BOM.encode()) else "") + file.dumps()
    if data.count(b"\n") == data.count(b"\r\n") > 0:  # new lines end as the others do
        edited = re.sub(r"\r?\n", "\r\n", edited)
    if len(edited) > MAX_BYTES:
        raise PropertiesError(f"server.properties would pass its limit of {MAX_BYTES >> 20} MB.")
    return edited.encode(errors="surrogateescape")


def _load(path: Path) -> bytes:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise PropertiesError(f"{path} is larger than {MAX_BYTES >> 20} MB, so it is no server.properties.")
        return data
    return b""


def _parsed(data: bytes) -> javaproperties.PropertiesFile:
    if b"\0" in data:
        raise PropertiesError(
            "server.properties is UTF-16 or damaged, and the server cannot read it. Save it as UTF-8."
        )
    text = data.decode(errors="surrogateescape").removeprefix(_BOM)
    try:
        return javaproperties.PropertiesFile.loads(text + "\n\n" if _UNFINISHED.search(text) else text)
    except javaproperties.InvalidUEscapeError as error:
        line = text.count("\n", 0, text.rfind(error.escape)) + 1
        raise PropertiesError(
            f"Line {line} of server.properties has the bad escape {error.escape}. Write a backslash as \\\\."
        ) from None


def _readable(text: str) -> str:
    """Old servers and Windows editors write Latin-1, which the server falls back to as well."""
    text = _UNDECODED.sub(lambda byte: chr(ord(byte[0]) - 0xDC00), text)
    return text.encode(errors="replace").decode()  # an escape may name half of a surrogate pair
