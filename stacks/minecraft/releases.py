"""Look up and download the vanilla, Paper and Fabric servers."""

import contextlib
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from common.downloads import NotPublished, download, fetch_json
from common.errors import InstallFailed
from common.files import load_json, save_json
from stacks.minecraft.settings import Sources
from stacks.versions import rank
from supervisor.spec import Blocked, Preparation

_RELEASE_FORMAT = 1
_VERSIONS_TRIED = 10
_STABLE = ("STABLE", "RECOMMENDED")


@dataclass(frozen=True)
class Release:
    version: str
    java: int
    url: str
    algorithm: str | None = None
    checksum: str | None = None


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
    listed = [entry["id"] for entry in _mojang_list(sources)["versions"]]
    return version in listed and than in listed and listed.index(version) > listed.index(than)


def offered(flavour: str, sources: Sources) -> list[str]:
    """The releases on the maker's list, newest first, without snapshots and previews."""
    with _reading_list(flavour):
        return [name for name in _MAKERS[flavour].versions(sources) if re.fullmatch(r"\d+(\.\d+){1,3}", name)]


def first_stable(flavour: str, versions: Sequence[str], sources: Sources) -> str:
    with _reading_list(flavour):
        for version in versions[:_VERSIONS_TRIED]:
            if _MAKERS[flavour].is_stable(version, sources):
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
        if release := _MAKERS[flavour].release(version, sources):
            return release
        newest = offered(flavour, sources)[0]
    raise Blocked(f"There is no {flavour} server for {version}. Set MINECRAFT_VERSION to another, such as {newest}.")


class _Maker(ABC):
    """A site that lists and serves one flavour's releases."""

    @abstractmethod
    def versions(self, sources: Sources) -> list[str]:
        """Newest first."""

    @abstractmethod
    def release(self, version: str, sources: Sources) -> Release | None:
        """None if it has no server of that version."""

    def is_stable(self, version: str, sources: Sources) -> bool:
        return True


class _Mojang(_Maker):
    def versions(self, sources: Sources) -> list[str]:
        listing = _mojang_list(sources)
        names = [entry["id"] for entry in listing["versions"]]
        return names[names.index(listing["latest"]["release"]) :]

    def release(self, version: str, sources: Sources) -> Release | None:
        entry = next((entry for entry in _mojang_list(sources)["versions"] if entry["id"] == version), None)
        details = fetch_json(entry["url"]) if entry else {}
        server = details.get("downloads", {}).get("server")
        java = int(details.get("javaVersion", {}).get("majorVersion", 8))
        return Release(version, java, server["url"], "sha1", server["sha1"]) if server else None


class _Paper(_Maker):
    def versions(self, sources: Sources) -> list[str]:
        return [name for family in self._get(sources)["versions"].values() for name in family]

    def is_stable(self, version: str, sources: Sources) -> bool:
        return any(build["channel"] in _STABLE for build in self._get(sources, f"/versions/{quote(version)}/builds"))

    def release(self, version: str, sources: Sources) -> Release | None:
        builds = self._get(sources, f"/versions/{quote(version)}/builds") if version in self.versions(sources) else []
        if not builds:
            return None
        jar = next((build for build in builds if build["channel"] in _STABLE), builds[0])["downloads"]["server:default"]
        entries = (entry["version"] for entry in self._get(sources, "/versions")["versions"])
        java = next(entry for entry in entries if entry["id"] == version)["java"]["version"]["minimum"]
        return Release(version, int(java), jar["url"], "sha256", jar["checksums"]["sha256"])

    def _get(self, sources: Sources, path: str = "") -> Any:
        return fetch_json(f"{sources.paper.rstrip('/')}/v3/projects/paper{path}")


class _Fabric(_Maker):
    def versions(self, sources: Sources) -> list[str]:
        return [game["version"] for game in fetch_json(f"{self._api(sources)}/game") if game["stable"]]

    def release(self, version: str, sources: Sources) -> Release | None:
        api = self._api(sources)
        listed = any(game["version"] == version for game in fetch_json(f"{api}/game"))
        game = listed and _Mojang().release(version, sources)
        if not game:
            return None
        loader = _newest_stable([entry["loader"] for entry in fetch_json(f"{api}/loader/{quote(version)}")])
        installer = _newest_stable(fetch_json(f"{api}/installer"))
        url = f"{api}/loader/{quote(version)}/{quote(loader)}/{quote(installer)}/server/jar"
        return Release(version, game.java, url)  # Fabric publishes no hash for its launcher

    def _api(self, sources: Sources) -> str:
        return f"{sources.fabric.rstrip('/')}/v2/versions"


def _mojang_list(sources: Sources) -> Any:
    return fetch_json(f"{sources.mojang.rstrip('/')}/mc/game/version_manifest_v2.json")


def _newest_stable(entries: list[dict[str, Any]]) -> str:
    return str(next((entry for entry in entries if entry["stable"]), entries[0])["version"])


_MAKERS = {"vanilla": _Mojang(), "paper": _Paper(), "fabric": _Fabric()}
