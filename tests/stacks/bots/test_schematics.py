import gzip
import json

import nbtlib
import pytest
from nbtlib import ByteArray, Compound, Int, List, Short, String

from stacks.bots.player import schematics

# The order is y, z, x. State 130 takes two bytes.
PALETTE = Compound({"minecraft:air": Int(0), "minecraft:oak_log[axis=y]": Int(130), "minecraft:glass": Int(1)})
DATA = ByteArray([0, -126, 1, 0, 0, 0, 1, 0, 1])
SIZE = {"Width": Short(2), "Height": Short(2), "Length": Short(2)}
BLOCKS = {(0, 0, 0): "oak_log", (0, 1, 0): "glass", (0, 1, 1): "glass"}


def structure(*blocks):
    palette = [
        Compound(Name=String(f"minecraft:{name}"), Properties=Compound(half=String(half))) for _, name, half in blocks
    ]
    cells = [Compound(pos=List[Int](at), state=Int(index)) for index, (at, _, _) in enumerate(blocks)]
    return {"palette": List[Compound](palette), "blocks": List[Compound](cells)}


def saved(folder, root):
    nbtlib.File(root, gzipped=True).save(folder / "My Hut (2).SCHEM")
    return folder / "My Hut (2).SCHEM"


@pytest.mark.parametrize(
    "root",
    [
        {**SIZE, "Palette": PALETTE, "BlockData": ByteArray([0, -126, 1, 0, 0, 0, 1, 0, 1])},
        {"Schematic": Compound({**SIZE, "Blocks": Compound(Palette=PALETTE, Data=DATA)})},
        structure(*((at, name, "lower") for at, name in BLOCKS.items()), ((0, 2, 0), "oak_door", "upper")),
    ],
    ids=["sponge-2", "sponge-3", "structure"],
)
def test_each_format_gives_the_same_blocks(tmp_path, root):
    upload = saved(tmp_path, root)
    assert schematics.read(upload) == BLOCKS
    assert schematics.add(tmp_path / "kept", upload, upload.name) == ("my-hut-2", 3)
    assert json.loads((tmp_path / "kept" / "my-hut-2.json").read_text())["blocks"]["oak_log"] == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("root", "why"),
    [
        ({**SIZE, "Materials": String("Alpha")}, "MCEdit"),
        ({**SIZE, "Width": Short(300)}, "300 blocks along one side"),
        ({**SIZE, "Palette": PALETTE, "BlockData": ByteArray([1])}, "not a schematic"),
        ({**SIZE, "Palette": String("x"), "BlockData": DATA}, "not a schematic"),
        (structure(((0, 0, 0), "air", "lower")), "has 0 blocks"),
    ],
)
def test_a_schematic_that_cannot_be_built_is_refused(tmp_path, root, why):
    with pytest.raises(schematics.BadSchematic, match=why):
        schematics.read(saved(tmp_path, root))


@pytest.mark.parametrize(
    "content",
    [b"", b"hello", gzip.compress(bytes(9 << 20)), gzip.compress(b"\x0a\0\0\x09\0\x01x\x0a\x7f\xff\xff\xff")],
    ids=["empty", "text", "huge", "endless-list"],
)
def test_a_file_that_is_no_schematic_is_refused_at_once(tmp_path, content):
    (tmp_path / "upload").write_bytes(content)
    with pytest.raises(schematics.BadSchematic):
        schematics.read(tmp_path / "upload")
