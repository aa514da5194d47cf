"""Makes the server's folder match the lock. This happens only before a start, so a running server keeps its files."""

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from common.downloads import matches
from common.errors import InstallFailed
from stacks.install.blobs import Blobs
from stacks.install.plugins import jars, lock
from stacks.install.plugins.lock import Lock, Plugin, PluginError, Record
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.folder import ServerFolder
from supervisor.spec import Preparation


@dataclass(frozen=True)
class Installation:
    server: ServerFolder

    @property
    def jar_folder(self) -> str | None:
        """`plugins` or `mods`. None if the server loads no jars."""
        return flavour_of(self.server.flavour).mod_folder

    @property
    def loaders(self) -> tuple[str, ...]:
        return flavour_of(self.server.flavour).mod_loaders

    @property
    def record(self) -> Path:
        """The lock as it was last installed. It is in the server's folder, so it travels with the jars."""
        return self.server.path / ".craftdeck-plugins.json"

    def installed(self) -> Lock:
        return Record.read(self.record).plugins or {}

    def path_of(self, plugin: Plugin) -> Path:
        folder = self.server.world / "datapacks" if plugin.data_pack else self.server.path / (self.jar_folder or "")
        return folder / plugin.file

    def unlisted(self) -> list[Path]:
        """Jars that were put there by hand."""
        ours = {plugin.file for plugin in self.installed().values() if plugin.enabled}
        found = (self.server.path / self.jar_folder).glob("*.jar") if self.jar_folder else ()
        return sorted(jar for jar in found if jar.name not in ours and jar.is_file() and not jar.is_symlink())

    def gather(self, plugins: Lock, blobs: Blobs, preparation: Preparation) -> dict[Plugin, Path]:
        """The files that must be copied in. All are found before the folder is touched."""
        sources = {}
        for plugin in (each for each in plugins.values() if each.enabled):
            target = self.path_of(plugin)
            if target.is_file() and matches(target, ("sha512", plugin.sha512)):
                blobs.add(target)
                continue
            if not blobs.find(plugin.sha512, preparation.progress):
                if not plugin.url:  # the store may only be slow, so the start is tried again
                    raise InstallFailed(
                        f"The uploaded file of {plugin.title} is neither on the disk nor in the store. "
                        "Upload it again, or remove it, in the Plugins tab."
                    )
                blobs.download(plugin.url, plugin.file, plugin.sha512, preparation.progress)
            sources[plugin] = blobs.path(plugin.sha512)
        return sources

    def install(self, plugins: Lock, sources: dict[Plugin, Path], preparation: Preparation) -> None:
        before, after = self.installed(), lock.files_of(plugins)
        self._set_aside_twins(list(sources), preparation)
        for old in before.values():
            if old.enabled and old.file not in {file for file, _ in after}:
                self.path_of(old).unlink(missing_ok=True)
                preparation.log(f"Removed {old.title} {old.version}.")
        # First, so that a later start knows of every jar that this one copied, even if it was cut short.
        if plugins != before or not self.record.exists():
            Record(plugins=plugins).write(self.record)
        for plugin, source in sources.items():
            target = self.path_of(plugin)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copyfile(source, target)
            preparation.log(f"Installed {plugin.title} {plugin.version}.")

    def _set_aside_twins(self, new: list[Plugin], preparation: Preparation) -> None:
        for jar in self.unlisted() if new else ():
            name = ""
            with contextlib.suppress(PluginError):
                name = jars.describe(jar, jar.name, self.loaders).name.lower()
            if any(plugin.name.lower() == name or plugin.file == jar.name for plugin in new):
                jar.replace(jar.with_name(f"{jar.name}.replaced"))
                preparation.log(f"{jar.name} is now {jar.name}.replaced, since a locked version takes its place.")
