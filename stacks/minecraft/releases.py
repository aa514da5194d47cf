"""Look up and download the vanilla, Paper and Fabric servers."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from common.downloads import NotPublished, download, fetch_json
from common.errors import InstallFailed
from common.files import load_json, save_json
from stacks.minecraft.settings import VERSION_PATTERN, Sources
from stacks.versions import rank
from supervisor.spec import Blocked, Preparation

_RELEASE_FORMAT = 1
_PAPER_VERSIONS_TRIED = 10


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


def _look_up(flavour: str, version: str | None, sources: Sources, preparation: Preparation) -> Release:
    preparation.progress(f"Looking up {flavour} {version or '(newest)'}")
    try:
        release = _LOOKUPS[flavour](version, sources)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InstallFailed(f"The list of {flavour} releases is not in the expected form ({error!r}).") from error
    if not re.fullmatch(VERSION_PATTERN, release.version):
        raise InstallFailed(f"The list of {flavour} releases names the impossible version {release.version!r}.")
    return release


def _unknown(flavour: str, version: str | None, newest: str) -> Blocked:
    return Blocked(f"There is no {flavour} server for {version}. Set MINECRAFT_VERSION to another, such as {newest}.")


def _mojang_list(sources: Sources) -> Any:
    return fetch_json(f"{sources.mojang.rstrip('/')}/mc/game/version_manifest_v2.json")


def _vanilla(version: str | None, sources: Sources) -> Release:
    listing = _mojang_list(sources)
    newest = listing["latest"]["release"]
    entry = next((entry for entry in listing["versions"] if entry["id"] == (version or newest)), None)
    details = fetch_json(entry["url"]) if entry else {}
    server = details.get("downloads", {}).get("server")
    if not server:
        raise _unknown("vanilla", version, newest)
    java = int(details.get("javaVersion", {}).get("majorVersion", 8))
    return Release(version or newest, java, server["url"], "sha1", server["sha1"])


def _paper(version: str | None, sources: Sources) -> Release:
    api = f"{sources.paper.rstrip('/')}/v3/projects/paper"
    listed = [name for family in fetch_json(api)["versions"].values() for name in family]
    releases = [name for name in listed if "-" not in name]
    if version and version not in listed:
        raise _unknown("Paper", version, releases[0])
    for name in [version] if version else releases[:_PAPER_VERSIONS_TRIED]:
        builds = fetch_json(f"{api}/versions/{quote(name)}/builds")
        stable = [build for build in builds if build["channel"] in ("STABLE", "RECOMMENDED")]
        if usable := stable or (builds if version else []):  # an unstable build only for a version asked by name
            jar = usable[0]["downloads"]["server:default"]
            return Release(name, _paper_java(api, name), jar["url"], "sha256", jar["checksums"]["sha256"])
    raise NotPublished(f"Paper has no build for {version or 'its newest versions'} yet.")


def _paper_java(api: str, version: str) -> int:
    entries = (entry["version"] for entry in fetch_json(f"{api}/versions")["versions"])
    return int(next(entry for entry in entries if entry["id"] == version)["java"]["version"]["minimum"])


def _fabric(version: str | None, sources: Sources) -> Release:
    api = f"{sources.fabric.rstrip('/')}/v2/versions"
    games = fetch_json(f"{api}/game")
    if version and version not in (game["version"] for game in games):
        raise _unknown("Fabric", version, _newest_stable(games))
    game = version or _newest_stable(games)
    loader = _newest_stable([entry["loader"] for entry in fetch_json(f"{api}/loader/{quote(game)}")])
    installer = _newest_stable(fetch_json(f"{api}/installer"))
    url = f"{api}/loader/{quote(game)}/{quote(loader)}/{quote(installer)}/server/jar"
    return Release(game, _vanilla(game, sources).java, url)  # Fabric publishes no hash for its launcher


def _newest_stable(entries: list[dict[str, Any]]) -> str:
    return str(next((entry for entry in entries if entry["stable"]), entries[0])["version"])


_LOOKUPS: dict[str, Callable[[str | None, Sources], Release]] = {
    "vanilla": _vanilla,
    "paper": _paper,
    "fabric": _fabric,
}
