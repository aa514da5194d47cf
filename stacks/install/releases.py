"""A released file of another program, remembered in the cache so that a later start needs no network."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from common.downloads import Asset, NotPublished, download, github_asset, matches
from common.errors import InstallFailed
from common.files import hash_of, load_json, save_json
from supervisor.spec import Blocked, Preparation

GITHUB_API = "https://api.github.com"
_FORMAT = 1

# For the settings that choose a release.
Release = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Url = Annotated[str, Field(pattern=r"^https?://\S+$", max_length=2000)]


def github_release(cache: Path, preparation: Preparation, *, api: str, repo: str, tag: str, pattern: str) -> Path:
    """The tag `latest` is looked up once, and then stays at that release."""
    folder = release_folder(cache, repo.rpartition("/")[2], tag, api, pattern)
    return install_release(folder, lambda: github_asset(api, repo, tag, pattern), preparation)


def release_folder(cache: Path, program: str, release: str, *origin: str) -> Path:
    return cache / "releases" / f"{program.lower()}-{release}-{hashlib.sha256(repr(origin).encode()).hexdigest()[:8]}"


def install_release(
    folder: Path, look_up: Callable[[], Asset], preparation: Preparation, *, refresh: bool = False
) -> Path:
    """With `refresh` a newer file is preferred, and the one at hand serves when the host cannot give it."""
    installed = _installed(folder)
    if installed and not refresh:
        return installed
    try:
        file = _fetch(folder, look_up, preparation)
    except InstallFailed as error:
        if installed:
            preparation.log(f"Keeping {installed.name}. {error}")
            return installed
        if isinstance(error, NotPublished):
            raise Blocked(f"{error} Check the release that the configuration names.") from error
        raise
    if installed and installed != file:
        installed.unlink(missing_ok=True)
    return file


def _installed(folder: Path) -> Path | None:
    record = load_json(folder / "release.json", _FORMAT)
    file = folder / record["name"] if record else None
    return file if file and file.is_file() and matches(file, ("sha256", record["sha256"])) else None


def _fetch(folder: Path, look_up: Callable[[], Asset], preparation: Preparation) -> Path:
    preparation.progress("Looking up the release")
    try:
        asset = look_up()
    except (KeyError, TypeError, AttributeError) as error:
        raise InstallFailed("The download host's answer describes no release. A proxy may be in the way.") from error
    target = folder / Path(asset.name).name
    if asset.digest is None:
        preparation.log(f"{asset.name} has no published hash, so only its origin vouches for it.")
        target.unlink(missing_ok=True)  # a damaged copy would pass for a whole one
    download(asset.url, target, digest=asset.digest, progress=preparation.progress)
    save_json(folder / "release.json", _FORMAT, {"name": target.name, "sha256": hash_of(target)})
    return target
