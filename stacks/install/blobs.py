"""Files that are named by their SHA-512, and kept both on the disk and in the store, so that they outlive a wipe."""

import contextlib
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path

from common.downloads import Progress, download, matches
from common.files import hash_of
from stacks.context import Context
from storage.errors import BackupError
from supervisor.core import SELF

SHA512 = r"^[0-9a-f]{128}$"


class Blobs:
    def __init__(self, context: Context, purpose: str) -> None:
        self._context = context
        self._purpose = purpose

    def add(self, file: Path) -> str:
        sha512 = hash_of(file, "sha512")
        if not self._is_whole(sha512):
            self._path(sha512).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._path(sha512))
        return sha512

    def find(self, sha512: str, progress: Progress) -> Path | None:
        """From the disk, or else from the store."""
        if not self._is_whole(sha512):
            progress("Looking in the store")
            with contextlib.suppress(BackupError):  # its origin may still have it
                self._context.storage.get_blob(self._name(sha512), self._path(sha512))
        return self._path(sha512) if self._is_whole(sha512) else None

    def download(self, url: str, name: str, sha512: str | None, progress: Progress) -> str:
        """With no `sha512`, whatever arrives is accepted."""
        if sha512 and self._is_whole(sha512):
            return sha512
        target = self._path("").with_name("downloads") / name  # the messages of a download show this name
        target.unlink(missing_ok=True)
        try:
            return self.add(download(url, target, digest=("sha512", sha512) if sha512 else None, progress=progress))
        finally:
            target.unlink(missing_ok=True)

    def store(self, hashes: Iterable[str]) -> None:
        """A failure is only recorded, since each later start tries again."""
        try:
            for sha512 in hashes:
                if self._path(sha512).exists():
                    self._context.storage.put_blob(self._name(sha512), self._path(sha512))
        except (BackupError, OSError) as error:
            self._context.supervisor.record(SELF, f"A {self._purpose} has not reached the store yet. {error}")

    def store_soon(self, hashes: Iterable[str]) -> None:
        """For a start, which must not wait for the store."""
        threading.Thread(target=self.store, args=(list(hashes),), name="blobs", daemon=True).start()

    def delete_soon(self, hashes: Iterable[str]) -> None:
        def delete(names: list[str]) -> None:
            with contextlib.suppress(BackupError):  # a leftover costs only space
                for name in names if self._context.storage.tenure is not None else ():
                    self._context.storage.delete_blob(name)

        paths = list(map(self._path, hashes))
        for path in paths:
            path.unlink(missing_ok=True)
        threading.Thread(target=delete, args=([path.name for path in paths],), name="blobs", daemon=True).start()

    def _name(self, sha512: str) -> str:
        return f"{self._purpose}-{sha512[:64]}"

    def _path(self, sha512: str) -> Path:
        return self._context.data / "blobs" / self._name(sha512)

    def _is_whole(self, sha512: str) -> bool:
        return self._path(sha512).is_file() and matches(self._path(sha512), ("sha512", sha512))
