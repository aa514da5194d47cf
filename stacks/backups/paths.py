"""A file or a folder of the server, as a part that is restored alone."""

import filecmp
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from common.errors import Invalid
from stacks import lasting
from stacks.backups import restoring, swap
from stacks.backups.backup import Backup
from stacks.backups.layout import FILES, MAIN, WORLDS
from stacks.backups.parts import Look
from stacks.backups.vault import Vault
from stacks.minecraft import world
from stacks.minecraft.runnable import why_it_could_run
from storage.errors import BackupError, Damaged

_NAMED = 20


@dataclass(frozen=True)
class ServerPath:
    title: str  # within the server's folder
    name: str  # in a backup
    may_run: bool
    locked: Collection[str]  # the paths that the Plugins tab looks after

    @classmethod
    def of(cls, vault: Vault, typed: str, *, may_run: bool, locked: Collection[str]) -> Self:
        steps = [step for step in typed.strip().replace("\\", "/").split("/") if step not in ("", ".")]
        path, server, main = "/".join(steps), vault.folder.path, vault.position.world
        if not steps or ".." in steps or not path.isprintable() or len(path) > 1000:
            raise Invalid("Name a file or a folder inside the server's folder, such as plugins/LuckPerms.")
        if (kept := lasting.in_server(server, path)) is not lasting.WORLD:
            fix = "Use Settings… beside a backup." if kept is lasting.STATE else "The server makes it again."
            raise Invalid(f"{path} is not restored as a file. {fix}")
        worlds = {main.name + unit.removeprefix("world"): unit for unit in MAIN}
        if steps[0] not in worlds and (server / steps[0] / world.LEVEL_FILE).exists():
            return cls(path, f"{WORLDS}/{path}", may_run, locked)
        if path in worlds:
            raise Invalid(f"{path} is the world. Restore an area of it, or the whole backup.")
        return cls(path, "/".join([worlds.get(steps[0], f"{FILES}/{steps[0]}"), *steps[1:]]), may_run, locked)

    def look(self, backup: Backup) -> Look:
        return {name: file.content for name, file in self._files(backup).items()}

    def compare(self, then: Look, now: Look) -> dict[str, Any]:
        kinds = {
            "changed": [name for name in then if name in now and then[name] != now[name]],
            "brought back": [name for name in then if name not in now],
            "removed": [name for name in now if name not in then],
        }
        said = [
            f"{kind.capitalize()}: {', '.join(map(self._shown, names[:_NAMED]))}"
            + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
            for kind, names in kinds.items()
            if names
        ]
        return {"summary": f"{'. '.join(said)}." if then and said else "" if then else "It was not there."}

    def fetch(self, vault: Vault, backup: Backup, stage: swap.Stage) -> Callable[[], None]:
        files, there = self._files(backup), vault.layout(vault.position.world)
        if not files and backup.reason != "safety":  # which undoes a restore, whatever was there
            raise BackupError(f"There is no {self.title} in {backup.title}. Choose another.")
        places = {name: place for name in files if (place := there.place(name))}
        stage.add(places.values())
        staged = {name: stage.targets[place] for name, place in places.items()}
        if torn := restoring.write(backup, files, staged, there.server, vault.progress):
            raise Damaged(f"In {backup.title}, {self._shown(min(torn))} is damaged. Choose another.")
        for name, place in places.items():
            if not (place.is_file() and filecmp.cmp(place, staged[name], shallow=False)):
                self._require_allowed(self._shown(name), staged[name], place)

        def remove_newer() -> None:
            newer = [name for name in there.listing() if self._holds(name) and name not in files]
            stage.add(filter(None, (there.place(name) for name in newer if self._shown(name) not in self.locked)))

        return remove_newer

    def restored(self, vault: Vault) -> None:
        """Nothing else knows of it."""

    def _require_allowed(self, path: str, content: Path, existing: Path) -> None:
        if path in self.locked:
            raise BackupError(f"{path} is a locked plugin. Use the Plugins tab, or restore a backup with plugins.")
        if existing.is_dir():
            raise BackupError(f"{path} is a folder now. Delete it first.")
        if not self.may_run and (why := why_it_could_run(PurePosixPath(path), content, existing)):
            raise BackupError(f"{path} could run on the server: {why}. To allow that, set PANEL_INSTALLS=1.")

    def _files(self, backup: Backup) -> dict[str, Any]:
        return {name: file for name, file in backup.files(self.name).items() if self._holds(name)}

    def _holds(self, name: str) -> bool:
        is_ours = name.rpartition("/")[2].startswith(("craftdeck", ".craftdeck"))
        return f"{name}/".startswith(f"{self.name}/") and not name.endswith("/") and not is_ours

    def _shown(self, name: str) -> str:
        return self.title + name[len(self.name) :]
