"""Files that are named by their SHA-512. They are state, so they outlive a wipe."""

import shutil
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

from common.downloads import Progress, download, matches
from common.files import hash_of
from stacks.context import Context

SHA512 = r"^[0-9a-f]{128}$"


class Blobs:
    def __init__(self, context: Context, purpose: str) -> None:
        self._context = context
        self._purpose = purpose

    def add(self, file: Path) -> str:
        sha512 = hash_of(file, "sha512")
        if not self._is_whole(sha512):
            self.path(sha512).parent.mkdir(parents=True, exist_ok=True)
            part = self.path(sha512).with_name(f".{uuid.uuid4().hex}.tmp")
            shutil.copyfile(file, part).replace(self.path(sha512))
        return sha512

    def find(self, sha512: str, progress: Progress) -> Path | None:
        """After a wipe, it may still be on its way from the store."""
        while not self.path(sha512).exists() and self._context.storage.is_arriving:
            progress("Waiting for it to come back from the store")
            time.sleep(0.05)
        return self.path(sha512) if self._is_whole(sha512) else None

    def download(self, url: str, name: str, sha512: str | None, progress: Progress) -> str:
        """With no `sha512`, whatever arrives is accepted."""
        if sha512 and self._is_whole(sha512):
            return sha512
        target = self.path("").with_name("downloads") / name  # the messages of a download show this name
        target.unlink(missing_ok=True)
        try:
            return self.add(download(url, target, digest=("sha512", sha512) if sha512 else None, progress=progress))
        finally:
            target.unlink(missing_ok=True)

    def delete(self, hashes: Iterable[str]) -> None:
        for sha512 in hashes:
            self.path(sha512).unlink(missing_ok=True)

    def path(self, sha512: str) -> Path:
        return self._context.data / "blobs" / f"{self._purpose}-{sha512[:64]}"

    def _is_whole(self, sha512: str) -> bool:
        return self.path(sha512).is_file() and matches(self.path(sha512), ("sha512", sha512))
