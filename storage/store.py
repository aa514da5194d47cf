"""Named objects in a folder or a bucket. Each is written once, front to back, and never renamed.

Every call runs on a thread of its own and is given up at a deadline, since a call to a mount can hang for ever.
"""

import contextlib
import errno
import math
import os
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

import psutil

from common.units import MB
from storage.errors import Exposed, Missing, NoAnswer, StoreError, StoreFull, Taken
from storage.folder import Entry, Folder

DEADLINE_SECONDS = 20.0
MOUNT_LAG_SECONDS = 60.0  # a bucket mount uploads up to 30 s late, and lists up to 30 s late
_CLOSING_DEADLINE_SECONDS = 8.0
_SLOWEST_BYTES_A_SECOND = 256 << 10
_MAX_HUNG_CALLS = 64
_REMEMBER_SECONDS = 120
BLOCK_BYTES = 8 * MB
_BUCKETS = {"s3": "storage.s3:S3Bucket", "hf": "storage.hub:HubBucket"}  # each takes long to import
_PROBE = "craftdeck/probe"
_FOLDER_FIXES = {
    errno.EACCES: "Let the panel's user write there, or change BACKUP_DIR.",
    errno.EROFS: "Mount it for writing, or change BACKUP_DIR.",
}

_T = TypeVar("_T")


class Store:
    """`location` is a path, `s3://bucket/path` or `hf://buckets/owner/name/path`."""

    def __init__(self, location: str | Path, *, create_parents: bool = False) -> None:
        self.location = str(location).rstrip("/") or "/"
        self.protocol, _, self._root = self.location.rpartition("://")
        self.deadline = DEADLINE_SECONDS
        self.clock: Callable[[], float] = time.monotonic
        self._backend: Any = None if self.protocol else Folder(Path(self._root), create_parents=create_parents)
        self._opening = threading.Lock()
        self._hung: set[Future[Any]] = set()
        self._closing = self._given_up = False
        self._changes: dict[str, tuple[float, Entry | None]] = {}  # ours, until a listing shows them

    @property
    def has_conditional_writes(self) -> bool:
        return self.protocol == "s3" or not (self.protocol or self.lag())

    def lag(self) -> float:
        """For how many seconds others may not see what we wrote."""
        return MOUNT_LAG_SECONDS if self._mount_type().startswith(("fuse", "nfs")) else 0

    def outlives_the_container(self) -> bool:
        return bool(self.protocol) or self._mount_type() not in ("", "tmpfs", "overlay")

    def list(self, folder: str = "") -> dict[str, Entry]:
        """The objects directly in `folder`. What we have written or deleted counts, however late the store lists."""
        began = self.clock()
        found: dict[str, Entry] = self._call("list", lambda: self._fs().ls(self._path(folder)))
        for path, (when, entry) in self._changes.copy().items():
            parent, _, name = path.rpartition("/")
            if began - when > _REMEMBER_SECONDS or (parent == folder and (name in found) == bool(entry)):
                if when < began:  # else this listing may be older than the change
                    self._changes.pop(path, None)
            elif parent == folder and entry:
                found[name] = entry
            elif parent == folder:
                del found[name]
        return found

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        size = end - (start or 0) if end else 0
        verb = f"read {name} of"
        data: bytes = self._call(verb, lambda: self._fs().cat_file(self._path(name), start=start, end=end), size)
        return data

    def blocks(self, name: str, size: int) -> Iterator[bytes]:
        """For an object too large for memory."""
        return (self.read(name, at, min(at + BLOCK_BYTES, size)) for at in range(0, size, BLOCK_BYTES))

    def write(self, name: str, data: bytes, *, exclusive: bool = False) -> None:
        """`exclusive` raises Taken if the object exists. Only a store with conditional writes is sure to notice."""
        mode = "create" if exclusive else "overwrite"
        self._call("write to", lambda: self._fs().pipe_file(self._path(name), data, mode), len(data))
        self._changes[name] = (self.clock(), Entry(len(data)))

    @contextlib.contextmanager
    def writer(self, name: str) -> Iterator[Callable[[bytes], int]]:
        """Gives a function that adds a block to an object too large for memory. If the body fails, nothing is left."""
        file, size = self._call("write to", lambda: self._fs().open(self._path(name))), 0

        def write(block: bytes) -> int:
            nonlocal size
            self._call("write to", lambda: file.write(block), max(len(block), BLOCK_BYTES))  # it may complete a part
            size += len(block)
            return len(block)

        try:
            yield write
            self._call("write to", file.finish, min(size, 128 * MB))  # the Hub sends up to that much now
        except BaseException:
            with contextlib.suppress(StoreError):
                self._call("write to", file.abort)
            with contextlib.suppress(StoreError):
                self.delete(name)
            raise
        self._changes[name] = (self.clock(), Entry(size))

    def delete(self, *names: str) -> None:
        if paths := list(map(self._path, names)):
            self._call("delete from", lambda: self._fs().rm_files(paths), len(paths) << 16)
        self._changes.update(dict.fromkeys(names, (self.clock(), None)))

    def require_private(self) -> None:
        """Raises Exposed for a bucket that anyone can read. Of a mounted one, nobody can tell us."""
        if self.protocol:
            self.write(_PROBE, b"Only its owner should be able to read this.\n")
            if self._call("check", lambda: self._fs().is_public(self._path(_PROBE))):
                raise Exposed(
                    f"Anyone can read {self.location}, so nothing is stored there: it would give away the world, the "
                    "accounts and the logs. Make the bucket private, and storing goes on by itself."
                )

    def sweep(self) -> None:
        """Remove what a bucket would bill though no listing shows it. Only the holder of the lease may."""
        if self.protocol:
            self._call("tidy", lambda: self._fs().sweep(self._root), 64 * MB)

    def free_bytes(self) -> float:
        """Infinite for a store that states no size."""
        if self.protocol:
            return math.inf
        usage = self._call("measure", lambda: os.statvfs(self._root))
        return usage.f_bavail * usage.f_frsize if usage.f_blocks else math.inf

    def hurry(self) -> None:
        """The panel is stopping: deadlines become short, and after one is missed no call is tried."""
        self._closing = True

    def _mount_type(self) -> str:
        """Asks the mount table, since the folder itself may not answer. Empty on the root file system."""
        if self.protocol:
            return ""
        mounts = {part.mountpoint: part.fstype for part in psutil.disk_partitions(all=True) if part.mountpoint != "/"}
        root = Path(self._root)
        return next((mounts[str(path)] for path in (root, *root.parents) if str(path) in mounts), "")

    def _fs(self) -> Any:
        with self._opening:
            self._backend = self._backend or pkgutil.resolve_name(_BUCKETS[self.protocol])()
        return self._backend

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}".rstrip("/")

    def _call(self, verb: str, work: Callable[[], _T], size: int = 0) -> _T:
        try:
            return self._in_time(work, size / _SLOWEST_BYTES_A_SECOND)
        except Exception as error:  # a library beneath may raise anything
            raise self._explain(verb, error) from error

    def _in_time(self, work: Callable[[], _T], extra_seconds: float) -> _T:
        self._hung = {call for call in self._hung.copy() if not call.done()}
        if self._given_up or len(self._hung) >= _MAX_HUNG_CALLS:
            raise TimeoutError("it does not answer")
        call: Future[_T] = Future()

        def run() -> None:
            try:
                call.set_result(work())
            except Exception as error:
                call.set_exception(error)

        threading.Thread(target=run, name="store call", daemon=True).start()
        began = time.monotonic()
        while not wait([call], 0.1).done:
            allowed = self.deadline + extra_seconds
            if self._closing:
                allowed = min(allowed, _CLOSING_DEADLINE_SECONDS / (4 if self._hung else 1) + extra_seconds / 8)
            if time.monotonic() - began > allowed:
                self._hung.add(call)
                self._given_up = self._closing
                raise TimeoutError("it does not answer")
        return call.result()

    def _explain(self, verb: str, error: Exception) -> StoreError:
        failed = f"Cannot {verb} the backups in {self.location}"
        if isinstance(error, StoreError):
            return type(error)(f"{failed}. {error}")
        number, cause = getattr(error, "errno", None), getattr(error, "strerror", None) or str(error)[:300]
        if number in (errno.ENOSPC, errno.EDQUOT) and not self.protocol:
            return StoreFull(f"The disk is full at {self.location}. Delete old backups, or give BACKUP_DIR more room.")
        kind = StoreError
        if isinstance(error, TimeoutError):
            kind = NoAnswer
        elif isinstance(error, FileNotFoundError) and verb.startswith("read"):
            kind = Missing
        elif isinstance(error, FileExistsError) and verb == "write to":
            kind = Taken
        fix = "" if self.protocol else _FOLDER_FIXES.get(number or 0, "Check BACKUP_DIR, and that it is mounted.")
        return kind(f"{failed}: {cause.rstrip('.') or type(error).__name__}. {fix}".rstrip())
