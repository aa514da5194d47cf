"""Restoring an area, a player or a file, and mending chunks."""

import errno
import io
import itertools
import json
import random
import struct
import zlib
from pathlib import Path

import nbtlib
import pytest

from common.errors import Invalid
from stacks.backups import anvil, parts, swap
from stacks.backups.areas import Area, dimension_named
from stacks.backups.paths import ServerPath
from stacks.backups.players import Player
from stacks.minecraft.players import offline_uuid
from storage.errors import BackupError
from tests.stacks.minecraft.rig import level_dat, tree, write
from tests.support import regions
from tests.support.waiting import wait_for

slow = pytest.mark.slow
KINDS = ("region", "entities", "poi")


def chunks_in(folder):
    """By kind and position, read without the product's code."""
    found = {}
    for path in folder.glob("*/r.*.mca"):
        data, (region_x, region_z) = path.read_bytes(), map(int, path.name.split(".")[1:3])
        for slot, place in enumerate(struct.unpack_from(">1024I", data)):
            if at := (place >> 8) * 4096:
                x, z = 32 * region_x + slot % 32, 32 * region_z + slot // 32
                stored = data[at + 4 : at + 4 + int.from_bytes(data[at : at + 4])]
                own = path.with_name(f"c.{x}.{z}.mcc")
                found[path.parent.name, x, z] = own.read_bytes() if stored[:1] > b"\x80" else stored[1:]
    return found


def edit(chance, folder, x, z, kind="region", how="change"):
    path, slot = folder / kind / f"r.{x >> 5}.{z >> 5}.mca", x % 32 + 32 * (z % 32)
    if not path.exists():
        regions.write_region(chance, path, 0)
    regions.change_chunks(chance, path, [slot])
    own = path.with_name(f"c.{x}.{z}.mcc")
    own.unlink(missing_ok=True)
    with path.open("r+b") as file:
        if how == "remove":
            file.seek(4 * slot)
            file.write(bytes(4))
        elif how == "oversize":
            file.seek((int.from_bytes(path.read_bytes()[4 * slot : 4 * slot + 4]) >> 8) * 4096)
            file.write(struct.pack(">IB", 1, 130))
            own.write_bytes(zlib.compress(chance.randbytes(100)))


def restore(rig, backup, part):
    return rig.backups.restore_part(backup.id, part).result(60)


def moments(rig, part):
    return rig.backups.compare(lambda today: parts.moments(part, today, parts.past(rig.backups.vault))).result(60)


@pytest.mark.parametrize(
    ("text", "corners"),
    [
        ("0,0,15,15", (0, 0, 15, 15)),
        ("-1, 16, -17, 0", (-32, 0, -1, 31)),
        ("XYZ: \N{MINUS SIGN}0.300 / 64.00000 / 35.7  x: 20 y: -60 z: 33", (-16, 32, 31, 47)),
        *((text, None) for text in ("", "1,2,3", "1 2 3 4 5", "0,0,5000,5000", "0,0,0," + "9" * 400)),
    ],
)
def test_an_area_is_typed_as_the_game_shows_it(text, corners):
    if corners:
        assert Area.parse(text, "overworld").corners == corners
    else:
        with pytest.raises(Invalid):
            Area.parse(text, "overworld")


@slow
@pytest.mark.parametrize(
    ("dimension", "place"),
    [
        ("", "world"),
        ("Nether", "world/DIM-1"),
        ("minecraft:the_end", "world_the_end/DIM1"),
        ("world_nether", "world/dimensions/minecraft/the_nether"),
        ("mod:deep/caves", "world/dimensions/mod/deep/caves"),
        ("creative", "creative"),
    ],
)
def test_inside_a_restored_area_equals_the_backup_and_outside_equals_today(stopped, dimension, place):
    chance, folder = random.Random(place), stopped.folder / place
    (stopped.world / "region/r.0.0.mca").unlink()
    write(stopped.folder, {"creative/level.dat": "another"})

    def play():
        for _ in range(60):
            how = chance.choice(["change"] * 6 + ["remove", "oversize"])
            edit(chance, folder, chance.randrange(-4, 4), chance.randrange(29, 35), chance.choice(KINDS), how)

    backups = []
    for _ in range(8 if place == "world" else 2):
        play()
        backups.append((stopped.back_up(), chunks_in(folder)))
        play()
        (backup, then), now, files = chance.choice(backups), chunks_in(folder), tree(stopped.folder)
        (x1, x2), (z1, z2) = (sorted(chance.sample(span, 2)) for span in (range(-70, 70), range(450, 570)))
        area = Area.parse(f"{x2},{z1},{x1},{z2}", dimension_named(stopped.backups.vault, dimension))
        restore(stopped, backup, area)

        def is_inside(key, x1=x1, x2=x2, z1=z1, z2=z2):
            return x1 >> 4 <= key[1] <= x2 >> 4 and z1 >> 4 <= key[2] <= z2 >> 4

        expected = {key: data for key, data in then.items() if is_inside(key)}
        assert chunks_in(folder) == expected | {key: data for key, data in now.items() if not is_inside(key)}
        after = tree(stopped.folder)
        assert all(after[name][8192 : len(data)] == data[8192:] for name, data in files.items() if ".mcc" not in name)
    restore(stopped, next(each for each in stopped.backups.listing() if each.reason == "safety"), area)
    assert chunks_in(folder) == now


@slow
def test_an_area_comes_from_before_the_game_moved_its_dimensions(stopped):
    chance, old, new = random.Random(0), stopped.world / "DIM-1", stopped.world / "dimensions/minecraft/the_nether"
    edit(chance, old, 0, 0)
    backup, then = stopped.back_up(), chunks_in(old)
    new.parent.mkdir(parents=True)
    edit(chance, old.rename(new), 0, 0)
    restore(stopped, backup, Area.parse("0,0,0,0", "the_nether"))
    assert (chunks_in(new), old.exists()) == (then, False)


@slow
def test_the_moments_of_an_area_are_the_backups_in_which_its_blocks_changed(container):
    rig, area = container(checkpoint_every=0).with_world(), Area.parse("0,0,31,15", "overworld")
    first = rig.back_up()
    elsewhere = rig.change(9).back_up()
    root = nbtlib.File.parse(io.BytesIO(zlib.decompress(chunks_in(rig.world)["region", 0, 0])))
    root["InhabitedTime"] = nbtlib.Long(99)
    root.write(saved := io.BytesIO())
    anvil_chunk = struct.pack(">IB", len(saved.getvalue()) + 1, 3) + saved.getvalue()  # not compressed, this time
    anvil.write_chunks(rig.region, {0: anvil_chunk})
    only_saved = rig.back_up()
    griefed = rig.change(1).back_up()
    found = [(each.backup, each.since, each.changes["changed"]) for each in moments(rig.change(0), area)]
    assert found[1:] == [(griefed, griefed, [(0, 0)]), (only_saved, first, [(0, 0), (1, 0)])]
    assert elsewhere not in itertools.chain(*found)


@slow
def test_an_area_whose_region_file_is_cut_short_is_found_and_restored(container):
    rig, area = container(checkpoint_every=0).with_world(), Area.parse("0,0,15,15", "overworld")
    backup, then = rig.back_up(), chunks_in(rig.world)["region", 0, 0]
    rig.region.write_bytes(rig.region.read_bytes()[:9000])
    today, earlier = moments(rig, area)
    assert ("1 were damaged" in today.changes["summary"], earlier.backup) == (True, backup)
    with pytest.raises(BackupError, match="is damaged"):
        restore(rig, today.backup, area)
    restore(rig, backup, area)
    assert chunks_in(rig.world)["region", 0, 0] == then
    assert chunks_in(rig.world)["region", 1, 0] == b""  # it is still lost, and does not point into the restored one


@slow
def test_a_backup_of_another_world_or_a_newer_version_is_refused(stopped):
    area, backup = Area.parse("0,0,0,0", "overworld"), stopped.back_up()
    write(stopped.world, {"level.dat": level_dat("1.20.4")})
    with pytest.raises(BackupError, match="may not read"):
        restore(stopped, backup, area)
    (stopped.world / "craftdeck-world.json").unlink()
    with pytest.raises(BackupError, match="of another world"):
        restore(stopped, backup, area)
    with pytest.raises(Invalid, match="no dimension"):
        dimension_named(stopped.backups.vault, "../data")


@slow
@pytest.mark.parametrize(("owner", "step"), [(Path, "write_bytes"), (swap, "save_json"), (Path, "rename")])
def test_an_area_is_all_or_nothing_on_a_full_disk(container, monkeypatch, owner, step):
    rig, area = container(checkpoint_every=0).with_world(), Area.parse("-16,0,15,15", "overworld")
    backup, then, real = rig.back_up(), chunks_in(rig.world), getattr(owner, step)
    for x in (-1, 0):
        edit(rig.chance, rig.world, x, 0)
    now = chunks_in(rig.world)
    for failing in itertools.count():
        calls = itertools.count()

        def fill_up(*arguments, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "injected")
            return real(*arguments)

        monkeypatch.setattr(owner, step, fill_up)
        error = rig.backups.restore_part(backup.id, area).exception(60)
        assert (chunks_in(rig.world), list(rig.world.rglob(".*"))) == (now if error else then, [])
        if not error:
            break
    assert failing > 1


def write_player(path, diamonds):
    item = nbtlib.Compound(id=nbtlib.String("minecraft:diamond"), count=nbtlib.Int(diamonds))
    position = nbtlib.List([nbtlib.Double(each) for each in (-3.5, 64, 9)])
    path.parent.mkdir(parents=True, exist_ok=True)
    items = nbtlib.List([item])
    nbtlib.File({"Inventory": items, "EnderItems": items, "Pos": position}, gzipped=True).save(path)


@slow
@pytest.mark.parametrize(
    ("online", "data", "stats"), [(False, "playerdata", "stats"), (True, "players/data", "players/stats")]
)
def test_a_player_comes_back_alone(stopped, online, data, stats):
    uuid = "069a79f4-44e9-4726-a5be-fca90e38aaf5" if online else offline_uuid("Alex")
    write(stopped.folder, {"usercache.json": json.dumps([{"name": "Alex", "uuid": uuid}])})
    write_player(stopped.world / data / f"{uuid}.dat", 12)
    write(stopped.world, {f"{stats}/{uuid}.json": "then"})
    backup, then = stopped.back_up(), tree(stopped.world)
    write_player(stopped.world / data / f"{uuid}.dat", 1)
    write(stopped.world, {f"{stats}/{uuid}.json": "now", f"{stats}/other.json": "now"})
    player = Player.named(stopped.backups.vault, "alex", online=online)
    changes = moments(stopped, player)[1].changes
    assert (changes["then"]["ender_chest"], changes["now"]["inventory"]) == ({"diamond": 12}, {"diamond": 1})
    restore(stopped, backup, player)
    assert (tree(stopped.world), player.whereabouts(backup)) == (then | {f"{stats}/other.json": b"now"}, (-3.5, 9, ""))
    with pytest.raises(BackupError if not online else Invalid, match="Nobody"):
        restore(stopped, backup, Player.named(stopped.backups.vault, "Nobody", online=online))


@slow
def test_a_folder_comes_back_alone_and_the_rules_for_what_may_run_hold(stopped):
    def part(path, may_run=False):
        return ServerPath.of(stopped.backups.vault, path, may_run=may_run, locked=["plugins/Locked.jar"])

    then = {"Shop/config.yml": b"a: 1", "Shop/lib.jar": b"same", "Shop.jar": b"1", "Locked.jar": b"1"}
    write(stopped.folder / "plugins", then)
    backup = stopped.back_up()
    now = {**then, "Shop/config.yml": b"a: 2", "Shop/new.yml": b"", "Shop.jar": b"2", "Locked.jar": b"2"}
    write(stopped.folder / "plugins", now)
    summary = moments(stopped, part("/plugins/Shop/"))[1].changes["summary"]
    assert summary == "Changed: plugins/Shop/config.yml. Removed: plugins/Shop/new.yml."
    restore(stopped, backup, part("plugins/Shop"))
    assert tree(stopped.folder / "plugins") == then | {"Shop.jar": b"2", "Locked.jar": b"2"}
    refusals = {"plugins/Shop.jar": "PANEL_INSTALLS", "plugins/Locked.jar": "locked", "none": "There is no"}
    for path, why in (refusals | {"../data": "inside", "ops.json": "Settings", "world": "is the world"}).items():
        with pytest.raises((BackupError, Invalid), match=why):
            restore(stopped, backup, part(path))
    restore(stopped, backup, part("plugins/Shop.jar", may_run=True))
    assert (stopped.folder / "plugins/Shop.jar").read_text() == "1"


@slow
@pytest.mark.parametrize("folder", ["world", "world/DIM-1"])
def test_a_damaged_chunk_comes_from_the_newest_good_backup_that_has_it_whole(container, folder):
    rig, chance = container(checkpoint_every=0).start(), random.Random(0)
    for place, x in itertools.product(("world", "world/DIM-1"), (3, 4)):
        edit(chance, rig.folder / place, x, 4)
    rig.back_up()
    whole = chunks_in(rig.folder / folder)["region", 3, 4]
    path = rig.folder / folder / "region/r.0.0.mca"
    path.write_bytes(path.read_bytes().replace(whole, bytes(len(whole))))
    assert rig.back_up().health == "good"  # since nobody has loaded that chunk yet
    for place in ("world", "world/DIM-1"):
        edit(chance, rig.folder / place, *((4, 4) if place == folder else (3, 4)))
    expected = {place: chunks_in(rig.folder / place) for place in ("world", "world/DIM-1")}
    expected[folder]["region", 3, 4] = whole
    rig.type("test-log Couldn't load chunk [3, 4]")
    rig.notice("Mend the chunks").action().result(60)
    assert {place: chunks_in(rig.folder / place) for place in expected} == expected
    wait_for(lambda: rig.texts() == [], 60, rig.texts)
