"""Find the world in an archive, however it was packed, and lay it out as a backup."""

import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from stacks.backups import archive
from stacks.backups.archive import BackupError, BadArchive, Manifest, Members
from stacks.minecraft import properties, world
from stacks.minecraft.folder import WORLD_SUFFIXES

SUFFIXES = (".zip", ".mcworld", ".tar", ".tar.gz", ".tgz")
_CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", world.LOCK_FILE, world.MARKER_FILE}
_DIMENSIONS = tuple(filter(None, WORLD_SUFFIXES))
_DOS_FOLDER = 0x10


def require_archive(path: Path) -> None:
    """Quick, since it reads only the two ends of the file."""
    if not _is_archive(path):
        raise BadArchive("The file is no zip archive or tar archive. Pack the world as .zip or .tar.gz, not 7z or RAR.")


def unpack(path: Path, target: Path, max_bytes: float) -> Manifest | None:
    """Returns the manifest if the archive is one of our backups."""
    require_archive(path)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        return _unpack(path, target, max_bytes, Path(scratch), nested=False)


def _is_archive(path: Path) -> bool:
    try:
        return zipfile.is_zipfile(path) or tarfile.is_tarfile(path)
    except (zipfile.BadZipFile, EOFError, zlib.error):
        return True  # it is a damaged one, which opening it will say


def _unpack(path: Path, target: Path, max_bytes: float, scratch: Path, *, nested: bool) -> Manifest | None:
    with archive.opened(_as_zip(path, scratch / f"{path.name}.zip", max_bytes)) as opened:
        _tidy(opened.infolist())
        found = archive.members(opened, max_bytes)
        inner = [name for name, entry in found.items() if name.name.lower().endswith(SUFFIXES) and entry.file_size]
        # A cloud drive wraps a download in a zip of its own.
        if len(inner) == 1 and not nested and not _worlds(found):
            archive.require_space(scratch, found[inner[0]].file_size)
            archive.extract(opened, {PurePosixPath("inner"): found[inner[0]]}, scratch, durable=False)
            return _unpack(scratch / "inner", target, max_bytes, scratch, nested=True)
        root = _world_root(opened, found)
        sources = {"world": root} | {f"world{suffix}": _dimension(found, root, suffix) for suffix in _DIMENSIONS}
        entry = found.get(root.parent / archive.MANIFEST)
        manifest = archive.manifest_of(opened, entry.orig_filename) if entry else None
        if manifest:
            sources |= {name: root.parent / name for name in (archive.BOTS, archive.OVERLAY)}
        parts = {name: archive.under(found, source) for name, source in sources.items()}
        archive.require_space(target, 2 * sum(map(archive.size_of, parts.values())))
        for name, contents in parts.items():
            archive.extract(opened, contents, target / name, durable=False)
    return manifest


def _as_zip(path: Path, repacked: Path, max_bytes: float) -> Path:
    """Hosts' panels give tar files. Packed again as a zip, they pass through the same checks."""
    try:
        if not tarfile.is_tarfile(path):
            return path
        with tarfile.open(path, errors="replace") as tar, zipfile.ZipFile(repacked, "w") as zipped:
            size = 0
            for count, member in enumerate(tar, 1):
                if (size := size + member.size) > max_bytes:
                    raise archive.TooLarge(size, max_bytes)
                if count > archive.MAX_FILES:
                    raise BadArchive(f"The archive holds more than {archive.MAX_FILES:,} files.")
                archive.require_space(repacked.parent, member.size)
                entry = zipfile.ZipInfo(member.name + "/" * member.isdir())
                entry.external_attr = stat.S_IFLNK << 16 if member.issym() or member.islnk() else 0
                with zipped.open(entry, "w", force_zip64=True) as file:
                    if member.isfile() and (content := tar.extractfile(member)):
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise BadArchive(f"The tar archive is damaged or incomplete ({error}). Download it again.") from error
    return repacked


def _tidy(entries: list[zipfile.ZipInfo]) -> None:
    """Mend the names in a zip file's own list, and drop the entries that are no part of any world."""
    for entry in entries:
        entry.filename = entry.filename.replace("\\", "/")
        if stat.S_ISDIR(entry.external_attr >> 16) or (entry.external_attr & _DOS_FOLDER and not entry.file_size):
            entry.filename = entry.filename.rstrip("/") + "/"
    entries[:] = [entry for entry in entries if entry.filename.strip("/")]  # Dropbox adds the entry "/"
    if all(entry.filename.startswith("/") for entry in entries):  # some hosts store whole paths
        for entry in entries:
            entry.filename = entry.filename.lstrip("/")
    paths = [PurePosixPath(entry.filename) for entry in entries]
    worlds = {path.parent for path in paths if path.name == world.LEVEL_FILE}

    def wanted(path: PurePosixPath, entry: zipfile.ZipInfo) -> bool:
        if stat.S_ISLNK(entry.external_attr >> 16) and worlds.isdisjoint(path.parents[: archive.MAX_DEPTH]):
            return False  # such as a server.jar that links to the present version
        return not _CLUTTER.intersection(path.parts) and not path.name.startswith("._")

    entries[:] = [entry for path, entry in zip(paths, entries, strict=True) if wanted(path, entry)]


def _worlds(found: Members) -> set[PurePosixPath]:
    return {path.parent for path, entry in found.items() if path.name == world.LEVEL_FILE and not entry.is_dir()}


def _world_root(opened: zipfile.ZipFile, found: Members) -> PurePosixPath:
    folders = _worlds(found)
    if not folders:
        inner = next((path.name for path in found if path.name.lower().endswith(SUFFIXES)), None)
        fix = f"Unzip it, and import {inner[:100]}." if inner else "Zip the folder that has level.dat in it."
        raise BackupError(f"The archive holds no {world.LEVEL_FILE}, so no world. {fix}")
    if (played := _played_world(opened, found)) and played in folders:
        return played
    depth = min(len(folder.parts) for folder in folders)  # deeper ones are copies that plugins keep
    top = sorted(folder for folder in folders if len(folder.parts) == depth)
    roots = [folder for folder in top if not folder.name.endswith(_DIMENSIONS)] or top
    if len(roots) > 1:
        names = ", ".join(root.name[:40] for root in roots[:5])
        raise BackupError(f"The archive holds {len(roots)} worlds ({names}). Zip only the one that you want.")
    if roots[0] / "db" / "CURRENT" in found:
        raise BackupError("This is a Bedrock world, which a Java server cannot read. Convert it first.")
    return roots[0]


def _played_world(opened: zipfile.ZipFile, found: Members) -> PurePosixPath | None:
    """The world that the server.properties of a whole server folder names."""
    files = [path for path in found if path.name == "server.properties"]
    if len(files) != 1:
        return None
    try:
        with opened.open(found[files[0]]) as file:
            return files[0].parent / (properties.parse(file.read(properties.MAX_BYTES)).get("level-name") or "world")
    except properties.PropertiesError:
        return None


def _dimension(found: Members, root: PurePosixPath, suffix: str) -> PurePosixPath:
    """Paper's folder for it: named after the world, or else the only one beside a world that has been renamed."""
    beside = [folder for folder in _worlds(found) - {root} if folder.parent == root.parent and root.name]
    others = [folder for folder in beside if not folder.name.endswith(_DIMENSIONS)]
    ending = [folder for folder in beside if folder.name.endswith(suffix)]
    return ending[0] if len(ending) == 1 and not others else PurePosixPath(f"{root}{suffix}")
