"""Put a backup's worlds and bot memory in place. The server and the bots must be down."""

import contextlib
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from stacks.backups import archive, contents, settings_files, snapshot, swap
from stacks.backups.archive import BadArchive, Members
from stacks.backups.archives import Backup
from stacks.backups.catalog import CheckpointBackup
from stacks.context import Context
from stacks.minecraft import properties, world
from stacks.minecraft.folder import WORLD_SUFFIXES, ServerFolder
from storage.capture import Item

_ADD_ONS = ("plugins", "mods", "config")  # going back to before there were any removes them
_MARKER = PurePosixPath("world", world.MARKER_FILE)


class Restorer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._journal = context.workdir("minecraft") / "restore.json"

    def recover(self) -> bool:
        """Finish a restore that a killed panel had committed to."""
        return swap.recover(self._journal)

    def tidy(self, folder: ServerFolder) -> None:
        """Remove what a killed panel had unpacked and not committed to."""
        self.recover()
        beside = [path for end in ("incoming", "outgoing") for path in folder.path.glob(f".*.{end}")]
        swap.clear([*self._targets(folder).values(), *(path.with_name(path.stem[1:]) for path in beside)])

    def check(self, backup: Backup, folder: ServerFolder, max_bytes: float) -> None:
        """Find what would refuse the restore, before anybody is disconnected for it."""
        if isinstance(backup, CheckpointBackup):
            backup.engine.require_whole(backup.checkpoint)
            archive.require_space(folder.world.resolve(), backup.size)
            return
        with backup.opened() as opened:
            archive.require_space(folder.world.resolve(), archive.size_of(_contents(opened, max_bytes)))
            archive.verify(opened, backup.manifest)

    def restore(self, backup: Backup, folder: ServerFolder, max_bytes: float, *, whole: bool = False) -> None:
        """No setting changes. With `whole`, a checkpoint's plugins, mods and other files come back too."""
        with self._swapping(folder) as targets:
            for name in set(targets) - {*folder.world_folders(), archive.BOTS}:
                del targets[name]
            _stage_any(backup, targets, folder, max_bytes, whole=whole)

    def heal(self, backup: Backup, folder: ServerFolder, max_bytes: float) -> None:
        """Like a restore, but the backup's settings come back where the disk has none. An import's never do."""
        with self._swapping(folder) as targets:
            for name in set(targets) - {*folder.world_folders(), archive.BOTS}:
                if targets[name].exists() or backup.manifest.reason == "import":
                    del targets[name]
            _stage_any(backup, targets, folder, max_bytes, whole=False)
            if not (swap.staged(targets["world"]) / world.LEVEL_FILE).exists():
                raise BadArchive(f"Its world has no {world.LEVEL_FILE}.")
            self._set_aside(targets, folder)

    def fill_in(self, backup: CheckpointBackup, folder: ServerFolder, *, worlds: bool) -> None:
        """Bring back each plugin, mod and other file that the disk lacks, and perhaps the further worlds."""
        places = {}
        for name, item in backup.engine.files(backup.checkpoint).items():
            part, _, rest = name.partition("/")
            is_further = (
                part == contents.WORLDS and folder.path / rest.split("/")[0] not in folder.world_folders().values()
            )
            if (part == contents.FILES or (worlds and is_further)) and not os.path.lexists(folder.path / rest):
                places[name] = item, folder.path / rest
        _extract(backup, places, in_use=True)

    def erase(self, folder: ServerFolder) -> None:
        """Remove the world and the bots' memory of it."""
        with self._swapping(folder) as targets:
            for name in set(targets) - {*folder.world_folders(), archive.BOTS}:
                del targets[name]
            folder.allow_new_world()

    def _targets(self, folder: ServerFolder) -> dict[str, Path]:
        """By their names in an archive. Links are followed, so that a world on another disk stays there."""
        targets = {
            **folder.world_folders(),
            archive.BOTS: self._context.bot_memory,
            archive.OVERLAY: self._context.overlay_file,
            **{f"{archive.SERVER}/{name}": folder.path / name for name in snapshot.SERVER_FILES},
        }
        return {name: path.resolve() for name, path in targets.items()}

    @contextlib.contextmanager
    def _swapping(self, folder: ServerFolder) -> Iterator[dict[str, Path]]:
        """The body stages replacements, and deletes from the dict what is to stay as it is."""
        self.tidy(folder)
        targets = self._targets(folder)
        try:
            yield targets
            swap.commit(self._journal, targets.values())
        finally:
            if not self._journal.exists():
                swap.clear(targets.values())

    def _set_aside(self, targets: dict[str, Path], folder: ServerFolder) -> None:
        """With no world there can be no safety copy, so keep what is left of one, and the bots' memory."""
        for name in (*folder.world_folders(), archive.BOTS):
            if world.exists(targets[name]):
                kept = self._context.workdir("minecraft") / "before-healing" / name
                shutil.rmtree(kept, ignore_errors=True)
                shutil.copytree(targets[name], kept, symlinks=True)


def _contents(opened: zipfile.ZipFile, max_bytes: float) -> Members:
    found = {path: entry for path, entry in archive.members(opened, max_bytes).items() if path != _MARKER}
    for path, entry in found.items():
        is_setting = path == PurePosixPath(archive.OVERLAY) or path.parent == PurePosixPath(archive.SERVER)
        in_setting = path.is_relative_to(archive.OVERLAY) or path.parent.is_relative_to(archive.SERVER)
        if in_setting and (not is_setting or entry.is_dir() or entry.file_size > settings_files.MAX_BYTES):
            raise BadArchive(f"{str(path)[:200]!r} in the archive is no settings file.")
        if len(path.parts) == 1 and path.name.startswith(("world", archive.BOTS)) and not entry.is_dir():
            raise BadArchive(f"{path.name[:200]!r} in the archive is no folder.")
    if not any(path.is_relative_to("world") and not entry.is_dir() for path, entry in found.items()):
        raise BadArchive("The archive holds no world.")
    return found


def _stage_any(
    backup: Backup, targets: dict[str, Path], folder: ServerFolder, max_bytes: float, *, whole: bool
) -> None:
    if isinstance(backup, CheckpointBackup):
        _stage_checkpoint(backup, targets, folder, whole)
        return
    with backup.opened() as opened:
        _stage(opened, _contents(opened, max_bytes), targets, backup)


def _stage_checkpoint(backup: CheckpointBackup, targets: dict[str, Path], folder: ServerFolder, whole: bool) -> None:
    files = backup.engine.files(backup.checkpoint)
    parts = (contents.WORLDS, contents.FILES) if whole else (contents.WORLDS,)
    further = {"/".join(name.split("/")[:2]) for name in files if name.split("/")[0] in parts}
    further |= {f"{contents.FILES}/{name}" for name in _ADD_ONS if whole}
    then = Path(str(backup.checkpoint.about.get("folder"))).name
    if f"{contents.WORLDS}/{folder.world.name}" in further and then.strip("."):
        # level-name has moved on to what was then a further world, so each goes back to the folder that it had.
        targets |= {f"world{suffix}": (folder.path / f"{then}{suffix}").resolve() for suffix in WORLD_SUFFIXES}
    for name in sorted(further):
        if (path := (folder.path / name.partition("/")[2]).resolve()) not in targets.values():
            targets[name] = path
    places = {}
    for name, item in files.items():
        steps = name.rstrip("/").split("/")
        for depth in (1, 2):
            if target := targets.get("/".join(steps[:depth])):
                places[name] = item, swap.staged(target).joinpath(*steps[depth:])
                break
    if archive.OVERLAY not in files:
        targets.pop(archive.OVERLAY, None)
    archive.require_space(targets["world"], sum(item.size for item, _ in places.values()))
    _extract(backup, places, in_use=False)


def _extract(backup: CheckpointBackup, places: Mapping[str, tuple[Item, Path]], *, in_use: bool) -> None:
    """In a folder that is `in_use`, a file appears whole or not at all."""
    for name, content in backup.engine.read(backup.checkpoint, {name: item for name, (item, _) in places.items()}):
        item, path = places[name]
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            written = path.with_name(".craftdeck.tmp") if in_use else path
            with written.open("wb", buffering=1 << 20) as file:
                file.writelines(content)
                os.fchmod(file.fileno(), 0o755 if item.executable else 0o644)
                file.flush()
                os.fsync(file.fileno())
            if in_use:
                written.replace(path)


def _stage(opened: zipfile.ZipFile, found: Members, targets: dict[str, Path], backup: Backup) -> None:
    archive.require_complete(opened, backup.manifest)
    archive.require_space(targets["world"], archive.size_of(found))
    for name, target in list(targets.items()):
        entries = archive.under(found, PurePosixPath(name))
        archive.extract(opened, entries, swap.staged(target), durable=True)
        if name == archive.OVERLAY and not entries:
            del targets[name]
        if name.startswith(archive.SERVER) and entries:
            _make_portable(PurePosixPath(name).name, swap.staged(target))
    world.mark(swap.staged(targets["world"]), backup.manifest.world_id, backup.manifest.version)


def _make_portable(name: str, file: Path) -> None:
    try:
        file.write_bytes(snapshot.portable(name, file.read_bytes()))
    except properties.PropertiesError as error:
        raise BadArchive(str(error)) from error
