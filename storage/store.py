"""Named objects in a folder or a bucket, through fsspec. Each is written once, front to back, and never renamed.

Every call runs on a thread of its own and is given up at a deadline, since a call to a mount can hang for ever.
"""

import builtins
import contextlib
import errno
import io
import math
import os
import pkgutil
import stat
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import fsspec
import psutil
from fsspec.implementations.local import LocalFileSystem

from common.units import MB
from storage.errors import Missing, NoAnswer, StoreError, StoreFull, Taken

DEADLINE_SECONDS = 20.0
MOUNT_LAG_SECONDS = 60.0  # a bucket mount uploads up to 30 s late, and lists up to 30 s late
_CLOSING_DEADLINE_SECONDS = 8.0
_SLOWEST_BYTES_A_SECOND = 256 << 10
_MAX_HUNG_CALLS = 64
_REMEMBER_SECONDS = 120
_DELETED_AT_ONCE = 1000
_BLOCK = 8 * MB
_FILESYSTEMS = {"s3": "s3fs:S3FileSystem", "hf": "storage.hub:HubBucket"}  # each takes long to import
_WHEN_REQUIRED = {"request_checksum_calculation": "when_required", "response_checksum_validation": "when_required"}
_OPTIONS = {"s3": {"config_kwargs": _WHEN_REQUIRED, "default_block_size": _BLOCK}}  # as the Hub's S3 endpoint needs

_T = TypeVar("_T")


class Entry(NamedTuple):
    size: int
    version: object = None  # differs once somebody has replaced the object
    problem: str | None = None  # why it cannot be read


class Store:
    """`location` is a path, `s3://bucket/path` or `hf://buckets/owner/name/path`."""

    def __init__(self, location: str | Path, *, create_parents: bool = False, filesystem: Any = None) -> None:
        self.location = str(location).rstrip("/") or "/"
        self.protocol, _, self._root = self.location.rpartition("://")
        self.deadline = DEADLINE_SECONDS
        self.clock: Callable[[], float] = time.monotonic
        self._create_parents = create_parents
        self._given = self._filesystem = filesystem
        self._bucket_exists = filesystem is not None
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
        found = self._call("list", lambda: self._list(folder))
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

    def reader(self, name: str, size: int) -> io.RawIOBase:
        return _Reader(self, name, size)

    def write(self, name: str, data: bytes, *, exclusive: bool = False) -> None:
        """`exclusive` raises Taken if the object exists. Only a store with conditional writes is sure to notice."""
        mode = "create" if exclusive else "overwrite"
        self._call("write to", lambda: self._fs().pipe_file(self._prepare(name), data, mode=mode), len(data))
        self._changes[name] = (self.clock(), Entry(len(data)))

    @contextlib.contextmanager
    def writer(self, name: str) -> Iterator[BinaryIO]:
        """For an object too large for memory. If the body fails, nothing is left."""
        file = self._call("write to", lambda: self._fs().open(self._prepare(name), "wb"))
        raw = _Writer(lambda data: self._call("write to", lambda: file.write(data), len(data)))
        stream = io.BufferedWriter(raw, _BLOCK)
        try:
            yield stream
            stream.flush()
            self._call("write to", lambda: _close(file), raw.size)  # the Hub uploads all of it now
        except BaseException:
            raw.close()
            with contextlib.suppress(StoreError):
                self._call("write to", lambda: _abandon(file))
            with contextlib.suppress(StoreError):
                self.delete(name)
            raise
        self._changes[name] = (self.clock(), Entry(raw.size))

    def delete(self, *names: str) -> None:
        """A bucket takes many names in one request."""
        size = _DELETED_AT_ONCE if len(names) > 1 and not self._given and self.protocol else 1
        for batch in (names[start : start + size] for start in range(0, len(names), size)):
            with contextlib.suppress(Missing):
                self._call("delete from", partial(self._remove, [self._path(name) for name in batch]))
            self._changes |= dict.fromkeys(batch, (self.clock(), None))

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
        if self._filesystem is None:
            kind = pkgutil.resolve_name(_FILESYSTEMS[self.protocol]) if self.protocol else _Folder
            options = _OPTIONS.get(self.protocol, {})
            self._filesystem = kind(skip_instance_cache=True, use_listings_cache=False, **options)
        return self._filesystem

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}".rstrip("/")

    def _remove(self, paths: "builtins.list[str]") -> None:
        self._fs().rm_file(paths[0]) if len(paths) == 1 else self._fs().rm(paths)

    def _prepare(self, name: str) -> str:
        if not self.protocol:
            self._require_root()
            Path(self._path(name)).parent.mkdir(parents=True, exist_ok=True)
        return self._path(name)

    def _require_root(self) -> None:
        """A missing bucket, or a missing parent folder, is a store that is not there, and not an empty one."""
        if not self.protocol:
            Path(self._root).mkdir(parents=self._create_parents, exist_ok=True)
        elif not self._bucket_exists:
            bucket = "/".join(self._root.split("/")[: 3 if self.protocol == "hf" else 1])
            self._bucket_exists = self._fs().exists(bucket)
            if not self._bucket_exists:
                self._filesystem = self._given  # it would remember that there is none
                raise OSError(f"there is no bucket {bucket}, or no right to read it")

    def _list(self, folder: str) -> dict[str, Entry]:
        try:
            rows = self._fs().ls(self._path(folder), detail=True, refresh=True)
        except FileNotFoundError:
            self._require_root()
            return {}
        return {
            row["name"].rpartition("/")[2]: Entry(row["size"], row.get("ETag") or row.get("mtime"), row.get("problem"))
            for row in rows
            if row["type"] != "directory"
        }

    def _call(self, verb: str, work: Callable[[], _T], size: int = 0) -> _T:
        try:
            return work() if self.deadline == math.inf else self._in_time(work, size / _SLOWEST_BYTES_A_SECOND)
        except Exception as error:  # each fsspec backend has errors of its own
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
        number, cause = getattr(error, "errno", None), getattr(error, "strerror", None) or str(error)[:300]
        if number in (errno.ENOSPC, errno.EDQUOT):
            return StoreFull(f"The disk is full at {self.location}. Delete old backups, or give BACKUP_DIR more room.")
        fix = {"s3": "the AWS_ variables", "hf": "HF_TOKEN"}.get(self.protocol, "that it is mounted")
        kind = StoreError
        if isinstance(error, TimeoutError):
            kind = NoAnswer
        elif isinstance(error, FileNotFoundError) and verb.startswith(("read", "delete")):
            kind = Missing
        elif verb == "write to" and (isinstance(error, FileExistsError) or "pre-condition" in cause):
            kind = Taken
        cause = cause.rstrip(".") or type(error).__name__
        return kind(f"Cannot {verb} the backups in {self.location}: {cause}. Check BACKUP_DIR, and {fix}.")


class _Folder(LocalFileSystem):  # type: ignore[misc]
    """Lists the rest when one entry cannot be examined, and makes writes durable."""

    def ls(self, path: str, detail: bool = True, **_: object) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for entry in Path(path).iterdir():
            row = {"name": str(entry), "type": "file", "size": 0}
            try:
                status = entry.stat()
            except OSError as error:
                if error.errno != errno.ENOENT or entry.is_symlink():
                    rows.append(row | {"problem": f"It cannot be read: {error.strerror}."})
                continue
            if not stat.S_ISDIR(status.st_mode):
                problem = None if stat.S_ISREG(status.st_mode) else "It is not an ordinary file."
                rows.append(row | {"size": status.st_size, "mtime": status.st_mtime_ns, "problem": problem})
        return rows

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite") -> None:
        with Path(path).open("xb" if mode == "create" else "wb") as file:
            file.write(value)
            _close(file)


def _close(file: Any) -> None:
    if not isinstance(file, fsspec.spec.AbstractBufferedFile):
        file.flush()
        with contextlib.suppress(OSError):  # not every mount can
            os.fsync(file.fileno())
    file.close()


def _abandon(file: Any) -> None:
    if isinstance(file, fsspec.spec.AbstractBufferedFile):  # closing it would upload it
        file.discard()
        file.closed = True
    file.close()


class _Reader(io.RawIOBase):
    def __init__(self, store: Store, name: str, size: int) -> None:
        self._store, self._name, self._size, self._position = store, name, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        end = min(self._size, self._position + len(buffer))
        data = self._store.read(self._name, self._position, end) if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Writer(io.RawIOBase):
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write, self.size = write, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.size

    def write(self, data: Any, /) -> int:
        self._write(bytes(data))
        self.size += len(data)
        return len(data)
