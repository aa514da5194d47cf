"""Fill the holes of a damaged backup from older ones, so that a chunk or a file is lost, and not the world."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from stacks.backups import anvil
from stacks.backups.backup import Backup
from storage.errors import Damaged
from storage.packs import Hole

_NAMED = 30

Torn = dict[str, list[tuple[int, int]]]  # the start and the end of each hole, by the file's name


def write_file(path: Path, parts: Iterable[bytes], *, executable: bool) -> list[tuple[int, int]]:
    """Returns its holes. One of no length stands for the whole file."""
    holes = []
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb", buffering=1 << 20) as file:
        for part in parts:
            if isinstance(part, Hole):
                holes.append((file.tell(), file.tell() + len(part)) if part else (0, 0))
            file.write(part)
        os.fchmod(file.fileno(), 0o755 if executable else 0o644)
        file.flush()
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # starts the write that the swap will wait for
    return holes


def mend(torn: Torn, paths: Mapping[str, Path], olders: Iterable[Backup]) -> list[str]:
    """`olders` come newest first. Returns what became of each damaged chunk and file."""
    chunks = {name: slots for name, holes in torn.items() if (slots := _slots_in(name, paths[name], holes)) is not None}
    whole_files, said = torn.keys() - chunks.keys(), []
    for older in olders:
        if not whole_files and not any(chunks.values()):
            break
        with contextlib.suppress(Damaged):
            files = older.files()
            for name, parts in older.read({name: files[name] for name in sorted(whole_files & files.keys())}):
                if not write_file(paths[name], parts, executable=files[name].executable):
                    whole_files.remove(name)
                    said.append(f"{name} is from {older.title}")
            for name in (name for name, slots in chunks.items() if slots and name in files):
                read = anvil.read_chunks(partial(older.spans, name, files[name]), files[name].size, chunks[name])
                found = {slot: data for slot, data in read.items() if data}
                anvil.write_chunks(paths[name], found)
                chunks[name] -= found.keys()
                said += [f"{_chunk(name, slot)} is from {older.title}" for slot in sorted(found)]
    for name in whole_files:
        paths[name].unlink()
    for name, slots in chunks.items():
        anvil.write_chunks(paths[name], dict.fromkeys(slots, b""))
    lost = [*sorted(whole_files), *(_chunk(name, slot) for name, slots in chunks.items() for slot in sorted(slots))]
    return [*(f"{what} is lost" for what in lost), *said]


def describe(backup: Backup, losses: list[str]) -> str | None:
    more = f"; and {len(losses) - _NAMED} more" * (len(losses) > _NAMED)
    return f"Parts of {backup.title} were damaged: {'; '.join(losses[:_NAMED])[:3000]}{more}." if losses else None


def _slots_in(name: str, path: Path, holes: list[tuple[int, int]]) -> set[int] | None:
    """The chunks that the holes touch. None unless it is a region file whose header is whole."""
    if not name.endswith(".mca") or any(start < anvil.HEADER for start, _ in holes):
        return None
    with path.open("rb") as file:
        places = anvil.places_in(file.read(anvil.HEADER))
    return {slot for slot, (start, end) in places.items() if any(start < to and at < end for at, to in holes)}


def _chunk(name: str, slot: int) -> str:
    try:
        x, z = anvil.position(name, slot)
    except ValueError:
        return f"chunk {slot} of {name}"
    return f"the chunk at x {16 * x}, z {16 * z} in {name.rpartition('/')[0]}"
