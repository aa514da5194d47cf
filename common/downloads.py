"""Fetch other people's releases: resumed, checked against their published hashes, and cached."""

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import filelock
import requests

from common.errors import InstallFailed
from common.files import hash_of
from common.units import GB, MB

CONTACT_VARIABLE = "CRAFTDECK_CONTACT"
TIMEOUT_SECONDS = 30
MAX_DOCUMENT_BYTES = 32 * MB
MAX_DOWNLOAD_BYTES = 2 * GB
PROGRESS_EVERY_SECONDS = 0.5
_CHUNK = 1 << 16

Digest = tuple[str, str]  # a hashlib algorithm, and the hash in hex
Progress = Callable[[str], None]


class NotPublished(InstallFailed):
    """The host answered, and has no such thing."""


@dataclass(frozen=True)
class Asset:
    name: str
    url: str
    digest: Digest | None  # GitHub has none for files uploaded before June 2025
    facts: Mapping[str, Any] = field(default_factory=dict)  # JSON that the cache keeps with it


def user_agent() -> str:
    """PaperMC and Modrinth ask for a way to reach whoever downloads. Like a proxy, that comes from the environment."""
    space = os.environ.get("SPACE_HOST", "").partition(",")[0]
    contact = os.environ.get(CONTACT_VARIABLE) or (space and f"https://{space}") or "Minecraft server control panel"
    return f"craftdeck/0.1 ({quote(contact[:200], safe=' :/@+?=#')})"


def fetch_text(url: str) -> str:
    body = bytearray()
    with _get(url) as response:
        _require_success(response)
        for chunk in response.iter_content(_CHUNK):
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                raise InstallFailed(f"{_shown(url)} sent more than {MAX_DOCUMENT_BYTES // MB} MB in place of a list.")
    return body.decode(errors="replace")


def fetch_json(url: str) -> Any:
    try:
        return json.loads(fetch_text(url))
    except (ValueError, RecursionError):
        raise InstallFailed(f"{_shown(url)} did not answer with JSON. A proxy may be in the way.") from None


def github_asset(api: str, repo: str, tag: str | None, name_pattern: str | re.Pattern[str]) -> Asset:
    """The first file of a release whose whole name matches. With no tag, or "latest", the newest release."""
    which = "latest" if tag in (None, "latest") else f"tags/{tag}"
    release = fetch_json(f"{api.rstrip('/')}/repos/{repo}/releases/{which}")
    for asset in release.get("assets", []):
        if re.fullmatch(name_pattern, asset["name"]):
            algorithm, _, value = (asset.get("digest") or "").partition(":")
            return Asset(asset["name"], asset["browser_download_url"], (algorithm, value) if value else None)
    pattern = name_pattern if isinstance(name_pattern, str) else name_pattern.pattern
    raise NotPublished(f"Release {tag or 'latest'} of {repo} has no file that matches {pattern}.")


def download(
    url: str,
    target: Path,
    *,
    digest: Digest | None,
    progress: Progress,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = MAX_DOWNLOAD_BYTES,
    received: Callable[[int], None] | None = None,
) -> Path:
    """Return `target`, which exists only once it is whole. An exception from `progress` pauses the download.

    `received` hears how many bytes are here so far. With no `digest`, nothing shows that a file or its first half is
    the right one, so all of it is fetched again.
    """
    partial = target.with_name(target.name + ".part")

    def transfer() -> None:
        progress(f"Downloading {target.name}")
        reported = float("-inf")
        for done, total in _transfer(url, partial, headers or {}):
            if max(done, total) > max_bytes:
                partial.unlink()
                raise InstallFailed(f"{target.name} is larger than the limit of {max_bytes / MB:,.0f} MB.")
            if time.monotonic() - reported >= PROGRESS_EVERY_SECONDS:
                reported = time.monotonic()
                of_total = f" of {total / MB:.1f}" if total else ""
                progress(f"Downloading {target.name}: {done / MB:.1f}{of_total} MB")
                if received:
                    received(done)

    with locked(target, progress):
        if digest is None:
            partial.unlink(missing_ok=True)
        elif target.exists() and matches(target, digest):
            return target
        for _ in range(1 + partial.exists()):  # what was resumed may have been the start of another file
            transfer()
            if matches(partial, digest):
                return partial.replace(target)
            partial.unlink()
    raise InstallFailed(f"{target.name} does not match its published hash, so it was thrown away.")


def matches(path: Path, digest: Digest | None) -> bool:
    return digest is None or hash_of(path, digest[0]) == digest[1].lower()


@contextlib.contextmanager
def locked(target: Path, progress: Progress) -> Iterator[None]:
    """Keep other threads and panels away from one entry of the cache."""
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(target.with_name(target.name + ".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=PROGRESS_EVERY_SECONDS)
        except filelock.Timeout:
            progress(f"Waiting for another download of {target.name}")
    try:
        yield
    finally:
        lock.release()


def _transfer(url: str, partial: Path, headers: Mapping[str, str]) -> Iterator[tuple[int, int]]:
    """Yields the bytes that are here, and those of the whole file, or 0 if the host does not say."""
    done = partial.stat().st_size if partial.exists() else 0
    rest = {"Range": f"bytes={done}-"} if done else {}
    with _get(url, {**headers, "Accept-Encoding": "identity", **rest}) as response:
        if done and response.status_code == requests.codes.range_not_satisfiable:
            return  # nothing is missing; the hash decides
        _require_success(response)
        if response.status_code != requests.codes.partial_content:
            done = 0
        length = response.headers.get("Content-Length", "")
        total = done + int(length) if length.isdecimal() else 0
        with partial.open("ab" if done else "wb") as file:
            for chunk in response.iter_content(_CHUNK):
                done += file.write(chunk)
                yield done, total


@contextlib.contextmanager
def _get(url: str, headers: Mapping[str, str] | None = None) -> Iterator[requests.Response]:
    try:
        with requests.get(
            url, headers={"User-Agent": user_agent(), **(headers or {})}, stream=True, timeout=TIMEOUT_SECONDS
        ) as response:
            yield response
    except requests.RequestException as error:
        raise InstallFailed(
            f"Cannot download {_shown(url)}: {_why(error)}. Check the network and proxy settings."
        ) from error


def _why(error: requests.RequestException) -> str:
    if isinstance(error, requests.Timeout):
        return f"no answer in {TIMEOUT_SECONDS} s"
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate was not accepted"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection broke"
    if isinstance(error, requests.ConnectionError):
        return "the host cannot be reached"
    return type(error).__name__


def _require_success(response: requests.Response) -> None:
    if not response.ok:
        failure = NotPublished if response.status_code == requests.codes.not_found else InstallFailed
        is_anonymous = response.status_code == requests.codes.forbidden and CONTACT_VARIABLE not in os.environ
        hint = f" Some hosts want to know who asks: set {CONTACT_VARIABLE} to an e-mail address." * is_anonymous
        raise failure(f"{_shown(response.url)} answered {response.status_code} {response.reason}.{hint}")


def _shown(url: str) -> str:
    """Without the login or signed query that a mirror's address may carry."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
