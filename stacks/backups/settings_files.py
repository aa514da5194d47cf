"""The settings that a backup holds, and how they differ from today's."""

import difflib
from pathlib import Path

from stacks.backups.backup import Backup
from stacks.backups.layout import OVERLAY, SERVER, SERVER_FILES, portable
from stacks.minecraft import players, properties
from stacks.minecraft.folder import MANAGED, ServerFolder
from storage.errors import Damaged

_MAX_BYTES = 16 << 20
_NO_CHANGES = b"format: 1\nchanges: {}\n"


def changes(backup: Backup, folder: ServerFolder, overlay: Path) -> dict[Path, bytes]:
    """The files that restoring its settings would change, with their new content."""
    paths = {OVERLAY: overlay}
    if backup.manifest.flavour == folder.flavour or backup.reason == "import":
        paths |= {f"{SERVER}/{name}": folder.path / name for name in SERVER_FILES}
    held = {**backup.files(OVERLAY), **backup.files(f"{SERVER}/")}
    files = {name: file for name, file in held.items() if name in paths}
    if any(file.size > _MAX_BYTES for file in files.values()):
        raise Damaged("A settings file in the backup is too large to be one.")
    wanted = {paths[name]: data for name, data in backup.contents(files).items()}
    if backup.reason != "import" and overlay.exists():  # what an import lacks says nothing about this panel
        wanted.setdefault(overlay, _NO_CHANGES)
    if then := wanted.pop(file := folder.properties_file, None):  # passwords, and what names the world, stay
        now, values = folder.properties(), properties.parse(portable(file.name, then))
        if differing := {key: value for key, value in values.items() if key not in MANAGED and now.get(key) != value}:
            wanted[file] = properties.edit(_read(file), differing)
    former = {name.casefold() for name in folder.recalled("former_bots")}  # anyone could join under such a name
    for file in wanted.keys() & {folder.path / players.LISTS[title] for title in ("allowed", "operators")}:
        entries = players.parse_list(wanted[file])
        if len(kept := [each for each in entries if players.name_of(each).casefold() not in former]) < len(entries):
            wanted[file] = players.format_list(kept)
    return {path: data for path, data in wanted.items() if data != _read(path)}


def difference(changed: dict[Path, bytes]) -> str:
    def lines(path: Path, data: bytes) -> list[str]:
        return portable(path.name, data).decode(errors="replace").splitlines()

    return "\n".join(
        line
        for path, data in changed.items()
        for line in difflib.unified_diff(
            lines(path, _read(path)), lines(path, data), f"{path.name} now", f"{path.name} then", lineterm="", n=2
        )
    )


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
