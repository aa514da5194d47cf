"""The sites that list and serve the vanilla, Paper and Fabric servers."""

from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import quote

from pydantic import Field

from common.downloads import Asset, fetch_json
from common.settings import Section
from stacks.install.releases import Url
from stacks.java import TEMURIN_API

_STABLE = ("STABLE", "RECOMMENDED")


class Sources(Section):
    mojang: Url = Field("https://piston-meta.mojang.com", description="Where vanilla versions are listed.")
    paper: Url = Field("https://fill.papermc.io", description="Where Paper builds are listed.")
    fabric: Url = Field("https://meta.fabricmc.net", description="Where Fabric loaders are listed.")
    temurin: Url = Field(TEMURIN_API, description="Where Java runtimes are listed.")


class Maker(ABC):
    """A site that lists and serves one flavour's releases."""

    @abstractmethod
    def versions(self, sources: Sources) -> list[str]:
        """Newest first."""

    @abstractmethod
    def release(self, version: str, sources: Sources) -> Asset | None:
        """With the Java that it was made for among its facts. None if it has no server of that version."""

    def is_stable(self, version: str, sources: Sources) -> bool:
        return True


class Mojang(Maker):
    def versions(self, sources: Sources) -> list[str]:
        listing = mojang_list(sources)
        names = [entry["id"] for entry in listing["versions"]]
        return names[names.index(listing["latest"]["release"]) :]

    def release(self, version: str, sources: Sources) -> Asset | None:
        entry = next((entry for entry in mojang_list(sources)["versions"] if entry["id"] == version), None)
        details = fetch_json(entry["url"]) if entry else {}
        server = details.get("downloads", {}).get("server")
        java = int(details.get("javaVersion", {}).get("majorVersion", 8))
        return (
            Asset(f"vanilla-{version}.jar", server["url"], ("sha1", server["sha1"]), {"java": java}) if server else None
        )


class Paper(Maker):
    def versions(self, sources: Sources) -> list[str]:
        return [name for family in self._get(sources)["versions"].values() for name in family]

    def is_stable(self, version: str, sources: Sources) -> bool:
        return any(build["channel"] in _STABLE for build in self._get(sources, f"/versions/{quote(version)}/builds"))

    def release(self, version: str, sources: Sources) -> Asset | None:
        builds = self._get(sources, f"/versions/{quote(version)}/builds") if version in self.versions(sources) else []
        if not builds:
            return None
        jar = next((build for build in builds if build["channel"] in _STABLE), builds[0])["downloads"]["server:default"]
        entries = (entry["version"] for entry in self._get(sources, "/versions")["versions"])
        java = next(entry for entry in entries if entry["id"] == version)["java"]["version"]["minimum"]
        return Asset(f"paper-{version}.jar", jar["url"], ("sha256", jar["checksums"]["sha256"]), {"java": int(java)})

    def _get(self, sources: Sources, path: str = "") -> Any:
        return fetch_json(f"{sources.paper.rstrip('/')}/v3/projects/paper{path}")


class Fabric(Maker):
    def versions(self, sources: Sources) -> list[str]:
        return [game["version"] for game in fetch_json(f"{self._api(sources)}/game") if game["stable"]]

    def release(self, version: str, sources: Sources) -> Asset | None:
        api = self._api(sources)
        listed = any(game["version"] == version for game in fetch_json(f"{api}/game"))
        game = listed and Mojang().release(version, sources)
        if not game:
            return None
        loader = _newest_stable([entry["loader"] for entry in fetch_json(f"{api}/loader/{quote(version)}")])
        installer = _newest_stable(fetch_json(f"{api}/installer"))
        url = f"{api}/loader/{quote(version)}/{quote(loader)}/{quote(installer)}/server/jar"
        return Asset(f"fabric-{version}.jar", url, None, game.facts)  # Fabric publishes no hash for its launcher

    def _api(self, sources: Sources) -> str:
        return f"{sources.fabric.rstrip('/')}/v2/versions"


def mojang_list(sources: Sources) -> Any:
    return fetch_json(f"{sources.mojang.rstrip('/')}/mc/game/version_manifest_v2.json")


def _newest_stable(entries: list[dict[str, Any]]) -> str:
    return str(next((entry for entry in entries if entry["stable"]), entries[0])["version"])
