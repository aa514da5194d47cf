"""A store in a folder, which may be a mount."""

import contextlib
import errno
import io
import os
import stat
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    size: int
    version: object = None  # differs once somebody has replaced the object
    problem: str | None = None  # why it cannot be read


class Folder:
    """Each kind of store has these methods. A root whose parent is missing is not there, rather than empty."""

    def __init__(self, root: Path, *, create_parents: bool) -> None:
        self._root, self._create_parents = root, create_parents

    def ls(self, path: str) -> dict[str, Entry]:
        try:
            files = list(Path(path).iterdir())
        except FileNotFoundError:
            self._require_root()
            return {}
        found = {}
        for file in files:
            try:
                status = file.stat()
            except OSError as error:
                if error.errno != errno.ENOENT or file.is_symlink():
                    found[file.name] = Entry(0, problem=f"It cannot be read: {error.strerror}.")
                continue
            if not stat.S_ISDIR(status.st_mode):
                problem = None if stat.S_ISREG(status.st_mode) else "It is not an ordinary file."
                found[file.name] = Entry(status.st_size, status.st_mtime_ns, problem)
        return found

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        with Path(path).open("rb") as file:
            position = file.seek(start or 0)
            return file.read(-1 if end is None else max(0, end - position))

    def pipe_file(self, path: str, data: bytes, mode: str) -> None:
        with contextlib.closing(self.open(path, "xb" if mode == "create" else "wb")) as file:
            file.write(data)
            file.finish()

    def open(self, path: str, mode: str = "wb") -> "_File":
        self._require_root()
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return _File(io.FileIO(path, mode))

    def rm_files(self, paths: list[str]) -> None:
        for path in paths:
            Path(path).unlink(missing_ok=True)

    def _require_root(self) -> None:
        self._root.mkdir(parents=self._create_parents, exist_ok=True)


class _File(io.BufferedWriter):
    def finish(self) -> None:
        self.flush()
        with contextlib.suppress(OSError):  # not every mount can
            os.fsync(self.fileno())
        self.close()

    def abort(self) -> None:
        self.close()
