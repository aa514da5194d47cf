"""A released file of another program, remembered in the cache so that a later start needs no network."""

import contextlib
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from common.downloads import Asset, NotPublished, download, github_asset, matches
from common.errors import InstallFailed
from common.files import hash_of
from common.settings import FILE_ONLY
from stacks.install.cache import entry_path, opened, seal, sealed_facts
from supervisor.spec import Blocked, Preparation

GITHUB_API = "https://api.github.com"

# For the settings that choose a release.
ReleaseTag = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Url = Annotated[str, Field(pattern=r"^https?://\S+$", max_length=2000, json_schema_extra=FILE_ONLY)]


class Installed(NamedTuple):
    file: Path
    facts: dict[str, Any]  # those of its Asset


@contextlib.contextmanager
def understood(complaint: str) -> Iterator[None]:
    """Around the reading of another site's JSON, which may have any shape."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InstallFailed(complaint) from error


def github_release(
    cache: Path, preparation: Preparation, *, api: str, repo: str, tag: str, pattern: str, refresh: bool = False
) -> Path:
    """Without `refresh`, the tag `latest` is looked up once, and then stays at that release."""
    entry = entry_path(cache, f"{repo.rpartition('/')[2]}-{tag}", api, pattern)
    return install_release(entry, lambda: github_asset(api, repo, tag, pattern), preparation, refresh=refresh).file


def install_release(
    entry: Path, look_up: Callable[[], Asset], preparation: Preparation, *, refresh: bool = False
) -> Installed:
    """With `refresh` a newer file is preferred, and the one at hand serves when the host cannot give it."""
    with opened(entry, preparation.progress):
        installed = _installed(entry)
        if installed and not refresh:
            return installed
        try:
            return _fetch(entry, look_up, preparation)
        except InstallFailed as error:
            if installed:
                preparation.log(f"Keeping {installed.file.name}. {error}")
                return installed
            if isinstance(error, NotPublished):
                raise Blocked(f"{error} Check the release that the configuration names.") from error
            raise


def _installed(entry: Path) -> Installed | None:
    record = sealed_facts(entry)
    whole = record and matches(entry / record["name"], ("sha256", record["sha256"]))
    return Installed(entry / record["name"], record["asset"]) if record and whole else None


def _fetch(entry: Path, look_up: Callable[[], Asset], preparation: Preparation) -> Installed:
    preparation.progress("Looking up the release")
    with understood("The download host's answer describes no release. A proxy may be in the way."):
        asset = look_up()
    if asset.digest is None:
        preparation.log(f"{asset.name} has no published hash, so only its origin vouches for it.")
    file = download(asset.url, entry / Path(asset.name).name, digest=asset.digest, progress=preparation.progress)
    if asset.digest is None and file.suffix == ".jar" and not zipfile.is_zipfile(file):
        raise InstallFailed(f"What was downloaded as {file.name} is no jar. A proxy may be in the way.")
    for earlier in set(entry.iterdir()) - {file}:
        earlier.unlink()
    seal(entry, name=file.name, sha256=hash_of(file), asset=asset.facts)
    return Installed(file, dict(asset.facts))
