"""Region files in the game's Anvil format, whose chunks are valid NBT with random blocks."""

import io
import itertools
import struct
import time
import zlib

import nbtlib
import numpy as np

SECTOR = 4096
CHUNKS = 1024
_BLOCKS = "air stone dirt gravel granite diorite andesite deepslate tuff water coal_ore iron_ore clay sand calcite lava"
_FILLER = b"\x7e" * 2048  # stands for a section's 4,096 blocks of 4 bits


def _template(sections):
    palette = nbtlib.List([nbtlib.Compound(Name=nbtlib.String(f"minecraft:{name}")) for name in _BLOCKS.split()])
    blocks = nbtlib.Compound(palette=palette, data=nbtlib.LongArray(np.frombuffer(_FILLER, ">i8")))
    chunk = nbtlib.File(
        {
            "xPos": nbtlib.Int(0),
            "zPos": nbtlib.Int(0),
            "DataVersion": nbtlib.Int(2975),
            "Status": nbtlib.String("full"),
            "sections": nbtlib.List([nbtlib.Compound(Y=nbtlib.Byte(y), block_states=blocks) for y in range(sections)]),
        }
    )
    chunk.write(written := io.BytesIO())
    return written.getvalue().split(_FILLER)


_TEMPLATES = [_template(sections) for sections in (1, 2, 2, 3, 4)]


def _chunk(chance, path, slot):
    region_x, region_z = map(int, path.name.split(".")[1:3])
    head, *rest = chance.choice(_TEMPLATES)
    for key, value in ((b"xPos", 32 * region_x + slot % 32), (b"zPos", 32 * region_z + slot // 32)):
        head = head.replace(key + bytes(4), key + struct.pack(">i", value))
    data = zlib.compress(head + b"".join(chance.randbytes(len(_FILLER)) + part for part in rest), 0)
    stored = struct.pack(">IB", len(data) + 1, 2) + data
    return stored.ljust(-(-len(stored) // SECTOR) * SECTOR, b"\0")


def write_region(chance, path, count=CHUNKS):
    """As if it had been saved an hour ago. Returns its size."""
    chunks = [_chunk(chance, path, slot) for slot in range(count)]
    starts = itertools.accumulate((len(chunk) // SECTOR for chunk in chunks), initial=2)
    places = b"".join(struct.pack(">I", start << 8 | len(chunk) // SECTOR) for start, chunk in zip(starts, chunks))  # noqa: B905
    times = struct.pack(">I", int(time.time()) - 3600) * count
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.write_bytes(places.ljust(SECTOR, b"\0") + times.ljust(SECTOR, b"\0") + b"".join(chunks))


def change_chunks(chance, path, slots):
    """As the game saves a chunk: into the first free sectors, and then the header points to them."""
    with path.open("r+b") as file:
        places = list(struct.unpack(f">{CHUNKS}I", file.read(SECTOR)))
        for slot in slots:
            chunk, start = _chunk(chance, path, slot), 2
            for place in sorted(filter(None, places)):
                if (place >> 8) - start >= len(chunk) // SECTOR:
                    break
                start = (place >> 8) + (place & 0xFF)
            places[slot] = start << 8 | len(chunk) // SECTOR
            header = {4 * slot: places[slot], SECTOR + 4 * slot: int(time.time())}
            for at, data in {
                start * SECTOR: chunk,
                **{at: struct.pack(">I", value) for at, value in header.items()},
            }.items():
                file.seek(at)
                file.write(data)
