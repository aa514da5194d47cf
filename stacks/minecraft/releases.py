"""Look up and download the vanilla, Paper and Fabric servers."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from common.downloads import Asset, NotPublished
from stacks.install.cache import entry_path
from stacks.install.releases import Installed, install_release, understood
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.makers import Maker, Sources, mojang_list
from stacks.versions import identifier, rank
from supervisor.spec import Blocked, Preparation

_VERSIONS_TRIED = 10


class NoSuchVersion(Blocked):
    """The maker has no server of that version."""


def install(flavour: str, version: str, sources: Sources, cache: Path, preparation: Preparation) -> Installed:
    """One that has been installed before needs no network."""

    def look_up() -> Asset:
        with _asking(flavour) as maker:
            if release := maker.release(version, sources):
                return release
            newest = offered(flavour, sources)[0]
        raise NoSuchVersion(
            f"There is no {flavour} server for {version}. Choose another on the Options tab, such as {newest}."
        )

    return install_release(entry_path(cache, f"{flavour}-{version}"), look_up, preparation)


def is_older(version: str, than: str, sources: Sources) -> bool:
    return version != than and bool(newer_than(version, [than], sources))


def newer_than(version: str, among: Sequence[str], sources: Sources) -> list[str] | None:
    """None if the version cannot be placed, like the test build `Combat Test 8c`."""
    if (place := rank(version)) and all(map(rank, among)):
        return [each for each in among if (rank(each) or place) > place]
    # Only Mojang's list, newest first, can place a weekly snapshot such as 24w14a.
    listed = [entry["id"] for entry in mojang_list(sources)["versions"]]
    if identifier(version) not in listed:
        return None
    return [each for each in among if identifier(each) in listed[: listed.index(identifier(version))]]


def offered(flavour: str, sources: Sources) -> list[str]:
    """The releases on the maker's list, newest first, without snapshots and previews."""
    with _asking(flavour) as maker:
        return [name for name in maker.versions(sources) if re.fullmatch(r"\d+(\.\d+){1,3}", name)]


def first_stable(flavour: str, versions: Sequence[str], sources: Sources) -> str:
    with _asking(flavour) as maker:
        for version in versions[:_VERSIONS_TRIED]:
            if maker.is_stable(version, sources):
                return version
    raise NotPublished(f"There is no stable {flavour} server for {', '.join(versions[:3]) or 'any version'} yet.")


@contextlib.contextmanager
def _asking(flavour: str) -> Iterator[Maker]:
    maker = flavour_of(flavour).maker
    assert maker
    complaint = f"The list of {flavour} releases is not in the expected form. A proxy or a mirror may be in the way."
    with understood(complaint):
        yield maker
