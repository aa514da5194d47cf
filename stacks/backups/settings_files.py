"""The operator's choices that lie in the server's folder, and the settings that a backup holds."""

import difflib
from pathlib import Path, PurePosixPath

from stacks.backups import archive, snapshot
from stacks.backups.archive import BadArchive
from stacks.backups.archives import Backup
from stacks.backups.catalog import CheckpointBackup
from stacks.minecraft import properties
from stacks.minecraft.folder import ServerFolder

CHOICES = (*snapshot.SERVER_FILES, "eula.txt", "craftdeck.json", ".craftdeck-new-world")
MAX_BYTES = 16 << 20
_NAMES = (archive.OVERLAY, *(f"{archive.SERVER}/{name}" for name in snapshot.SERVER_FILES))
_OURS = ("server-port", "server-ip", "online-mode")  # each start writes them


def stored(backup: Backup) -> dict[str, bytes]:
    """By their names in an archive."""
    if isinstance(backup, CheckpointBackup):
        files = {name: item for name, item in backup.engine.files(backup.checkpoint).items() if name in _NAMES}
        return {name: b"".join(content) for name, content in backup.engine.read(backup.checkpoint, files)}
    with backup.opened() as opened:
        found = archive.members(opened, float("inf"))
        entries = {name: found[PurePosixPath(name)] for name in _NAMES if PurePosixPath(name) in found}
        if any(entry.file_size > MAX_BYTES for entry in entries.values()):
            raise BadArchive("A settings file in the archive is too large to be one.")
        return {name: opened.read(entry) for name, entry in entries.items()}


def changes(backup: Backup, folder: ServerFolder, overlay: Path) -> dict[Path, bytes]:
    """The files that restoring its settings would change, with their new content."""
    found, changed = stored(backup), {}
    for name in _NAMES:
        path = overlay if name == archive.OVERLAY else folder.path / PurePosixPath(name).name
        now, then = _read(path), found.get(name)
        if path != overlay and backup.manifest.flavour != folder.flavour:
            continue
        if path == folder.properties_file and then is not None:  # passwords, and what names the world, stay
            wanted = properties.parse(snapshot.portable(path.name, then))
            values = properties.parse(now)
            differing = {key: value for key, value in wanted.items() if key not in _OURS and values.get(key) != value}
            then = properties.edit(now, differing) if differing else now
        elif then is None:
            then = b"format: 1\nchanges: {}\n" if path == overlay and now else now
        if then != now:
            changed[path] = then
    return changed


def difference(changed: dict[Path, bytes]) -> str:
    def lines(path: Path, data: bytes) -> list[str]:
        return snapshot.portable(path.name, data).decode(errors="replace").splitlines()

    return "\n".join(
        line
        for path, data in changed.items()
        for line in difflib.unified_diff(
            lines(path, _read(path)), lines(path, data), f"{path.name} now", f"{path.name} then", lineterm="", n=2
        )
    )


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
