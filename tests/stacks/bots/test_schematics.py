import gzip

import nbtlib
import pytest
from nbtlib import ByteArray, Compound, Int, List, LongArray, Short, String

from common.files import save_json
from stacks.bots.player import schematic_upload, schematics, skills
from stacks.bots.player.blocks import Block
from stacks.bots.player.memory import Memory
from stacks.bots.player.schematic_upload import BadSchematic
from stacks.bots.player.skills.skill import Request
from tests.stacks.bots.game_data import knowledge, senses
from tests.stacks.bots.stand_ins import body_with
from tests.stacks.bots.test_directing import goal_becomes
from tests.support.waiting import wait_for

# The order is y, z, x. State 130 takes two bytes.
PALETTE = Compound({"minecraft:air": Int(0), "minecraft:oak_log[axis=x]": Int(130), "minecraft:glass": Int(1)})
DATA = ByteArray([0, -126, 1, 0, 0, 0, 1, 0, 1])
SIZE = {"Width": Short(2), "Height": Short(2), "Length": Short(2)}
BLOCKS = {(0, 0, 0): "oak_log[axis=x]", (0, 1, 0): "glass", (0, 1, 1): "glass"}


def entry(text):
    name, _, state = text.removesuffix("]").partition("[")
    properties = {key: String(value) for key, value in (pair.split("=") for pair in state.split(",") if pair)}
    return Compound(Name=String(f"minecraft:{name}"), Properties=Compound(properties))


def structure(blocks):
    cells = [Compound(pos=List[Int](at), state=Int(index)) for index, at in enumerate(blocks)]
    return {"palette": List[Compound](map(entry, blocks.values())), "blocks": List[Compound](cells)}


def litematic(blocks):
    """One region of 4 by 4 by 4 with a negative size. With 3 bits a block, some lie across two longs."""
    palette = ["air", "stone", "dirt", "sand", *sorted(set(blocks.values()))]
    numbers = [
        palette.index(blocks.get((x - 1, y - 1, z - 1), "air")) for y in range(4) for z in range(4) for x in range(4)
    ]
    packed = sum(number << 3 * index for index, number in enumerate(numbers)).to_bytes(24, "little")
    longs = [int.from_bytes(packed[start : start + 8], "little", signed=True) for start in (0, 8, 16)]
    region = Compound(
        Position=Compound(x=Int(3), y=Int(0), z=Int(3)),
        Size=Compound(x=Int(-4), y=Int(4), z=Int(-4)),
        BlockStatePalette=List[Compound](map(entry, palette)),
        BlockStates=LongArray(longs),
    )
    return {"Regions": Compound(main=region)}


def saved(folder, root, name="My Hut (2).SCHEM"):
    nbtlib.File(root, gzipped=True).save(folder / name)
    return folder / name


def reading(folder, text, **inventory):
    request = Request(knowledge(), senses(inventory=inventory), "operator", "", "", Memory(folder / "scout"))
    return skills.read(text, request)


@pytest.mark.parametrize(
    "root",
    [
        {**SIZE, "Palette": PALETTE, "BlockData": DATA},
        {"Schematic": Compound({**SIZE, "Blocks": Compound(Palette=PALETTE, Data=DATA)})},
        structure(BLOCKS | {(0, 2, 0): "oak_door[half=upper]"}),
        litematic(BLOCKS),
    ],
    ids=["sponge-2", "sponge-3", "structure", "litematica"],
)
def test_each_format_gives_the_same_blocks(tmp_path, root):
    name, _ = schematic_upload.add(tmp_path / "kept", saved(tmp_path, root))
    assert name == "my-hut-2"
    assert {at: str(block) for at, block in schematics.load(tmp_path / "kept", name).blocks.items()} == BLOCKS


def test_the_upload_lists_the_materials_and_what_is_left_out(tmp_path):
    states = ["stone_slab[type=double]", "wall_torch[facing=east]", "torch", "water[level=0]", "oak_fence[north=true]"]
    schematic = schematic_upload.read(saved(tmp_path, structure({(x, 0, 0): text for x, text in enumerate(states)})))
    assert schematic.summary() == "It takes 2 stone slab, 2 torch, 1 oak fence. Left out: 1 water."


def test_any_files_name_can_be_built_and_none_replaces_another(tmp_path):
    files = ["Tower One", "My House", "Домик", "小屋", "मंदिर", "Salt and Pepper", "v1.2 (final)", "!!!", "my_house"]
    for length, file in enumerate(files, 1):
        upload = saved(tmp_path, structure({(x, 0, 0): "glass" for x in range(length)}), f"{file}.schem")
        name, _ = schematic_upload.add(tmp_path / "_schematics", upload)
        assert schematic_upload.add(tmp_path / "_schematics", upload)[0] == name
        typed = [name] if file in ("!!!", "my_house") else [name, file, f"{file}.schem", f"the {file.upper()}"]
        for words in typed:
            assert reading(tmp_path, f"please build {words}, then wait")[0].notes["schematic"] == name
    sizes = sorted(len(schematics.load(file.parent, file.stem).blocks) for file in tmp_path.glob("_schematics/*"))
    assert sizes == list(range(1, len(files) + 1))
    assert reading(tmp_path, "build a house")[0].notes["shape"] == "hut"


def test_a_schematic_of_the_first_format_is_read(tmp_path):
    save_json(tmp_path / "old.json", 1, {"blocks": {"torch": [[0, 1, 0]]}})
    assert schematics.load(tmp_path, "old").blocks == {(0, 1, 0): Block("torch")}


def test_what_it_cannot_get_or_this_version_lacks_is_left_out_and_named(start, tmp_path):
    states = ["glass", "white_wall_banner[facing=north]", "sea_lantern", "cherry_planks", "water"]
    upload = saved(tmp_path, structure({(x, 0, 0): text for x, text in enumerate(states)}), "sign.nbt")
    schematic_upload.add(Memory(tmp_path).schematics, upload)
    bot = start(body_with(inventory={"glass": 1, "white_banner": 1}), goal="build sign")
    assert "Left out: cherry_planks, sea_lantern, water." in goal_becomes(bot, "reached")
    assert ["white_wall_banner", {"facing": "north"}] in bot.body.world.values()


def test_a_block_that_faces_the_wrong_way_is_not_reached(start, tmp_path):
    schematic_upload.add(
        Memory(tmp_path).schematics, saved(tmp_path, structure({(0, 0, 0): "oak_stairs[facing=east]"}), "step.nbt")
    )
    body = body_with(inventory={"oak_stairs": 9})
    build = body._build
    body._build = lambda cells, **_: build([cell | {"state": {"facing": "west"}} for cell in cells])
    bot = start(body)
    bot.console("build step")
    wait_for(lambda: "does not let it place oak_stairs[facing=east]" in str(bot.status("plans")), 60)


@pytest.mark.parametrize(
    ("root", "why"),
    [
        ({**SIZE, "Materials": String("Alpha")}, "MCEdit"),
        ({**SIZE, "Width": Short(300)}, "300 blocks along one side"),
        ({**SIZE, "Palette": PALETTE, "BlockData": ByteArray([1])}, "not a schematic"),
        ({**SIZE, "Palette": String("x"), "BlockData": DATA}, "not a schematic"),
        (structure({(0, 0, 0): "air"}), "has 0 blocks"),
    ],
)
def test_a_schematic_that_cannot_be_built_is_refused(tmp_path, root, why):
    with pytest.raises(BadSchematic, match=why):
        schematic_upload.read(saved(tmp_path, root))


@pytest.mark.parametrize(
    "content",
    [b"", b"hello", gzip.compress(bytes(9 << 20)), gzip.compress(b"\x0a\0\0\x09\0\x01x\x0a\x7f\xff\xff\xff")],
    ids=["empty", "text", "huge", "endless-list"],
)
def test_a_file_that_is_no_schematic_is_refused_at_once(tmp_path, content):
    (tmp_path / "upload").write_bytes(content)
    with pytest.raises(BadSchematic):
        schematic_upload.read(tmp_path / "upload")
