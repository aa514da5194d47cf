"""What the objects in one folder of a store say, each read only once."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from storage import packs
from storage.errors import BackupError, Damaged, NoAnswer, StoreError
from storage.folder import Entry
from storage.store import Store

_T = TypeVar("_T")


class Listing(Generic[_T]):
    """`read` gives None for an object that is somebody else's. Its dicts are replaced, never changed."""

    def __init__(self, store: Store, folder: str, suffix: str, read: Callable[[str, Entry], _T | None]) -> None:
        self.found: dict[str, _T] = {}
        self.unreadable: dict[str, BackupError] = {}  # after a StoreError, the object may yet be whole
        self._store, self._folder, self._suffix, self._read = store, folder, suffix, read
        self._results: dict[str, tuple[Entry, _T | BackupError | None]] = {}
        self._hung: NoAnswer | None = None
        self._lock = threading.Lock()

    def scan(self, again: str | None = None) -> None:
        """`again` names an object that is read afresh. Raises StoreError."""
        with self._lock:
            listed = self._store.list(self._folder)
            results = {
                name: result
                for name, result in self._results.items()
                if listed.get(name) == result[0] and name != again and not isinstance(result[1], StoreError | Damaged)
            }
            new = [name for name in listed.keys() - results.keys() if name.endswith(self._suffix) and name[0] != "."]
            new.sort(key=lambda name: (isinstance(self.unreadable.get(name), NoAnswer), name))
            self._hung = None
            with ThreadPoolExecutor(packs.READERS, "listing") as pool:
                each = pool.map if len(new) > packs.READERS // 4 else map
                read = each(lambda name: self._try(name, listed[name]), new)
                self._publish(results | dict(zip(new, read, strict=True)))

    def put(self, name: str, value: _T) -> None:
        """Note what we have just written. The next scan reads it."""
        with self._lock:
            self._publish(self._results | {name: (Entry(-1), value)})

    def delete(self, name: str) -> None:
        self._store.delete(f"{self._folder}/{name}".lstrip("/"))
        with self._lock:
            self._publish({other: result for other, result in self._results.items() if other != name})

    def _try(self, name: str, entry: Entry) -> tuple[Entry, _T | BackupError | None]:
        if entry.problem or self._hung:  # after one has hung, each other would take as long to fail
            return entry, StoreError(entry.problem or str(self._hung))
        try:
            return entry, packs.patiently(lambda: self._read(name, entry))
        except BackupError as error:
            self._hung = error if isinstance(error, NoAnswer) else self._hung
            return entry, error.with_traceback(None)

    def _publish(self, results: dict[str, tuple[Entry, _T | BackupError | None]]) -> None:
        self._results = results
        self.found = {name: each for name, (_, each) in results.items() if each and not isinstance(each, BackupError)}
        self.unreadable = {name: each for name, (_, each) in results.items() if isinstance(each, BackupError)}
