"""An area of the world, as a part that is restored alone: its blocks, entities and points of interest."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

from xxhash import xxh3_128_digest as digest_of

from common.errors import Invalid
from common.units import MB
from stacks.backups import anvil, restoring, swap
from stacks.backups.backup import Backup
from stacks.backups.layout import WORLDS, Layout
from stacks.backups.parts import Look
from stacks.backups.vault import Vault
from stacks.bots.player.forgetting import forget_area
from stacks.minecraft import world
from storage.errors import Damaged
from storage.packs import Hole

MAX_CHUNKS = 4096
OVERWORLD = "overworld"
DIMENSIONS = {OVERWORLD: "the overworld", "the_nether": "the Nether", "the_end": "the End"}
_OLD_FOLDERS = {
    OVERWORLD: ["world"],
    "the_nether": ["world_nether/DIM-1", "world/DIM-1"],
    "the_end": ["world_the_end/DIM1", "world/DIM1"],
}
_KINDS = ("region", "entities", "poi")
_EXTERNAL = 0x80  # in the byte that names the compression: the data is in a file of its own
_WORLD_BORDER = 30_000_000
_MAX_CHUNK_BYTES = 64 * MB
_BLOCK_TAGS = ("block_states", "Palette", "BlockStates", "Blocks", "Data")  # of a section, from today back to 1.2

Position = tuple[int, int]  # of a chunk


class Chunk(NamedTuple):
    stored: bytes  # as in its region file; empty if there is none
    external: bytes = b""  # the content of its c.X.Z.mcc

    @property
    def is_lost(self) -> bool:
        return isinstance(self.stored, Hole) or isinstance(self.external, Hole)


def dimension_named(vault: Vault, typed: str) -> str:
    """One of DIMENSIONS, `namespace:name`, or a further world's folder. Bukkit's names are understood too."""
    main = vault.position.world.name
    name = typed.strip().removeprefix("minecraft:")
    aliases = {"": OVERWORLD, main: OVERWORLD, f"{main}_nether": "the_nether", f"{main}_the_end": "the_end"}
    plain = re.sub(r"^(the[ _])?", "the_", name.lower())
    name = aliases.get(name) or (OVERWORLD if plain == "the_overworld" else plain if plain in DIMENSIONS else name)
    is_plain = re.fullmatch(r"[\w -][\w .-]*(:[\w-][\w.-]*(/[\w-][\w.-]*)*)?", name)
    if name not in DIMENSIONS and not (is_plain and _folder_on_disk(vault.layout(vault.position.world), name)):
        raise Invalid(f"This world has no dimension {typed[:80]}. Name overworld, nether, end, or a world's folder.")
    return name


@dataclass(frozen=True)
class Area:
    dimension: str
    chunks: Collection[Position]
    title: str
    corners: tuple[int, int, int, int] | None = None  # in blocks; None for single chunks
    _blocks: dict[bytes, bytes | None] = field(default_factory=dict, compare=False)  # by the digest of a chunk

    @classmethod
    def parse(cls, text: str, dimension: str) -> Self:
        """Two corners, each as `x z` or as the game's `x y z`, with anything but digits between the numbers."""
        numbers = [float(each) for each in re.findall(r"-?\d+(?:\.\d+)?", text[:500].replace("\N{MINUS SIGN}", "-"))]
        if len(numbers) not in (4, 6) or max(map(abs, numbers)) > _WORLD_BORDER:
            raise Invalid("Give the area as two corners: x1,z1,x2,z2, or each as the game shows it, with x, y and z.")
        x1, z1, x2, z2 = (math.floor(numbers[at]) >> 4 for at in ((0, 1, 2, 3) if len(numbers) == 4 else (0, 2, 3, 5)))
        xs, zs = range(min(x1, x2), max(x1, x2) + 1), range(min(z1, z2), max(z1, z2) + 1)
        if len(xs) * len(zs) > MAX_CHUNKS:
            raise Invalid(f"An area may have {MAX_CHUNKS:,} chunks, as 1,024 blocks by 1,024 do. Choose less.")
        corners = 16 * xs[0], 16 * zs[0], 16 * xs[-1] + 15, 16 * zs[-1] + 15
        where = DIMENSIONS.get(dimension, dimension)
        title = "the area from x {0} to {2} and z {1} to {3} in {4}".format(*corners, where)
        return cls(dimension, [(x, z) for x in xs for z in zs], title, corners)

    def look(self, backup: Backup) -> Look:
        """The blocks of each chunk, or None if it cannot be decoded. Times, light and mobs change by themselves."""
        found = {}
        for position, chunk in self._read(backup, "region").items():
            if chunk.stored and (key := digest_of(b"".join(chunk))) not in self._blocks:
                self._blocks[key] = _blocks_of(chunk)
            found[position] = None if chunk.is_lost else chunk.stored and self._blocks[key]
        return found

    def compare(self, then: Look, now: Look) -> dict[str, Any]:
        changed = sorted(position for position in then if then[position] != now[position])
        summary = f"Blocks or chests differ from today's in {len(changed)} of {len(then)} chunks."
        if fresh := sum(then[position] == b"" for position in changed):
            summary += f" {fresh} of those had not been stored yet, and would be generated anew."
        if lost := sum(blocks is None for blocks in then.values()):
            summary += f" {lost} were damaged then."
        return {"summary": summary, "changed": changed}

    def fetch(self, vault: Vault, backup: Backup, stage: swap.Stage) -> Callable[[], None]:
        wanted = {kind: self._read(backup, kind) for kind in _KINDS}
        for x, z in (position for chunks in wanted.values() for position in chunks if chunks[position].is_lost):
            raise Damaged(f"In {backup.title}, the chunk at x {16 * x}, z {16 * z} is damaged. Choose another.")

        def put() -> None:
            there = vault.layout(vault.position.world)
            folder = _folder_on_disk(there, self.dimension) or self._folder_in(backup)
            for kind, chunks in wanted.items() if folder else ():
                for region, slots in _by_region(chunks).items():
                    _stage_region(there, stage, f"{folder}/{kind}", region, {at: chunks[at] for at in slots.values()})

        return put

    def restored(self, vault: Vault) -> None:
        if self.corners:
            forget_area(vault.context.bot_memory, self.dimension, *self.corners)

    def _folder_in(self, backup: Backup) -> str | None:
        """A backup may be from before the game moved its dimensions."""
        regions = [f"region/{name}" for name in _by_region(self.chunks)]
        found = (each for each in _folders(self.dimension) if any(backup.files(f"{each}/{name}") for name in regions))
        return next(found, None)

    def _read(self, backup: Backup, kind: str) -> dict[Position, Chunk]:
        folder, found = self._folder_in(backup), dict.fromkeys(self.chunks, Chunk(b""))
        for region, slots in _by_region(self.chunks).items() if folder else ():
            if not (file := backup.files(name := f"{folder}/{kind}/{region}").get(name)):
                continue
            for slot, data in anvil.read_chunks(partial(backup.spans, name, file), file.size, slots).items():
                x, z = slots[slot]
                own = f"{folder}/{kind}/c.{x}.{z}.mcc"
                external = backup.contents(backup.files(own)).get(own, Hole()) if _is_external(data) else b""
                found[x, z] = Chunk(data, external)
        return found


def _folders(dimension: str) -> list[str]:
    """Where it may lie, by its name in a backup: from 26.1 on, and before that on Paper and on the others."""
    namespace, _, name = dimension.rpartition(":")
    further = [] if namespace else [f"{WORLDS}/{name}{inner}" for inner in ("", "/DIM-1", "/DIM1")]
    return [f"world/dimensions/{namespace or 'minecraft'}/{name}", *_OLD_FOLDERS.get(dimension, further)]


def _folder_on_disk(there: Layout, dimension: str) -> str | None:
    places = ((folder, there.place(f"{folder}/region")) for folder in _folders(dimension))
    return next((folder for folder, place in places if place and place.is_dir()), None)


def _by_region(positions: Iterable[Position]) -> dict[str, dict[int, Position]]:
    """By the name of the region's file, and by the slot in it."""
    regions = defaultdict[str, dict[int, Position]](dict)
    for x, z in positions:
        regions[f"r.{x >> 5}.{z >> 5}.mca"][x % 32 + 32 * (z % 32)] = x, z
    return regions


def _is_external(stored: bytes) -> bool:
    return bool(stored and stored[4] & _EXTERNAL)


def _stage_region(there: Layout, stage: swap.Stage, folder: str, region: str, chunks: Mapping[Position, Chunk]) -> None:
    """A copy of today's file, with those chunks replaced that differ."""
    path, [slots] = there.place(f"{folder}/{region}"), _by_region(chunks).values()
    assert path
    data = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
    now = anvil.read_chunks(lambda spans: [data[start:end] for start, end in spans], len(data), slots)
    new = {slot: chunks[at].stored for slot, at in slots.items()}
    if new := {slot: stored for slot, stored in new.items() if stored != now[slot] or isinstance(now[slot], Hole)}:
        restoring.require_space(path, len(data) + sum(map(len, new.values())))
        anvil.write_chunks(stage.write(path, data), new)
    for (x, z), chunk in chunks.items():
        if (own := path.with_name(f"c.{x}.{z}.mcc")).exists() or chunk.external:
            stage.write(own, chunk.external or None)


def _blocks_of(chunk: Chunk) -> bytes | None:
    """A digest of its blocks and of what they hold. One that is packed with LZ4 is judged by its bytes."""
    compression, data = chunk.stored[4] & ~_EXTERNAL, chunk.external or chunk.stored[5:]
    if compression not in (1, 2, 3):
        return digest_of(data) if compression in (4, 127) else None
    if (root := world.tags_in(data, _MAX_CHUNK_BYTES, is_compressed=compression != 3)) is None:
        return None
    try:
        root, written = root.get("Level", root), io.BytesIO()
        for section in root.get("sections", root.get("Sections", ())):
            if tags := [section[name] for name in _BLOCK_TAGS if name in section]:
                for tag in (section["Y"], *tags):
                    tag.write(written)
        held = sorted(each.snbt() for each in root.get("block_entities", root.get("TileEntities", ())))
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
        return None
    return digest_of(written.getvalue() + repr(held).encode())
