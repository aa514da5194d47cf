"""Put an archive's world, bot memory and overlay in place. The server and the bots must be down."""

import contextlib
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from stacks.context import Context
from stacks.minecraft import properties, world
from stacks.minecraft.backups import archive, snapshot, swap
from stacks.minecraft.backups.archive import BadArchive, Members
from stacks.minecraft.backups.store import Backup
from stacks.minecraft.folder import ServerFolder

_MAX_SETTINGS_BYTES = 16 << 20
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
        swap.clear(self._targets(folder).values())

    def check(self, backup: Backup, folder: ServerFolder, max_bytes: float) -> None:
        """Find what would refuse the restore, before anybody is disconnected for it."""
        with archive.opened(backup.path) as opened:
            archive.require_space(folder.world.resolve(), archive.size_of(_contents(opened, max_bytes)))
            archive.verify(opened, backup.manifest)

    def restore(self, backup: Backup, folder: ServerFolder, max_bytes: float) -> None:
        with self._swapping(folder) as targets, archive.opened(backup.path) as opened:
            found = _contents(opened, max_bytes)
            for name in set(targets) - {*folder.world_folders(), archive.BOTS, archive.OVERLAY}:
                del targets[name]
            _stage(opened, found, targets, backup)

    def heal(self, backup: Backup, folder: ServerFolder, max_bytes: float) -> None:
        """Like a restore, but settings come back only where the disk has none."""
        with self._swapping(folder) as targets, archive.opened(backup.path) as opened:
            found = _contents(opened, max_bytes)
            if PurePosixPath("world", world.LEVEL_FILE) not in found:
                raise BadArchive(f"Its world has no {world.LEVEL_FILE}.")
            for name in set(targets) - {*folder.world_folders(), archive.BOTS}:
                if targets[name].exists():
                    del targets[name]
            _stage(opened, found, targets, backup)
            self._set_aside(targets, folder)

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
        if in_setting and (not is_setting or entry.is_dir() or entry.file_size > _MAX_SETTINGS_BYTES):
            raise BadArchive(f"{str(path)[:200]!r} in the archive is no settings file.")
        if len(path.parts) == 1 and path.name.startswith(("world", archive.BOTS)) and not entry.is_dir():
            raise BadArchive(f"{path.name[:200]!r} in the archive is no folder.")
    if not any(path.is_relative_to("world") and not entry.is_dir() for path, entry in found.items()):
        raise BadArchive("The archive holds no world.")
    return found


def _stage(opened: zipfile.ZipFile, found: Members, targets: dict[str, Path], backup: Backup) -> None:
    archive.require_complete(opened, backup.manifest)
    archive.require_space(targets["world"], archive.size_of(found))
    for name, target in list(targets.items()):
        contents = archive.under(found, PurePosixPath(name))
        archive.extract(opened, contents, swap.staged(target), durable=True)
        if name == archive.OVERLAY and not contents:
            del targets[name]
        if name.startswith(archive.SERVER) and contents:
            _make_portable(PurePosixPath(name).name, swap.staged(target))
    world.mark(swap.staged(targets["world"]), backup.manifest.world_id, backup.manifest.version)


def _make_portable(name: str, file: Path) -> None:
    try:
        file.write_bytes(snapshot.portable(name, file.read_bytes()))
    except properties.PropertiesError as error:
        raise BadArchive(str(error)) from error
