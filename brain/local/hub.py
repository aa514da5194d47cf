"""Finds a model's files, downloading them into the hub's own cache if need be.

huggingface_hub starts again from nothing after a restart, so the bytes are fetched here, with ranges. It then finds
the finished file in its cache and does the bookkeeping.
"""

import contextlib
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import huggingface_hub as hf
from huggingface_hub import constants, errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from brain.local.backend import Progress
from brain.local.settings import HubFile
from common.downloads import download
from common.errors import InstallFailed, Refused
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


def fetch(source: HubFile, cache: Path | None, check_size: Callable[[int], object], progress: Progress) -> Path:
    """Blocks. A model that is here needs no network. `check_size` may refuse another before any of it is fetched."""
    repo, revision, names = source.repo, source.revision, parts(source.file)
    cache = (cache or Path(constants.HF_HUB_CACHE)).expanduser()
    found = [hf.try_to_load_from_cache(repo, name, cache, revision) for name in names]
    if all(isinstance(path, str) for path in found):
        return Path(str(found[0]))
    progress(0)
    urls = [hf.hf_hub_url(repo, name, revision=revision) for name in names]
    with _explained(source):
        files = [hf.get_hf_file_metadata(url, timeout=TIMEOUT) for url in urls]
        total, done = sum(file.size or 0 for file in files) or 1, 0
        check_size(total)
        for url, file in zip(urls, files, strict=True):
            blob = cache / f"models--{repo.replace('/', '--')}" / "blobs" / str(file.etag)
            # Without its hash a download cannot be resumed safely, so the hub's own code fetches it.
            if file.size and re.fullmatch("[0-9a-f]{64}", file.etag or "") and not blob.exists():
                _fetch_blob(url, blob, file.size, lambda size, done=done: progress((done + size) / total))  # type: ignore[misc]
            done += file.size or 0
        paths = [hf.hf_hub_download(repo, name, revision=revision, cache_dir=cache) for name in names]
    return Path(paths[0])


@contextlib.contextmanager
def _explained(source: HubFile) -> Iterator[None]:
    try:
        yield
    except (Refused, InstallFailed):
        raise
    except errors.GatedRepoError:
        raise Refused(f"{source.repo} is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError):
        advice = "Check the repository, file and revision; a private one needs HF_TOKEN."
        raise Refused(f"The hub has no {source}. {advice}") from None
    except Exception as error:  # which HTTP library raises here differs between the hub's releases
        if (status := getattr(getattr(error, "response", None), "status_code", None)) in (401, 403):
            advice = "Check HF_TOKEN, or choose another model."
            raise InstallFailed(f"The hub refuses {source} ({status}). {advice}") from None
        reason = re.sub(r"\?\S+", "", " ".join(str(error).split()))[:300]  # a download's address is signed
        raise InstallFailed(f"Cannot download {source} ({reason or type(error).__name__}).") from None


def _fetch_blob(url: str, blob: Path, size: int, received: Progress) -> None:
    blob.parent.mkdir(parents=True, exist_ok=True)
    missing = size - sum(part.stat().st_size for part in blob.parent.glob(f"{blob.name}.part"))
    if missing + KEEP_FREE_BYTES > (free := shutil.disk_usage(blob.parent).free):
        raise Refused(
            f"Its download needs {missing // MB} MB, and {blob.parents[2]} has {free // MB} MB free. "
            "Make room, or set HF_CACHE_DIR."
        )
    digest, headers = ("sha256", blob.name), build_hf_headers()
    download(url, blob, digest=digest, progress=lambda _: None, headers=headers, max_bytes=size, received=received)
