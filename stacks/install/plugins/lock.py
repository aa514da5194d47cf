"""The list of plugins with their exact files, and the changes that can be made to it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from common.errors import Refused
from common.files import NewerFormat, load_json, save_json
from stacks.install.blobs import SHA512

FORMAT = 1
FILE_NAME = r"^[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,200}\.(jar|zip)$"

Origin = Literal["page", "variable", "dependency", "upload"]


class PluginError(Refused):
    pass


class Plugin(BaseModel):
    """A plugin, a mod or a data pack."""

    model_config = ConfigDict(frozen=True)

    id: str  # of its Modrinth project; for an upload, its name
    title: str
    name: str  # what its jar calls itself, which no two may share
    version: str
    file: str = Field(pattern=FILE_NAME)
    sha512: str = Field(pattern=SHA512)
    origin: Origin
    url: str | None = None
    request: str = ""  # as typed, which an update asks for again
    game_versions: tuple[str, ...] = ()
    version_id: str = ""
    needs: tuple[str, ...] = ()
    pins: tuple[tuple[str, str], ...] = ()  # the projects of which it needs one version, each with that version's id
    breaks: tuple[str, ...] = ()  # ids of projects, or of single versions
    data_pack: bool = False
    enabled: bool = True

    def changed(self, **values: Any) -> "Plugin":
        return self.model_copy(update=values)


Lock = Mapping[str, Plugin]  # by id


def _by_id(stored: Any) -> Any:
    return {plugin["id"]: plugin for plugin in stored} if isinstance(stored, list) else stored


StoredLock = Annotated[Lock, BeforeValidator(_by_id), PlainSerializer(lambda lock: list(lock.values()))]


class Record(BaseModel):
    """A file that holds a lock."""

    plugins: StoredLock | None = None

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls.model_validate(load_json(file, FORMAT))
        except NewerFormat as error:
            raise PluginError(str(error)) from None
        except (ValidationError, KeyError, TypeError, OSError):
            raise PluginError(f"The list of plugins in {file} cannot be read. Mend or delete it.") from None

    def write(self, file: Path) -> None:
        save_json(file, FORMAT, self.model_dump(mode="json"))


def files_of(lock: Lock) -> set[tuple[str, str]]:
    """What the server sees of a lock."""
    return {(plugin.file, plugin.sha512) for plugin in lock.values() if plugin.enabled}


def with_plugin(lock: Lock, new: Plugin) -> Lock:
    """It takes the place of any plugin with the same name, since a server refuses two."""
    twins = {old.id for old in lock.values() if old.name.lower() == new.name.lower()} - {new.id}
    kept = [old for old in lock.values() if old.id not in twins]
    for old in (each for each in lock.values() if each.id != new.id):
        if old.id in twins and old.origin == "variable":
            raise PluginError(f"{old.title} is installed already, by MODRINTH_PROJECTS. Take it out there first.")
        if old.id not in twins and old.file == new.file:
            raise PluginError(f"{new.title} and {old.title} both have a file named {new.file}. Remove {old.title}.")
    renamed = (old.changed(needs=tuple(new.id if need in twins else need for need in old.needs)) for old in kept)
    return {old.id: old for old in renamed} | {new.id: new}


def without(lock: Lock, plugin: Plugin) -> Lock:
    if plugin.origin == "variable":
        raise PluginError(f"MODRINTH_PROJECTS installs {plugin.title}. Take it out there, or disable it here.")
    _require_unneeded(plugin, needed_by(lock, plugin), "Remove")
    return pruned({key: each for key, each in lock.items() if key != plugin.id})


def switched(lock: Lock, plugin: Plugin, *, on: bool) -> Lock:
    """Enabling a plugin enables all that it needs."""
    if not on:
        _require_unneeded(plugin, [each for each in needed_by(lock, plugin) if each.enabled], "Disable")
    chosen = with_needs(lock, [plugin.id]) if on else {plugin.id}
    return {key: each.changed(enabled=on) if key in chosen else each for key, each in lock.items()}


def without_jar(lock: Lock, file: str) -> Lock:
    """Disables the plugin that has this file, and all that need it."""
    broken = {key for key, each in lock.items() if each.file == file}
    return {
        key: each.changed(enabled=False) if broken & with_needs(lock, [key]) else each for key, each in lock.items()
    }


def pruned(lock: Lock) -> Lock:
    """Without the dependencies that nothing needs any more."""
    kept = with_needs(lock, [key for key, each in lock.items() if each.origin != "dependency"])
    return {key: each for key, each in lock.items() if key in kept}


def require_compatible(lock: Lock) -> None:
    for plugin in lock.values():
        for other in lock.values() if plugin.enabled and plugin.breaks else ():
            if other.enabled and {other.id, other.version_id}.intersection(plugin.breaks):
                name = other.title if other.id in plugin.breaks else f"{other.title} {other.version}"
                raise PluginError(f"{plugin.title} does not work together with {name}. Keep only one of them.")


def gone_back(lock: Lock, before: Lock) -> Lock:
    """`before`, changed so that the next start does not install what MODRINTH_PROJECTS names all over again."""
    named = {key: each for key, each in lock.items() if each.origin == "variable"}
    needed = {key: lock[key].changed(enabled=False) for key in with_needs(lock, named) if key not in before}
    held = {key: before[key].changed(origin="variable", request=named[key].request) for key in named if key in before}
    return {**before, **needed, **held}


def describe_change(before: Lock, after: Lock) -> str:
    sentences = [f"Removed {old.title}." for key, old in before.items() if key not in after]
    for key, new in after.items():
        if key not in before:
            sentences.append(f"Added {new.title} {new.version}.")
        elif new.sha512 != before[key].sha512:
            sentences.append(f"Changed {new.title} from {before[key].version} to {new.version}.")
        elif new.enabled != before[key].enabled:
            sentences.append(f"{'Enabled' if new.enabled else 'Disabled'} {new.title}.")
    return " ".join(sentences) or "Nothing has changed, since these versions are locked already."


def with_needs(lock: Lock, keys: Iterable[str]) -> set[str]:
    found, waiting = set(), list(keys)
    while waiting:
        if (key := waiting.pop()) in lock and key not in found:
            found.add(key)
            waiting += lock[key].needs
    return found


def needed_by(lock: Lock, plugin: Plugin) -> list[Plugin]:
    # Two plugins may need each other, and then neither could ever go.
    return [each for each in lock.values() if plugin.id in each.needs and each.id not in plugin.needs]


def _require_unneeded(plugin: Plugin, users: list[Plugin], verb: str) -> None:
    if users:
        raise PluginError(f"{plugin.title} is needed by {', '.join(each.title for each in users)}. {verb} that first.")
