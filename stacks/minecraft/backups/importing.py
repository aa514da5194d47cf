"""Find the world in a zip file, however it was zipped, and lay it out as a backup."""

import zipfile
from pathlib import Path, PurePosixPath

from stacks.minecraft import world
from stacks.minecraft.backups import archive
from stacks.minecraft.backups.archive import BackupError, Manifest, Members
from stacks.minecraft.folder import WORLD_SUFFIXES

_CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", world.LOCK_FILE, world.MARKER_FILE}


def unpack(path: Path, target: Path, max_bytes: float) -> Manifest | None:
    """Returns the manifest if the zip file is one of our backups."""
    with archive.opened(path) as opened:
        found = {
            name: entry
            for name, entry in archive.members(opened, max_bytes, windows_paths=True).items()
            if not _CLUTTER.intersection(name.parts) and not name.name.startswith("._")
        }
        root = _world_root(found)
        sources = {"world": root}
        if root.name:
            sources |= {f"world{suffix}": root.with_name(root.name + suffix) for suffix in WORLD_SUFFIXES}
        manifest = _manifest(opened, found, root)
        if manifest:
            sources |= {name: root.parent / name for name in (archive.BOTS, archive.OVERLAY)}
        parts = {name: archive.under(found, source) for name, source in sources.items()}
        archive.require_space(target, 2 * sum(map(archive.size_of, parts.values())))
        for name, contents in parts.items():
            archive.extract(opened, contents, target / name, durable=False)
    return manifest


def _manifest(opened: zipfile.ZipFile, found: Members, root: PurePosixPath) -> Manifest | None:
    entry = found.get(root.parent / archive.MANIFEST)
    return archive.manifest_of(opened, entry.orig_filename) if entry else None


def _world_root(found: Members) -> PurePosixPath:
    folders = {path.parent for path, entry in found.items() if path.name == world.LEVEL_FILE and not entry.is_dir()}
    if not folders:
        inner = next((path.name for path in found if path.suffix.lower() in (".zip", ".mcworld")), None)
        fix = f"Unzip it, and import {inner[:100]}." if inner else "Zip the folder that has level.dat in it."
        raise BackupError(f"The archive holds no {world.LEVEL_FILE}, so no world. {fix}")
    depth = min(len(folder.parts) for folder in folders)  # deeper ones are copies that plugins keep
    top = {folder for folder in folders if len(folder.parts) == depth}
    dimensions = {PurePosixPath(f"{folder}{suffix}") for folder in top for suffix in WORLD_SUFFIXES if suffix}
    roots = sorted(top - dimensions)
    if len(roots) > 1:
        names = ", ".join(root.name[:40] for root in roots[:5])
        raise BackupError(f"The archive holds {len(roots)} worlds ({names}). Zip only the one that you want.")
    if roots[0] / "db" / "CURRENT" in found:
        raise BackupError("This is a Bedrock world, which a Java server cannot read. Convert it first.")
    return roots[0]
