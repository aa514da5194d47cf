"""Put a backup's files in place, as one change, after a safety copy that has been read back."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from common.errors import InstallFailed
from common.units import MB
from stacks.backups import importing, layout, salvage, swap
from stacks.backups.backup import Backup, File
from stacks.backups.layout import BOTS, FILES, MAIN, WORLDS, Layout
from stacks.backups.vault import Vault
from stacks.minecraft import properties, releases, world
from stacks.minecraft.flavours import flavour_of
from storage import lineage
from storage.errors import BackupError, Damaged

SPARE_BYTES = 16 * MB  # left free, so that the server can still save
_ADD_ONS = ("plugins", "mods", "config", ".craftdeck-plugins.json")  # going back to before there were any removes them


def journal_of(work: Path) -> Path:
    return work / "restore.json"


def require_fit(vault: Vault, backup: Backup) -> None:
    ours, flavour, saved = vault.folder.flavour, backup.manifest.flavour, backup.manifest.version
    if flavour != ours and backup.reason != "import":
        raise BackupError(
            f"That backup is of the {flavour} world. Choose the flavour {flavour} on the Options tab, "
            f"or download it and import it to move that world to {ours}."
        )
    sandbox = flavour_of(ours).fixed_version
    fixed, sources = sandbox or vault.minecraft.version, vault.minecraft.sources
    with contextlib.suppress(InstallFailed):  # with no network to compare snapshots, the start will tell
        if saved and fixed and saved != fixed and (sandbox or releases.is_older(fixed, saved, sources)):
            fix = "Choose Vanilla or Paper" if sandbox else f"Choose the version {saved}"
            raise BackupError(f"That world is from {saved}, and this server runs {fixed}. {fix} on the Options tab.")


class Unpacking:
    """One backup on its way to the disk."""

    def __init__(self, vault: Vault, backup: Backup, stage: swap.Stage) -> None:
        self.backup, self.stage, self._vault = backup, stage, vault
        self.files = backup.files()
        self.losses: list[str] = []
        main, then = vault.folder.world, vault.folder.path / backup.manifest.folder
        # If level-name has moved on to what was then a further world, each goes back to the folder that it had.
        moved_on = f"{WORLDS}/{main.name}/{world.LEVEL_FILE}" in self.files and layout.is_world_name(then.name)
        self.layout = vault.layout(then if moved_on else main)

    def worlds(self) -> set[str]:
        """Its worlds, and the bots' memory of them. The dimensions and bots that it lacks are removed."""
        held = (name for name in self.files if name.startswith(WORLDS) or layout.is_memory(name))
        return {*self.layout.played(), *map(layout.unit_of, held)}

    def server_files(self) -> set[str]:
        """Its plugins, mods and other files. Those that have been added to their folders since are removed."""
        then = {name for name in self.files if name.startswith(f"{FILES}/")}
        folders = {*_ADD_ONS, *(name.split("/")[1] for name in then)}
        now = {name for name in self.layout.listing() if name.startswith(f"{FILES}/") and name.split("/")[1] in folders}
        return then | now

    def missing(self, names: Iterable[str]) -> set[str]:
        """The units of `names` that the disk lacks."""
        places = {unit: self.layout.place(unit) for unit in map(layout.unit_of, names)}
        return {unit for unit, place in places.items() if place and not os.path.lexists(place)}

    def put(self, units: Iterable[str], olders: Iterable[Backup] | None = None) -> None:
        """Stage these. What is damaged is refused, or with `olders` is taken from those, and noted in `losses`."""
        targets = {unit.rstrip("/"): place for unit in units if (place := self.layout.place(unit))}
        # An empty folder of the backup is made if it is missing, and a folder that is there goes only file by file.
        targets = {unit: place for unit, place in targets.items() if not (unit.startswith(FILES) and place.is_dir())}
        self.stage.add(targets.values())
        paths = {
            name: self.stage.targets[targets[unit]] / name[len(unit) :].strip("/")
            for name in self.files
            if (unit := layout.unit_of(name)) in targets
        }
        torn = write(self.backup, self.files, paths, self.layout.main, self._vault.progress)
        if torn and olders is None:
            names = ", ".join(sorted(torn)[:3])
            raise Damaged(f"In {self.backup.title}, {names} cannot be read whole. Restore another, or only a part.")
        self.losses += salvage.mend(torn, paths, olders or ())
        if "world" in targets:
            self._finish_world(self.stage.targets[targets["world"]])

    def keep_online_mode(self) -> None:
        """Of an import. On an offline server each of its players would be somebody new, with an empty inventory."""
        if self.backup.manifest.online_mode:
            now = file.read_bytes() if (file := self._vault.folder.properties_file).exists() else b""
            self.stage.write(file, properties.edit(now, {"online-mode": "true"}))

    def _finish_world(self, staged: Path) -> None:
        manifest = self.backup.manifest
        if not world.exists(staged) or not (self.backup.reason == "safety" or (staged / world.LEVEL_FILE).is_file()):
            raise Damaged(f"Its world has no {world.LEVEL_FILE}.")
        level = world.level_of(staged)
        is_foreign = "SandboxFormat" not in level and (level or self.backup.reason == "import")
        if flavour_of(self._vault.folder.flavour).built_in and is_foreign:
            raise BackupError("The sandbox runs only its own worlds. Choose Vanilla or Paper on the Options tab.")
        world.mark(staged, manifest.world_id, manifest.version)


def write(
    backup: Backup, files: Mapping[str, File], paths: Mapping[str, Path], folder: Path, progress: Callable[[str], None]
) -> salvage.Torn:
    """Write those of `files` that have a path, on the disk of `folder`. Returns the holes in each that has any."""
    torn, total, done = {}, sum(files[name].size for name in paths), 0
    require_space(folder, total)
    for name, parts in backup.read({name: files[name] for name in paths}):
        progress(f"Unpacking {backup.title}: {done / MB:,.0f} of {total / MB:,.0f} MB")
        done += files[name].size
        if name.endswith("/"):
            paths[name].mkdir(parents=True, exist_ok=True)
        elif holes := salvage.write_file(paths[name], parts, executable=files[name].executable):
            torn[name] = holes
    return torn


def write_out(backup: Backup, folder: Path, olders: Iterable[Backup] = ()) -> list[str]:
    """As an ordinary server's folder, with the bots' memory and the overlay in it too. Returns what was damaged."""
    there = Layout(folder, folder / backup.manifest.folder, folder)
    files = backup.files()
    paths = {name: place for name in files if (place := there.place(name))}
    losses = salvage.mend(write(backup, files, paths, folder, lambda _: None), paths, olders)
    properties.update(folder / "server.properties", {"level-name": backup.manifest.folder})
    return losses


def require_space(folder: Path, needed: int) -> None:
    usage = shutil.disk_usage(layout.nearest_existing(folder))
    if usage.total and usage.free < needed + SPARE_BYTES:  # some bucket mounts state no size
        raise BackupError(
            f"{folder} has {usage.free / MB:,.0f} MB free, and {(needed + SPARE_BYTES) / MB:,.0f} MB are needed. "
            "Free some space, for example by deleting old backups."
        )


def restore(vault: Vault, backup: Backup, *, whole: bool = False, may_run: bool = False) -> None:
    """The worlds and the bots' memory, and with `whole` the plugins, mods and their data. No setting changes."""
    with changing(vault, backup, f"Before restoring {backup.title}") as change:
        unpacking = Unpacking(vault, backup, change.stage)
        units = unpacking.worlds()
        if backup.reason == "import":
            importing.require_only_data(() if may_run else unpacking.files)
            units |= unpacking.missing(name for name in unpacking.files if name.startswith(BOTS))  # schematics
        if (is_wiped := not vault.has_world()) or vault.position.state.provisional:  # so it has no plugins either
            units |= unpacking.missing(name for name in unpacking.files if name.startswith(f"{FILES}/"))
        unpacking.put(units | (unpacking.server_files() if whole else set()))
        if not backup.has_plugins:
            _heal_the_rest(vault, change.stage)
        with change.made(before=unpacking.keep_online_mode):
            vault.position.replaced(backup)
            vault.position.supersede(each.stamp for each in vault.lineage() if is_wiped)
            if whole:
                vault.server.plugins_restored()


def start_new_world(vault: Vault) -> None:
    with changing(vault, None, "Before a new world") as change:
        there = vault.layout(vault.folder.world)
        change.stage.add(filter(None, map(there.place, there.played())))
        _heal_the_rest(vault, change.stage)
        with change.made(before=vault.folder.allow_new_world):
            vault.position.abandon(vault.lineage())


def fill_in(vault: Vault, stage: swap.Stage, backups: Iterable[Backup], *, has_main: bool) -> list[str]:
    """Stage the plugins and the other worlds that the disk lacks, from the first of `backups` that has them.

    `has_main` says that the main world is seen to. Returns what was damaged.
    """
    theirs, main = [each for each in backups if each.has_plugins], vault.folder.world
    for at, backup in enumerate(theirs):
        with contextlib.suppress(Damaged):
            unpacking, parts = Unpacking(vault, backup, stage), [FILES, WORLDS]
            if backup.manifest.folder != main.name and not has_main:  # level-name has moved on
                unpacking.layout = vault.layout(vault.folder.path / backup.manifest.folder)
                parts += [BOTS, *MAIN]
            missing = unpacking.missing(name for name in unpacking.files if name.split("/")[0] in parts)
            staged = {*stage.targets, main.resolve()}
            unpacking.put([unit for unit in missing if unpacking.layout.place(unit) not in staged], theirs[at + 1 :])
            return unpacking.losses
    return []


def _heal_the_rest(vault: Vault, stage: swap.Stage) -> None:
    """A wiped disk that has not been healed lacks the plugins' data and the further worlds too."""
    if not vault.has_world() and not vault.position.state.stamp:
        fill_in(vault, stage, lineage.best_first(vault.lineage()), has_main=True)


class Change:
    """The slow work is done while the server runs. It is stopped only for `made`."""

    def __init__(self, vault: Vault, stage: swap.Stage, label: str) -> None:
        self.stage, self._vault, self._label = stage, vault, label
        self._checked = False  # whether all that the safety copy builds on has been read back
        # This comes first, since it also stores again what the backup that is to be restored may need.
        with contextlib.suppress(BackupError, OSError):
            vault.catalog.scan()
            vault.take_whole(partial(vault.take, "automatic"))
            self._checked = True

    @contextlib.contextmanager
    def made(self, before: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Stop the server, take the safety copy, call `before`, and swap. The body runs while it is still down."""
        vault = self._vault
        vault.progress("Stopping the server")
        with vault.server.stopped("A backup is being restored."):
            if vault.has_world():
                vault.record(f"Took a safety copy, {self._safety_copy().title}.")
            before()
            self.stage.commit()
            yield
            try:  # otherwise a wiped disk would get the safety copy, and undo the change
                if vault.folder.has_world():
                    vault.take("restored", held=True)
            except (BackupError, OSError) as error:
                vault.record(f"The restored world could not be backed up yet. {error}", alert=True)

    def _safety_copy(self) -> Backup:
        vault, spare = self._vault, self._vault.catalog.spare
        vault.progress("Taking a safety copy")
        take = partial(vault.take, "safety", self._label, held=True)
        try:
            return take() if self._checked else vault.take_whole(take)
        except BackupError as error:
            vault.record(f"The store refused the safety copy, so it stays on this disk. {error}", alert=True)
            return vault.take_whole(partial(take, shelf=spare))


@contextlib.contextmanager
def changing(vault: Vault, source: Backup | None, label: str) -> Iterator[Change]:
    with (
        vault.catalog.using(source) if source else contextlib.nullcontext(),
        swap.staging(journal_of(vault.work)) as stage,
    ):
        yield Change(vault, stage, label)
