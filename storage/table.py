"""The form of the table that says what outlives a wiped disk."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from common.files import files_under


class Lasting(StrEnum):
    WORLD = "world"  # in checkpoints
    STATE = "state"  # stored as it changes
    SCRATCH = "scratch"  # never stored


@dataclass(frozen=True)
class Row:
    """`pattern` names files, or folders with all that they hold, and may have `*`. The later fields are for state."""

    pattern: str
    lasting: Lasting
    read: Callable[[Path], bytes] | None = None  # gives what to store, or raises ValueError if the file is damaged
    pace: float = 0  # for a file that changes all the time: the mean seconds between the writes that it causes
    names_files: bool = False  # it must not be stored before the large files that it refers to
    back_as: str = ""  # for a log, whose stored end comes back beside it, under this suffix

    @property
    def regex(self) -> str:
        return re.escape(self.pattern).replace(r"\*", "[^/]*") + r"(?:/|\Z)"


class Table:
    """A key is a path relative to the data folder. The first row that covers it counts."""

    def __init__(self, *rows: Row) -> None:
        self.rows = rows
        # One match for all rows, since each checkpoint asks about each of a server's files.
        self._covering = re.compile("|".join(f"({row.regex})" for row in rows))

    def state_row(self, key: str) -> Row | None:
        row = self.row_of(key)
        return row if row and row.lasting is Lasting.STATE else None

    def state_in(self, folder: Path, prefix: str = "") -> Iterator[str]:
        """The keys of the state in `folder`, which stands for the key `prefix`."""
        depth = len(Path(prefix).parts)
        for row in self.rows:
            inside = row.pattern.split("/")[depth:]
            if row.lasting is Lasting.STATE and inside and re.match(row.regex, str(Path(prefix, *inside))):
                for found in folder.glob("/".join(inside)):
                    for path in files_under(found) if found.is_dir() else [found]:
                        key = str(prefix / path.relative_to(folder))
                        if self.row_of(key) is row and path.is_file():
                            yield key

    def row_of(self, key: str) -> Row | None:
        if {"", ".", ".."} & set(key.split("/")):
            return None
        name, match = key.rpartition("/")[2], self._covering.match(key)
        row = self.rows[match.lastindex - 1] if match and match.lastindex else None
        # What `common.files` is still writing, or has set aside.
        is_leftover = (name.startswith(".") and name.endswith(".tmp", 1)) or name.endswith(".damaged")
        return _LEFTOVER if is_leftover and (not row or row.lasting is Lasting.STATE) else row


_LEFTOVER = Row("*", Lasting.SCRATCH)
