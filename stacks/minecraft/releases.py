"""Look up and download the vanilla, Paper and Fabric servers."""

import contextlib
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from common.downloads import NotPublished, download
from common.errors import InstallFailed
from common.files import load_json, save_json
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.makers import Maker, Release, mojang_list
from stacks.minecraft.settings import Sources
from stacks.versions import identifier, rank
from supervisor.spec import Blocked, Preparation

_RELEASE_FORMAT = 1
_VERSIONS_TRIED = 10


class NoSuchVersion(Blocked):
    """The maker has no server of that version."""


def install(
    flavour: str, version: str | None, sources: Sources, cache: Path, preparation: Preparation
) -> tuple[Release, Path]:
    """The newest release if `version` is None. One that has been installed before needs no network."""
    home = cache / "minecraft" / flavour
    known = load_json(home / version / "release.json", _RELEASE_FORMAT) if version else {}
    release = Release(**known) if known else _look_up(flavour, version, sources, preparation)
    digest = (release.algorithm, release.checksum) if release.algorithm and release.checksum else None
    jar = home / release.version / f"{flavour}-{release.version}.jar"
    download(release.url, jar, digest=digest, progress=preparation.progress)
    if not zipfile.is_zipfile(jar):
        jar.unlink()
        raise InstallFailed(f"What was downloaded as {jar.name} is no jar. A proxy may be in the way.")
    if not known:
        save_json(jar.with_name("release.json"), _RELEASE_FORMAT, asdict(release))
    return release, jar


def is_older(version: str, than: str, sources: Sources) -> bool:
    if version == than:
        return False
    first, second = rank(version), rank(than)
    if first and second:
        return first < second
    # Only Mojang's list, newest first, can place a weekly snapshot such as 24w14a.
    listed = [entry["id"] for entry in mojang_list(sources)["versions"]]
    version, than = identifier(version), identifier(than)
    return version in listed and than in listed and listed.index(version) > listed.index(than)


def newer_than(version: str, among: Sequence[str], sources: Sources) -> list[str] | None:
    """None if the version cannot be placed, like the test build `Combat Test 8c`."""
    if place := rank(version):
        return [each for each in among if (rank(each) or place) > place]
    listed = [entry["id"] for entry in mojang_list(sources)["versions"]]
    if identifier(version) not in listed:
        return None
    return [each for each in among if each in listed[: listed.index(identifier(version))]]


def offered(flavour: str, sources: Sources) -> list[str]:
    """The releases on the maker's list, newest first, without snapshots and previews."""
    with _reading_list(flavour):
        return [name for name in _maker(flavour).versions(sources) if re.fullmatch(r"\d+(\.\d+){1,3}", name)]


def first_stable(flavour: str, versions: Sequence[str], sources: Sources) -> str:
    with _reading_list(flavour):
        for version in versions[:_VERSIONS_TRIED]:
            if _maker(flavour).is_stable(version, sources):
                return version
    raise NotPublished(f"There is no stable {flavour} server for {', '.join(versions[:3]) or 'any version'} yet.")


@contextlib.contextmanager
def _reading_list(flavour: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InstallFailed(
            f"The list of {flavour} releases is not in the expected form. A proxy or a mirror may be in the way."
        ) from error


def _look_up(flavour: str, version: str | None, sources: Sources, preparation: Preparation) -> Release:
    preparation.progress(f"Looking up {flavour} {version or '(newest)'}")
    version = version or first_stable(flavour, offered(flavour, sources), sources)
    with _reading_list(flavour):
        if release := _maker(flavour).release(version, sources):
            return release
        newest = offered(flavour, sources)[0]
    raise NoSuchVersion(
        f"There is no {flavour} server for {version}. Set MINECRAFT_VERSION to another, such as {newest}."
    )


def _maker(flavour: str) -> Maker:
    if maker := flavour_of(flavour).maker:
        return maker
    raise Blocked(f"The {flavour} flavour has no versions to download.")
