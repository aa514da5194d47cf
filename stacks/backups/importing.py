"""Find the worlds in an uploaded archive, however it was packed, and store them as a backup."""

import contextlib
import shutil
import tarfile
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from common import archives
from common.units import GB
from stacks.backups import layout, zips
from stacks.backups.backup import Backup, Manifest
from stacks.backups.layout import BOTS, MAIN, OVERLAY, SERVER, SERVER_FILES, Layout
from stacks.backups.vault import Vault
from stacks.minecraft import properties, world
from storage.errors import BackupError
from storage.lineage import Stamp

SUFFIXES = (".zip", ".mcworld", ".tar", ".tar.gz", ".tgz")
_CLUTTER = (".DS_Store", "Thumbs.db", "desktop.ini", world.MARKER_FILE)
_DIMENSIONS = ("_nether", "_the_end")
_MEMORY_SUFFIXES = (".json", ".jsonl", ".json.gz", ".txt", ".md", ".log", ".png", "/")
_MAX_SETTINGS_BYTES = 16 << 20


def require_archive(path: Path) -> None:
    """Quick, since it reads only the two ends of the file."""
    with contextlib.suppress(zipfile.BadZipFile, EOFError, zlib.error):  # a damaged one, which unpacking it will say
        if not zipfile.is_zipfile(path) and not tarfile.is_tarfile(path):
            raise BackupError(
                "The file is no zip archive or tar archive. Pack the world as .zip or .tar.gz, not 7z or RAR."
            )


def require_only_data(names: Iterable[str]) -> None:
    """A server runs nothing that lies in a world, but a jar has no business there. Bots do load their memory."""
    for name in names:
        in_memory = name.startswith(f"{BOTS}/") and ("/skill/" in name or not name.endswith(_MEMORY_SUFFIXES))
        if in_memory or name.lower().endswith((".jar", ".class")):
            raise BackupError(
                f"{name[:200]} could run as a program on this machine, so the import is refused. "
                "Zip the world without it, or set PANEL_INSTALLS=1 and restart the panel."
            )


def import_world(vault: Vault, upload: Path, name: str, *, may_run: bool) -> Backup:
    (vault.work / "staging").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=vault.work / "staging") as temporary:
        vault.progress("Reading the archive")
        scratch = Path(temporary)
        unpacked = _unpack(upload, name, scratch, vault.settings.max_size_gb * GB)
        there = Layout(scratch / "server", scratch / "server" / "world", scratch / "data")
        theirs, online_mode = _arrange(unpacked, there)
        if not may_run:
            require_only_data(there.listing())
        vault.await_lease()
        vault.catalog.scan()
        manifest = Manifest(
            world_id=theirs.world_id if theirs else uuid.uuid4().hex,
            flavour=vault.folder.flavour,
            version=world.version_of(there.main) or (theirs and theirs.version),
            created=datetime.now(UTC),
            reason="import",
            stamp=Stamp().next(vault.context.storage.writer, 0, (each.stamp for each in vault.catalog.known())),
            health="untried",
            label=name[:300],
            world_name=world.name_of(there.main),
            online_mode=online_mode,
        )
        vault.progress("Storing the world")
        source = there.source(scratch, vault.context.supervisor.secrets(), needs_level=False)
        with vault.catalog.main.engine.draft(source, None, vault.room().free) as draft:
            draft.capture.finish()
            return vault.commit(vault.catalog.main, draft, manifest)


def _unpack(upload: Path, name: str, scratch: Path, max_bytes: float) -> Path:
    """A cloud drive wraps a download in a zip of its own, so one archive within is unpacked too."""
    for folder in (scratch / "outer", scratch / "inner"):
        try:
            archives.extract(upload, folder, name, max_bytes=max_bytes, links=False)
        except archives.BadArchive as error:
            raise BackupError(str(error)) from error
        if _worlds_in(folder):
            return folder
        inner = sorted(path for path in folder.rglob("*") if path.name.lower().endswith(SUFFIXES) and path.is_file())
        if len(inner) != 1 or not inner[0].stat().st_size:
            break
        upload, name = inner[0], inner[0].name
    fix = f"Unzip it, and import {inner[0].name[:100]}." if inner else "Zip the folder that has level.dat in it."
    raise BackupError(f"The archive holds no {world.LEVEL_FILE}, so no world. {fix}")


def _arrange(unpacked: Path, there: Layout) -> tuple[Manifest | None, bool | None]:
    """Move all that is wanted to where a server has it. Returns its manifest if it is ours, and its online mode."""
    for clutter in [path for name in _CLUTTER for path in unpacked.rglob(name) if path.is_file()]:
        clutter.unlink()
    worlds = _worlds_in(unpacked)
    root, is_named = _main_world(unpacked, worlds)
    home = root.parent if root != unpacked else there.data  # where nothing lies
    theirs = None
    if (home / zips.MANIFEST).is_file():
        with (home / zips.MANIFEST).open("rb") as file:
            theirs = zips.parse_manifest(file.read(zips.MAX_MANIFEST_BYTES))
    beside = [folder for folder in worlds if folder.parent == home and folder != root]
    moves = {there.main: root}
    for unit, suffix in zip(MAIN[1:], _DIMENSIONS, strict=True):
        # Paper names them after the world, unless the only world there has been renamed since.
        ending = [folder for folder in beside if folder.name.endswith(suffix) and not is_named]
        moves[there.server / unit] = ending[0] if len(ending) == 1 else home / f"{root.name}{suffix}"
    further = [folder for folder in worlds if folder.parent == home / layout.WORLDS] if theirs else beside * is_named
    for folder in (each for each in further if each not in moves.values() and layout.is_world_name(each.name)):
        moves[there.server / (f"{folder.name}-2" if folder.name in MAIN else folder.name)] = folder
    settings = {there.server / name: (home / SERVER if theirs else home) / name for name in SERVER_FILES}
    if theirs:
        moves[there.data / BOTS], settings[there.data / OVERLAY] = home / BOTS, home / OVERLAY
    moves = {target: source for target, source in moves.items() if source.is_dir()}
    moves |= {to: file for to, file in settings.items() if file.is_file() and file.stat().st_size < _MAX_SETTINGS_BYTES}
    for target, source in moves.items():
        target.parent.mkdir(exist_ok=True)
        shutil.move(source, target)
    return theirs, _online_mode(there)


def _worlds_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.rglob(world.LEVEL_FILE) if path.is_file())


def _main_world(unpacked: Path, worlds: list[Path]) -> tuple[Path, bool]:
    """With whether the server.properties of a whole server's folder names it."""
    if len(files := list(unpacked.rglob("server.properties"))) == 1:
        with contextlib.suppress(properties.PropertiesError, OSError):
            if (named := files[0].parent / (properties.read(files[0]).get("level-name") or "world")) in worlds:
                return named, True
    depth = min(len(folder.parts) for folder in worlds)  # deeper ones are copies that plugins keep
    top = [folder for folder in worlds if len(folder.parts) == depth]
    roots = [folder for folder in top if not folder.name.endswith(_DIMENSIONS)] or top
    if len(roots) > 1:
        names = ", ".join(root.name[:40] for root in roots[:5])
        raise BackupError(f"The archive holds {len(roots)} worlds ({names}). Zip only the one that you want.")
    if (roots[0] / "db" / "CURRENT").exists():
        raise BackupError("This is a Bedrock world, which a Java server cannot read. Convert it first.")
    return roots[0], False


def _online_mode(there: Layout) -> bool | None:
    """As its properties say, or else its players: an account's id is of version 4, and an offline one of 3."""
    with contextlib.suppress(properties.PropertiesError):
        if values := properties.read(there.server / "server.properties"):
            return values.get("online-mode", "true").lower() == "true"
    players = [path for folder in world.PLAYER_FOLDERS for path in there.main.glob(f"{folder}/*-*-[34]*-*-*.dat")]
    return all(path.name[14:15] == "4" for path in players) if players else None
