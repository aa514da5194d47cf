"""Small files that must survive a crash whole."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


class NewerFormat(Exception):
    """A later release wrote this file. It is left untouched."""


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise


def files_under(folder: Path) -> Iterator[Path]:
    """For a folder in use: `rglob` fails if a folder in it is removed meanwhile."""

    def unless_gone(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError):
            raise error

    found = (Path(root, name) for root, _, names in os.walk(folder, onerror=unless_gone) for name in names)
    return filter(Path.is_file, found)


def hash_of(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def save_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": version, **content}, indent=1).encode() + b"\n")


def load_json(path: Path, version: int) -> dict[str, Any]:
    """The content given to `save_json`, or {} if there is none. A damaged file is set aside as `*.damaged`."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        newer = content["format"] > version
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        path.replace(path.with_name(path.name + ".damaged"))
        return {}
    if newer:
        raise NewerFormat(
            f"{path} has format {content['format']}, and this release reads up to {version}. Upgrade Craftdeck."
        )
    del content["format"]
    return content
