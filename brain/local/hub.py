"""Finds a model's files, downloading them into the hub's own cache if need be.

huggingface_hub starts again from nothing after a restart, so the bytes are fetched here, with ranges. It then finds
the finished file in its cache and does the bookkeeping.
"""

import re
import shutil
from pathlib import Path

import huggingface_hub as hf
import requests
from filelock import FileLock
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from brain.local.backend import Progress, Refused
from brain.local.settings import HubFile
from common.files import hash_of
from common.units import MB

TIMEOUT = 60
KEEP_FREE_BYTES = 512 * MB
_SPLIT = re.compile(r"(.*)-00001-of-(\d{5})\.gguf")


class DownloadFailed(Exception):
    """Trying again may help."""


def parts(name: str) -> list[str]:
    """The files of a model, given its first."""
    if match := _SPLIT.fullmatch(name):
        return [f"{match[1]}-{number:05}-of-{match[2]}.gguf" for number in range(1, int(match[2]) + 1)]
    return [name]


class Download:
    """Every method blocks."""

    def __init__(self, source: HubFile, cache: Path | None) -> None:
        self._source = source
        self._cache = (cache or Path(constants.HF_HUB_CACHE)).expanduser()
        self._files: dict[str, hf.HfFileMetadata] = {}

    def cached(self) -> Path | None:
        """Needs no network, so a model that is here keeps working while the hub is down."""
        repo, revision = self._source.repo, self._source.revision
        found = [hf.try_to_load_from_cache(repo, name, self._cache, revision) for name in parts(self._source.file)]
        return Path(str(found[0])) if all(isinstance(path, str) for path in found) else None

    def size(self) -> int:
        try:
            self._files = {
                name: hf.get_hf_file_metadata(self._url(name), timeout=TIMEOUT) for name in parts(self._source.file)
            }
        except errors.GatedRepoError:
            raise Refused(f"{self._source.repo} is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.EntryNotFoundError):
            raise Refused(
                f"The hub has no {self._source}. Check the repository, file and revision; a private one needs HF_TOKEN."
            ) from None
        except Exception as error:  # which HTTP library raises here differs between the hub's releases
            raise self._failure(error) from None
        return sum(file.size or 0 for file in self._files.values())

    def fetch(self, progress: Progress) -> Path:
        """Call `size` first."""
        total, done, paths = sum(file.size or 0 for file in self._files.values()) or 1, 0, []
        try:
            for name, file in self._files.items():
                self._fetch_blob(name, file, lambda size, done=done: progress((done + size) / total))  # type: ignore[misc]
                done += file.size or 0
                source = self._source
                paths.append(hf.hf_hub_download(source.repo, name, revision=source.revision, cache_dir=self._cache))
        except Refused:
            raise
        except Exception as error:
            raise self._failure(error) from None
        return Path(paths[0])

    def _url(self, name: str) -> str:
        return hf.hf_hub_url(self._source.repo, name, revision=self._source.revision)

    def _failure(self, error: Exception) -> DownloadFailed:
        if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403):
            return DownloadFailed(
                f"The hub refuses {self._source} ({status}). Check HF_TOKEN, or choose another model."
            )
        reason = re.sub(r"\?\S+", "", " ".join(str(error).split()))[:300]  # a download's address is signed
        return DownloadFailed(f"Cannot download {self._source} ({reason or type(error).__name__}).")

    def _fetch_blob(self, name: str, file: hf.HfFileMetadata, received: Progress) -> None:
        if not (file.size and file.etag and file.etag.isalnum()):
            return  # a mirror that says too little to resume by
        blob = self._cache / f"models--{self._source.repo.replace('/', '--')}" / "blobs" / file.etag
        partial = blob.with_suffix(".partial")
        blob.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(blob.with_suffix(".lock")):
            if blob.exists():
                return
            partial.touch()
            missing, free = file.size - partial.stat().st_size, shutil.disk_usage(blob.parent).free
            if missing + KEEP_FREE_BYTES > free:
                raise Refused(
                    f"Its download needs {missing // MB} MB, and {self._cache} has {free // MB} MB free. "
                    "Make room, or set HF_CACHE_DIR."
                )
            if missing > 0:
                self._resume(self._url(name), partial, received)
            if partial.stat().st_size < file.size:
                raise OSError("the connection ended early")
            if partial.stat().st_size > file.size or (len(file.etag) == 64 and hash_of(partial) != file.etag):
                partial.unlink()
                raise OSError("what arrived does not match the published hash")
            partial.replace(blob)

    def _resume(self, url: str, partial: Path, received: Progress) -> None:
        headers = {**build_hf_headers(), "Range": f"bytes={partial.stat().st_size}-", "Accept-Encoding": "identity"}
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            response.raise_for_status()
            with partial.open("ab" if response.status_code == 206 else "wb") as output:
                for block in response.iter_content(MB // 4):
                    output.write(block)
                    received(output.tell())
