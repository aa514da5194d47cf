"""What is on disk, however the server ends and whatever has happened to its files."""

import gzip
import json
import re
import signal

import pytest

from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.log_problems import LogProblems
from tests.stacks.sandbox.stage import Stage
from tests.support.sandbox import Client, SandboxServer
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

FORMAT_TAG = b"\x03\x00\x0dSandboxFormat"
MARK = "setblock 0 100 0 gold_block"


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in (folder / "world").rglob("*") if path.is_file()}


def dig_dirt(stage):
    stage.put("dirt", 1, 0, 0)
    stage.dig(1, 0, 0)
    stage.player.wait_for_items(dirt=1)


def by_stop(server):
    assert server.stop() == 0


def by_sigterm(server):
    server.process.send_signal(signal.SIGTERM)
    assert server.wait() == 0


def by_sigkill_after_a_flush(server):
    server.command("save-all flush", "Saved the game")
    server.kill()


@pytest.mark.parametrize("end", [by_stop, by_sigterm, by_sigkill_after_a_flush])
def test_blocks_inventory_and_position_outlive_the_server(tmp_path, end):
    with SandboxServer(tmp_path) as server, Client(server.port) as alex:
        server.command("save-off", "Automatic")  # so that no timely autosave does the work
        stage = Stage(server, alex)
        dig_dirt(stage)
        end(server)
    with SandboxServer(tmp_path) as server, Client(server.port) as alex:
        assert [alex.block(*stage.place(1, y, 0)) for y in (-1, 0)] == ["bedrock", "air"]
        assert (alex.inventory(), alex.position()) == ({"dirt": 1}, stage.place(0, 0, 0))


def test_no_file_changes_between_save_off_and_save_on(tmp_path):
    with SandboxServer(tmp_path) as server:
        server.command("save-off", "Automatic")
        server.command("save-all flush", "Saved the game")
        before = files_of(tmp_path)
        with Client(server.port) as alex:
            dig_dirt(Stage(server, alex))
            # More than the 100 ticks between autosaves, by the server's own clock.
            alex.run("const since = bot.time.time; await until(() => bot.time.time > since + 100)")
        server.wait_for_line("Alex left")
        with Client(server.port) as alex:
            assert alex.inventory() == {"dirt": 1}
        assert files_of(tmp_path) == before
        server.command("save-on", "Automatic")
        wait_for(lambda: list(tmp_path.glob("world/playerdata/*.dat")), what="an autosave")
        assert (tmp_path / "world/region/r.0.0.mca").exists()


def test_a_chest_keeps_its_items_and_a_furnace_its_fire_over_a_restart(tmp_path):
    with SandboxServer(tmp_path) as server, Client(server.port) as alex:
        stage = Stage(server, alex)
        stage.give(diamond=10, sand=64, coal_block=1)
        chest, furnace = stage.put("chest", 1, 0, 0), stage.put("furnace", 17, 0, 0)
        stage.put("bedrock", 16, -1, 0)
        server.command("save-all", "Saved the game")  # so that only its content is new
        alex.run(f"const chest = await bot.openChest({chest}); await chest.deposit(id('diamond'), null, 7)")
        stage.bring(alex, (16, 0, 0))
        alex.run(f"""
            await until(() => !bot.currentWindow)
            const furnace = await bot.openFurnace({furnace})
            await furnace.putInput(id('sand'), null, 64)
            await furnace.putFuel(id('coal_block'), null, 1)
            await until(() => {furnace}.getProperties().lit)""")
        assert server.stop() == 0
    with SandboxServer(tmp_path) as server, Client(server.port) as alex:
        assert alex.inventory() == {"diamond": 3}
        assert alex.run(f"""
            // mineflayer's own `fuel` stays 0 if the total arrives together with the window.
            let burnTime = 0
            bot._client.on('craft_progress_bar', ({{ property, value }}) => property === 0 && (burnTime = value))
            const furnace = await bot.openFurnace(await until(() => {furnace}))
            await until(() => burnTime > 0)
            return [furnace.inputItem().name, furnace.fuelItem()]""") == ["sand", None]
        Stage(server, alex)
        alex.run("await until(() => !bot.currentWindow)")
        alex.run(f"const c = await bot.openChest({chest}); await c.withdraw(id('diamond'), null, 7); c.close()")
        alex.wait_for_items(diamond=10)


def test_the_world_is_where_the_panel_backs_it_up(tmp_path):
    with SandboxServer(tmp_path, level_name="other"):
        assert list(tmp_path.glob("*/level.dat")) == [ServerFolder(tmp_path, "sandbox").world / "level.dat"]


def test_a_failed_save_is_reported_and_made_up_for(tmp_path):
    obstacle = tmp_path / "world/region"
    with SandboxServer(tmp_path) as server:
        server.command("save-off", "Automatic")
        server.command(MARK, "Changed")
        obstacle.write_text("a file where the folder belongs")
        server.command("save-all", "Unable to save the game")
        obstacle.unlink()
        by_sigkill_after_a_flush(server)
    with SandboxServer(tmp_path) as server:
        assert server.command(MARK) == "Could not set the block"


def test_another_program_reads_the_region_files(stage):
    stage.put("gold_block", 1, 0, 0)
    stage.server.command("save-all", "Saved the game")
    x, y, _ = stage.place(1, 0, 0)
    region = stage.server.folder / f"world/region/r.{x >> 9}.0.mca"
    names = stage.player.run(f"""
        const file = new (require('prismarine-provider-anvil/src/region'))({json.dumps(str(region))})
        await file.initialize()
        const chunk = require('prismarine-nbt').simplify(await file.read({x >> 4 & 31}, 0))
        await file.close()
        return chunk.sections.find(({{ Y }}) => Y === {y >> 4}).block_states.palette.map(({{ Name }}) => Name)""")
    assert sorted(names) == ["minecraft:air", "minecraft:bedrock", "minecraft:gold_block"]


@pytest.fixture(scope="module")
def played_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    with SandboxServer(folder) as server, Client(server.port):
        server.command(MARK, "Changed")
        assert server.stop() == 0
    return files_of(folder)


@pytest.fixture
def world(tmp_path, played_files):
    """A world with one changed chunk, and Alex's file."""
    for name, content in played_files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path / "world"


def replace_in_level(old, new):
    return lambda level: level.write_bytes(gzip.compress(gzip.decompress(level.read_bytes()).replace(old, new)))


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda level: level.write_bytes(level.read_bytes()[:20]), "it is damaged"),
        (lambda level: level.unlink(), "it is missing"),
        (replace_in_level(b"SandboxFormat", b"SomethingElse"), "the sandbox did not make it"),
        (replace_in_level(FORMAT_TAG + b"\0\0\0\1", FORMAT_TAG + b"\0\0\0\2"), "it has format 2, and .* up to 1"),
    ],
    ids=["cut", "missing", "foreign", "newer"],
)
def test_a_world_that_cannot_be_read_blocks_the_server_and_is_left_alone(tmp_path, world, spoil, why):
    spoil(world / "level.dat")
    before = files_of(tmp_path)
    with SandboxServer(tmp_path, ready=False) as server:
        assert server.wait() == 1
        assert server.wait_for_line(f"Failed to load world data from world/level.dat: {why}")
    problems = LogProblems()
    problems.read(server.output[-1])
    assert problems.cause().blocks and re.search(why.removeprefix("it "), problems.cause().text)
    assert files_of(tmp_path) == before


def test_a_damaged_player_file_keeps_that_player_out_and_is_left_alone(tmp_path, world):
    [record] = world.glob("playerdata/*.dat")
    record.write_bytes(damaged := record.read_bytes()[:30])
    with SandboxServer(tmp_path) as server, Client(server.port, spawn=False) as alex:
        assert alex.wait_for_event("kicked", "Your saved data cannot be read")
        assert server.wait_for_line(f"Cannot load the player Alex: .*{record.name} is unreadable .* Restore a backup")
        assert server.stop() == 0
    assert record.read_bytes() == damaged


@pytest.mark.parametrize("kept_bytes", [0, 8192 + 50])
def test_a_damaged_region_is_copied_before_it_is_written_over(tmp_path, world, kept_bytes):
    region = world / "region/r.0.0.mca"
    region.write_bytes(damaged := region.read_bytes()[:kept_bytes])
    with SandboxServer(tmp_path) as server:
        server.command(MARK, "Changed")
        assert server.wait_for_line("Chunk 0,0 in world/region/r.0.0.mca is damaged")
        assert server.stop() == 0
    assert [copy.read_bytes() for copy in world.glob("region/*.damaged")] == [damaged]
    with SandboxServer(tmp_path) as server:
        assert server.command(MARK) == "Could not set the block"
