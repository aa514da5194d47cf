"""Searches Modrinth, and adds its projects to a lock together with their dependencies."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from common.downloads import NotPublished, Progress, fetch_json
from stacks.install.blobs import Blobs
from stacks.install.plugins import jars, lock
from stacks.install.plugins.lock import Lock, Origin, Plugin, PluginError
from stacks.install.plugins.settings import DATA_PACK, MAX_PLUGINS, PAGE, PluginSettings, Request
from stacks.install.releases import understood

RESULTS = 20
_CHANNELS = ("release", "beta", "alpha")
_FOLLOWED = {"none": (), "required": ("required",), "optional": ("required", "optional")}  # `embedded` is in the jar
_MAX_DEPTH = 20
_UNSAFE = "Modrinth's answer describes no file that is safe to install."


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
        with understood(_UNSAFE):
            hits = self._get("search", query=words, facets=json.dumps(facets), limit=RESULTS, index=order)["hits"]
            return [
                Hit(hit["project_id"], hit["slug"], hit["title"], hit["description"], hit["author"], hit["downloads"])
                for hit in hits[:RESULTS]
                if not _not_for_a_server(hit)
            ]

    def add(self, plugins: Lock, entry: str, origin: Origin) -> Lock:
        """Install or update what `entry` names, as in MODRINTH_PROJECTS. Its files are downloaded and checked."""
        request = _parsed(entry, origin)
        try:
            with understood(_UNSAFE):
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
        project = self._project(request.project)
        if why := _not_for_a_server(project):
            raise NotOffered(f"{project['title']} {why}.")
        old = plugins.get(project["id"])
        if old and old.origin == "variable" and origin == "page":
            raise PluginError(f"{old.title} is installed already, by MODRINTH_PROJECTS.")
        version = self._version(project, request, plugins)
        related = [each | {"project_id": self._project_of(each)} for each in version.get("dependencies") or ()]
        related = [each for each in related if each["project_id"] not in (None, project["id"])]
        wanted = [each for each in related if each["dependency_type"] in _FOLLOWED[self.settings.dependencies]]
        needs = [each for each in wanted if self._is_needed(each["project_id"], version, plugins)]
        plugin = self._download(project, version, request.loader == DATA_PACK).changed(
            origin=origin,
            request=entry,
            needs=tuple(dict.fromkeys(each["project_id"] for each in needs)),
            pins=tuple((each["project_id"], each["version_id"]) for each in needs if each.get("version_id")),
            breaks=tuple(
                each.get("version_id") or each["project_id"]
                for each in related
                if each["dependency_type"] == "incompatible"
            ),
            enabled=old.enabled if old else True,
        )
        plugins = lock.with_plugin(plugins, plugin)
        for need in (each for each in needs if each["project_id"] not in chain):
            try:
                plugins = self._with_need(plugins, plugin, need["project_id"], (*chain, plugin.id))
            except NotOffered as error:
                if need["dependency_type"] == "required" and need["project_id"] not in plugins:
                    raise NotOffered(f"{plugin.title} needs something that cannot be installed. {error}") from None
        return lock.switched(plugins, plugin, on=True) if plugin.enabled else plugins

    def _with_need(self, plugins: Lock, plugin: Plugin, key: str, chain: tuple[str, ...]) -> Lock:
        """One that is there moves only if it no longer fits. The operator's choice wins over a named version."""
        if old := plugins.get(key):
            is_named = old.origin != "dependency" or dict(plugin.pins).get(key) in (None, old.version_id)
            if is_named and self.game_version in old.game_versions and old.version_id not in plugin.breaks:
                return plugins
            return self._add(plugins, _parsed(old.request, old.origin), old.request, old.origin, chain)
        offered = set(self._project(key).get("loaders") or ())
        as_pack = DATA_PACK in offered and (plugin.data_pack or not offered.intersection(self.loaders))
        entry = f"{DATA_PACK}:{key}" if as_pack else key
        return self._add(plugins, Request.parse(entry), entry, "dependency", chain)

    def _is_needed(self, key: str, version: dict[str, Any], plugins: Lock) -> bool:
        """Dependencies are listed for players too, and a file for several loaders lists those of each."""
        if key in plugins:
            return True
        try:
            project = self._project(key)
        except NotOffered:
            return True
        theirs = set(project.get("loaders") or ())
        for_another = theirs.isdisjoint((*self.loaders, DATA_PACK)) and not theirs.isdisjoint(version["loaders"])
        return not (_not_for_a_server(project) or for_another)

    def _project(self, name: str) -> Any:
        self.progress(f"Looking up {name}")
        try:
            return self._get(f"project/{quote(name, safe='')}")
        except NotPublished:
            raise NotOffered(f"Modrinth has no project {name}. Spell it as in its address there.") from None

    def _version(self, project: dict[str, Any], request: Request, plugins: Lock) -> Any:
        loaders = [DATA_PACK] if request.loader == DATA_PACK else list(self.loaders)
        if not loaders or request.loader not in (None, *loaders):
            made_for = request.loader or "Paper or Fabric"
            raise NotOffered(f"{project['title']} is asked for as a plugin or mod for {made_for}, which this is not.")
        listing = f"project/{quote(project['id'], safe='')}/version"
        listed = partial(self._get, listing, loaders=json.dumps(loaders), include_changelog="false")
        wanted = request.version
        if wanted and wanted.lower() not in _CHANNELS:  # an exact version is taken whatever game versions it lists
            if found := next((each for each in listed() if wanted in (each["id"], each["version_number"])), None):
                return found
            raise NotOffered(f"{project['title']} has no version {wanted} for {loaders[0].title()}.")
        fitting = listed(game_versions=json.dumps([self.game_version]))
        clashing = {key for each in plugins.values() if each.enabled for key in each.breaks}
        versions = [each for each in fitting if each["id"] not in clashing] or fitting
        # Of the versions that others name, the newest. One for another game is taken only if none fits this one.
        pins = {pin for each in plugins.values() for key, pin in each.pins if key == project["id"]}
        if pins and not wanted and (found := next((each for each in versions or listed() if each["id"] in pins), None)):
            return found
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
        files = [each for each in version["files"] if not each.get("file_type")]  # the rest are resource packs, say
        file = next((each for each in version["files"] if each.get("primary")), None) or files[0]
        plugin = Plugin(
            id=project["id"],
            title=project["title"],
            name=project["id"],
            version=version["version_number"],
            version_id=version["id"],
            file=file["filename"],
            sha512=file["hashes"]["sha512"],
            url=file["url"],
            origin="page",
            game_versions=version["game_versions"],
            data_pack=data_pack,
        )
        jar = self.blobs.path(self.blobs.download(file["url"], plugin.file, plugin.sha512, self.progress))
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


def _parsed(entry: str, origin: Origin) -> Request:
    request = Request.parse(entry)
    return replace(request, version="release") if origin == "variable" and not request.version else request


def _not_for_a_server(project: dict[str, Any]) -> str | None:
    if project["project_type"] == "modpack":
        return "is a modpack, which cannot be installed here. Install its mods one by one"
    if project["project_type"] in ("resourcepack", "shader") or project.get("server_side") == "unsupported":
        return "is for the players' own game, and does nothing on a server"
    return None
