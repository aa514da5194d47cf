"""A store in a folder, which may be a mount."""

import contextlib
import errno
import io
import os
import stat
from pathlib import Path
from typing import Any


class Folder:
    """Each kind of store has these methods. A root whose parent is missing is not there, rather than empty."""

    def __init__(self, root: Path, *, create_parents: bool) -> None:
        self._root, self._create_parents = root, create_parents

    def ls(self, path: str) -> list[dict[str, Any]]:
        try:
            entries = list(Path(path).iterdir())
        except FileNotFoundError:
            self._require_root()
            return []
        rows: list[dict[str, Any]] = []
        for entry in entries:
            row = {"name": str(entry), "size": 0}
            try:
                status = entry.stat()
            except OSError as error:
                if error.errno != errno.ENOENT or entry.is_symlink():
                    rows.append(row | {"problem": f"It cannot be read: {error.strerror}."})
                continue
            if not stat.S_ISDIR(status.st_mode):
                problem = None if stat.S_ISREG(status.st_mode) else "It is not an ordinary file."
                rows.append(row | {"size": status.st_size, "version": status.st_mtime_ns, "problem": problem})
        return rows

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
        return _File(path, mode)

    def rm_file(self, path: str) -> None:
        Path(path).unlink()

    def _require_root(self) -> None:
        self._root.mkdir(parents=self._create_parents, exist_ok=True)


class _File(io.BufferedWriter):
    def __init__(self, path: str, mode: str) -> None:
        super().__init__(io.FileIO(path, mode))

    def finish(self) -> None:
        self.flush()
        with contextlib.suppress(OSError):  # not every mount can
            os.fsync(self.fileno())
        self.close()

    def abort(self) -> None:
        self.close()
