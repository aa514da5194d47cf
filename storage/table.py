"""The form of the table that says what outlives a wiped disk."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path


class Lasting(StrEnum):
    WORLD = "world"  # in checkpoints
    STATE = "state"  # stored as it changes
    SCRATCH = "scratch"  # never stored


@dataclass(frozen=True)
class Row:
    """`pattern` names files, or folders with all that they hold. The fields after `lasting` are for state."""

    pattern: str
    lasting: Lasting
    read: Callable[[Path], bytes] | None = None  # gives what to store, or raises ValueError if the file is damaged
    pace: float = 0  # for a file that changes all the time: the mean seconds between the writes that it causes
    names_files: bool = False  # it must not be stored before the large files that it refers to
    back_as: str = ""  # for a log, whose stored end comes back beside it, under this suffix

    def covers(self, key: str) -> bool:
        parts, patterns = key.split("/"), self.pattern.split("/")
        return len(parts) >= len(patterns) and all(map(fnmatchcase, parts, patterns))


class Table:
    """A key is a path relative to the data folder. The first row that covers it counts."""

    def __init__(self, *rows: Row) -> None:
        self.rows = rows
        self.row_of = functools.lru_cache(4096)(self._row_of)

    def state_row(self, key: str) -> Row | None:
        row = self.row_of(key)
        return row if row and row.lasting is Lasting.STATE else None

    def state_in(self, folder: Path, prefix: str = "") -> Iterator[str]:
        """The keys of the state in `folder`, which stands for the key `prefix`."""
        depth = len(Path(prefix).parts)
        for row in self.rows:
            inside = row.pattern.split("/")[depth:]
            if row.lasting is Lasting.STATE and inside and row.covers(str(Path(prefix, *inside))):
                for found in folder.glob("/".join(inside)):
                    for path in found.rglob("*") if found.is_dir() else [found]:
                        key = str(prefix / path.relative_to(folder))
                        if self.row_of(key) is row and path.is_file():
                            yield key

    def _row_of(self, key: str) -> Row | None:
        if {"", ".", ".."} & set(key.split("/")):
            return None
        name = key.rpartition("/")[2]
        row = next((row for row in self.rows if row.covers(key)), None)
        # What `common.files` is still writing, or has set aside.
        is_leftover = fnmatchcase(name, ".*.tmp") or name.endswith(".damaged")
        return _LEFTOVER if is_leftover and (not row or row.lasting is Lasting.STATE) else row


_LEFTOVER = Row("*", Lasting.SCRATCH)
