"""Change the server's plugins and mods. Each change takes effect at the server's next start."""

import re
from concurrent.futures import Future
from pathlib import Path

from common.errors import InstallFailed
from common.units import MB
from panel.actions import action, require_installs
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.install.plugins import jars, lock
from stacks.install.plugins.lock import FILE_NAME, Lock, Plugin, PluginError
from stacks.install.plugins.modrinth import Hit, NotOffered
from stacks.install.plugins.settings import Request

MAX_JAR_BYTES = 512 * MB


@action(Role.OWNER, reads=True)
def show(deck: Deck, caller: Caller) -> Lock:
    """The plugins or mods that the next start installs, by their keys."""
    return deck.stacks.plugins.ledger.wanted()


@action(Role.OWNER, reads=True)
def search(deck: Deck, caller: Caller, words: str) -> list[Hit]:
    """Search Modrinth for plugins or mods that suit the server."""
    try:
        return deck.stacks.plugins.modrinth().search(words.strip()[:200])
    except InstallFailed as error:
        raise PluginError(f"Cannot search Modrinth. {error}") from None


@action(Role.OWNER)
def install(deck: Deck, caller: Caller, project: str) -> Future[str]:
    """Install a Modrinth project, spelled as in MODRINTH_PROJECTS, with what it needs."""
    require_installs(deck)
    Request.parse(project)  # so that a typo is refused at once
    modrinth = deck.stacks.plugins.modrinth()
    return deck.stacks.plugins.change(lambda plugins: modrinth.add(plugins, project, "page"), caller.name)


@action(Role.OWNER)
def update(deck: Deck, caller: Caller, key: str | None = None) -> Future[str]:
    """Update one plugin, or with no `key` all that have a newer version for this server."""
    modrinth, wanted = deck.stacks.plugins.modrinth(), deck.stacks.plugins.ledger.wanted()
    chosen = [each for each in ([_find(wanted, key)] if key else wanted.values()) if each.url]
    if any(each.origin == "page" for each in chosen):  # the variable's projects, and what they need, are allowed
        require_installs(deck)

    def change(plugins: Lock) -> Lock:
        for plugin in chosen:
            try:
                plugins = modrinth.add(plugins, plugin.request, plugin.origin) if plugin.id in plugins else plugins
            except NotOffered:
                if key:
                    raise
        return plugins

    return deck.stacks.plugins.change(change, caller.name)


@action(Role.OWNER)
def upload(deck: Deck, caller: Caller, file: Path, name: str) -> Future[str]:
    """Install an uploaded jar under this file name."""
    require_installs(deck)
    plugin = _from_jar(deck, file, name)
    return deck.stacks.plugins.change(lambda plugins: lock.with_plugin(plugins, plugin), caller.name)


@action(Role.OWNER)
def adopt(deck: Deck, caller: Caller, name: str) -> Future[str]:
    """Lock a jar that was put in the server's folder by hand, so that it can be disabled and removed here."""
    installation = deck.stacks.plugins.installation
    if not (jar := next((each for each in installation.unlisted() if each.name == name), None)):
        raise PluginError(f"{name} is locked already, or gone.")
    plugin = _from_jar(deck, jar, name)

    def change(plugins: Lock) -> Lock:
        changed = lock.with_plugin(plugins, plugin)
        lock.Record(plugins={**installation.installed(), name: plugin.changed(id=name)}).write(installation.record)
        return changed

    return deck.stacks.plugins.change(change, caller.name)


@action(Role.OWNER)
def switch(deck: Deck, caller: Caller, key: str, *, on: bool) -> None:
    """Enable or disable a plugin."""
    deck.stacks.plugins.change(lambda plugins: lock.switched(plugins, _find(plugins, key), on=on), caller.name).result()


@action(Role.OWNER, destroys=True)
def remove(deck: Deck, caller: Caller, key: str) -> None:
    """Remove a plugin. Its data stays."""
    deck.stacks.plugins.change(lambda plugins: lock.without(plugins, _find(plugins, key)), caller.name).result()


@action(Role.OWNER)
def undo(deck: Deck, caller: Caller) -> None:
    """Bring back the list as it was before its last change. The world is left as it is."""
    if (previous := deck.stacks.plugins.ledger.previous()) is None:
        raise PluginError("There is no change to undo.")
    deck.stacks.plugins.change(lambda plugins: lock.gone_back(plugins, previous), caller.name).result()


def _find(plugins: Lock, key: str) -> Plugin:
    if key not in plugins:
        raise PluginError("That plugin has been removed already.")
    return plugins[key]


def _from_jar(deck: Deck, file: Path, name: str) -> Plugin:
    plugins = deck.stacks.plugins
    plugins.require_available()
    name = re.sub(r"(?i)\.jar$", ".jar", name)
    if not re.fullmatch(FILE_NAME, name) or not name.endswith(".jar") or file.stat().st_size > MAX_JAR_BYTES:
        raise PluginError(f"A plugin is a file of up to {MAX_JAR_BYTES // MB} MB whose name ends in .jar.")
    jar = jars.describe(file, name, plugins.installation.loaders)
    sha512 = plugins.blobs.add(file)
    key = f"upload:{jar.name.lower()}"
    return Plugin(id=key, title=jar.name, name=jar.name, version=jar.version, file=name, sha512=sha512, origin="upload")
