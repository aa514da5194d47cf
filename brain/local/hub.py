"""Finds a model's files, downloading them into the hub's own cache if need be.

huggingface_hub starts again from nothing after a restart, so the bytes are fetched here, with ranges. It then finds
the finished file in its cache and does the bookkeeping.
"""

import re
import shutil
from pathlib import Path

import huggingface_hub as hf
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from brain.local.backend import Progress, Refused
from brain.local.settings import HubFile
from common.downloads import download
from common.errors import InstallFailed
from common.units import MB

TIMEOUT = 60
KEEP_FREE_BYTES = 512 * MB
_SPLIT = re.compile(r"(.*)-00001-of-(\d{5})\.gguf")


def parts(name: str) -> list[str]:
    """The files of a model, given its first."""
    if match := _SPLIT.fullmatch(name):
        return [f"{match[1]}-{number:05}-of-{match[2]}.gguf" for number in range(1, int(match[2]) + 1)]
    return [name]


def size_on_disk(path: Path) -> int:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise Refused(f"{path} is not a GGUF file, or is damaged. Replace it, or choose another model.")
        return sum(path.with_name(name).stat().st_size for name in parts(path.name))
    except OSError as error:
        raise Refused(f"Cannot read {error.filename} ({error.strerror}). Correct the model's path.") from None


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
        source = self._source
        try:
            for name, file in self._files.items():
                self._fetch_blob(name, file, lambda size, done=done: progress((done + size) / total))  # type: ignore[misc]
                done += file.size or 0
                paths.append(hf.hf_hub_download(source.repo, name, revision=source.revision, cache_dir=self._cache))
        except (Refused, InstallFailed):
            raise
        except Exception as error:
            raise self._failure(error) from None
        return Path(paths[0])

    def _url(self, name: str) -> str:
        return hf.hf_hub_url(self._source.repo, name, revision=self._source.revision)

    def _failure(self, error: Exception) -> InstallFailed:
        if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403):
            return InstallFailed(f"The hub refuses {self._source} ({status}). Check HF_TOKEN, or choose another model.")
        reason = re.sub(r"\?\S+", "", " ".join(str(error).split()))[:300]  # a download's address is signed
        return InstallFailed(f"Cannot download {self._source} ({reason or type(error).__name__}).")

    def _fetch_blob(self, name: str, file: hf.HfFileMetadata, received: Progress) -> None:
        blob = self._cache / f"models--{self._source.repo.replace('/', '--')}" / "blobs" / str(file.etag)
        if not (file.size and re.fullmatch("[0-9a-f]{64}", file.etag or "")) or blob.exists():
            return  # without its hash a download cannot be resumed safely, so the hub's own code fetches it
        blob.parent.mkdir(parents=True, exist_ok=True)
        missing = file.size - sum(part.stat().st_size for part in blob.parent.glob(f"{blob.name}.part"))
        if missing + KEEP_FREE_BYTES > (free := shutil.disk_usage(blob.parent).free):
            raise Refused(
                f"Its download needs {missing // MB} MB, and {self._cache} has {free // MB} MB free. "
                "Make room, or set HF_CACHE_DIR."
            )
        url, digest, headers = self._url(name), ("sha256", blob.name), build_hf_headers()
        download(
            url, blob, digest=digest, progress=lambda _: None, headers=headers, max_bytes=file.size, received=received
        )
