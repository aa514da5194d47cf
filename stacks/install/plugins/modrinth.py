"""Searches Modrinth, and adds its projects to a lock together with their dependencies."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import ValidationError

from common.downloads import NotPublished, Progress, fetch_json
from common.errors import InstallFailed
from stacks.install.blobs import Blobs
from stacks.install.plugins import jars, lock
from stacks.install.plugins.lock import Lock, Origin, Plugin, PluginError
from stacks.install.plugins.settings import DATA_PACK, MAX_PLUGINS, PAGE, PluginSettings, Request

RESULTS = 20
_CHANNELS = ("release", "beta", "alpha")
_MAX_DEPTH = 20


class NotOffered(PluginError):
    """Modrinth has no such project, or no version of it for this server."""


@dataclass(frozen=True)
class Hit:
    id: str
    slug: str
    title: str
    description: str
    author: str
    downloads: int


@dataclass(frozen=True)
class Modrinth:
    """Its methods raise PluginError, or InstallFailed if another try may succeed."""

    settings: PluginSettings
    loaders: Sequence[str]  # the server's, with its own first
    game_version: str
    blobs: Blobs
    progress: Progress

    def search(self, words: str) -> list[Hit]:
        facets = [[f"categories:{loader}" for loader in self.loaders], [f"versions:{self.game_version}"]]
        facets.append(["project_type:plugin", "project_type:mod"])  # and no modpacks
        if page := PAGE.fullmatch(words):
            words = page[2]
        order = "relevance" if words else "downloads"
        with _understood():
            hits = self._get("search", query=words, facets=json.dumps(facets), limit=RESULTS, index=order)["hits"]
            return [
                Hit(hit["project_id"], hit["slug"], hit["title"], hit["description"], hit["author"], hit["downloads"])
                for hit in hits[:RESULTS]
            ]

    def add(self, plugins: Lock, entry: str, origin: Origin) -> Lock:
        """Install or update what `entry` names, as in MODRINTH_PROJECTS. Its files are downloaded and checked."""
        try:
            request = Request.parse(entry)
        except ValueError as error:
            raise PluginError(f"{error}.") from None
        if origin == "variable" and not request.version:
            request = Request(request.project, "release", request.loader, request.optional)
        try:
            with _understood():
                added = lock.pruned(self._add(plugins, request, entry, origin, ()))
        except NotOffered as error:
            if not request.optional:
                raise
            self.progress(f"Skipping an optional project. {error}")
            return plugins
        lock.require_compatible(added)
        return added

    def _add(self, plugins: Lock, request: Request, entry: str, origin: Origin, chain: tuple[str, ...]) -> Lock:
        if len(plugins) >= MAX_PLUGINS or len(chain) > _MAX_DEPTH:
            raise PluginError(f"A server may have {MAX_PLUGINS} plugins, with dependencies {_MAX_DEPTH} deep.")
        self.progress(f"Looking up {request.project}")
        try:
            project = self._get(f"project/{quote(request.project, safe='')}")
        except NotPublished:
            raise NotOffered(f"Modrinth has no project {request.project}. Spell it as in its address there.") from None
        version = self._version(project, request)
        wanted = {"none": (), "required": ("required",), "optional": ("required", "optional")}[
            self.settings.dependencies
        ]
        related = [(each["dependency_type"], self._project_of(each)) for each in version.get("dependencies") or ()]
        needs = {key: how for how, key in related if key and how in wanted}
        old = plugins.get(project["id"])
        if old and old.origin == "variable" and origin == "page":
            raise PluginError(f"{old.title} is installed already, by MODRINTH_PROJECTS.")
        plugin = self._download(project, version, request.loader == DATA_PACK).changed(
            origin=origin,
            request=entry,
            needs=tuple(needs),
            breaks=tuple(key for how, key in related if key and how == "incompatible"),
            enabled=old.enabled if old else True,
        )
        plugins = lock.with_plugin(plugins, plugin)
        for key, how in needs.items():
            if key in plugins:
                continue
            try:
                typed = f"{DATA_PACK}:{key}" if plugin.data_pack else key
                plugins = self._add(plugins, Request.parse(typed), typed, "dependency", (*chain, plugin.id))
            except NotOffered as error:
                if how == "required":
                    raise NotOffered(f"{plugin.title} needs something that cannot be installed. {error}") from None
        return lock.switched(plugins, plugin, on=True) if plugin.enabled else plugins

    def _version(self, project: dict[str, Any], request: Request) -> Any:
        loaders = [DATA_PACK] if request.loader == DATA_PACK else list(self.loaders)
        if not loaders or request.loader not in (None, *loaders):
            made_for = request.loader or "Paper or Fabric"
            raise NotOffered(f"{project['title']} is asked for as a plugin or mod for {made_for}, which this is not.")
        listing = f"project/{quote(project['id'], safe='')}/version"
        filters = {"loaders": json.dumps(loaders), "include_changelog": "false"}
        wanted = request.version
        if wanted and wanted.lower() not in _CHANNELS:  # an exact version is taken whatever game versions it lists
            exact = (each for each in self._get(listing, **filters) if wanted in (each["id"], each["version_number"]))
            if found := next(exact, None):
                return found
            raise NotOffered(f"{project['title']} has no version {wanted} for {loaders[0].title()}.")
        versions = self._get(listing, **filters, game_versions=json.dumps([self.game_version]))
        for channel in [wanted.lower()] if wanted else _CHANNELS:
            accepted = _CHANNELS[: _CHANNELS.index(channel) + 1]
            if found := next((each for each in versions if each["version_type"] in accepted), None):
                return found
        server = f"{loaders[0].title()} {self.game_version}"
        if versions:
            least = versions[0]["version_type"]
            raise NotOffered(f"{project['title']} has no {wanted} for {server}. Write {request.project}:{least}.")
        raise NotOffered(f"{project['title']} has no version for {server}.")

    def _download(self, project: dict[str, Any], version: dict[str, Any], data_pack: bool) -> Plugin:
        file = next((each for each in version["files"] if each.get("primary")), version["files"][0])
        plugin = Plugin(
            id=project["id"],
            title=project["title"],
            name=project["id"],
            version=version["version_number"],
            file=file["filename"],
            sha512=file["hashes"]["sha512"],
            url=file["url"],
            origin="page",
            game_versions=version["game_versions"],
            data_pack=data_pack,
        )
        self.blobs.download(file["url"], plugin.file, plugin.sha512, self.progress)
        jar = self.blobs.find(plugin.sha512, self.progress)
        assert jar
        return plugin if data_pack else plugin.changed(name=jars.describe(jar, plugin.title, self.loaders).name)

    def _project_of(self, dependency: dict[str, Any]) -> str | None:
        """None for a file that is not on Modrinth."""
        if not dependency.get("project_id") and dependency.get("version_id"):
            with contextlib.suppress(NotPublished):
                return str(self._get(f"version/{quote(dependency['version_id'], safe='')}")["project_id"])
        return dependency.get("project_id")

    def _get(self, route: str, **query: object) -> Any:
        api = self.settings.modrinth_api.rstrip("/").removesuffix("/v2")
        return fetch_json(f"{api}/v2/{route}{'?' * bool(query)}{urlencode(query)}")


@contextlib.contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError, ValidationError) as error:
        raise InstallFailed("Modrinth's answer describes no file that is safe to install.") from error
