"""Backups of a real game, and SIGKILL at each step of a backup and of a restore."""

import shutil
import signal
import subprocess
import sys

import pytest

from tests.stacks.backups import doomed
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.rig import write
from tests.support.panel import ROOT
from tests.support.sandbox import Client
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

OURS = "stacks.backups"
BEFORE, AFTER = "gold_block", "diamond_block"
STEPS = {
    "saving off": ("backup", f"{OURS}.saving._ask", 1, AFTER),
    "flushed": ("backup", f"{OURS}.saving._ask", 2, AFTER),
    "saving on": ("backup", f"{OURS}.saving._ask", 3, AFTER),
    "a pack stored": ("backup", "storage.packs.write_and_read_back", 1, AFTER),
    "stored": ("backup", f"{OURS}.vault.Vault.commit", 1, AFTER),
    "unpacking": ("restore", f"{OURS}.salvage.write_file", 1, AFTER),
    "safety copy taken": ("restore", f"{OURS}.restoring.Change._safety_copy", 1, AFTER),
    "journal written": ("restore", f"{OURS}.swap.save_json", 2, BEFORE),
    "world moved out": ("restore", "pathlib.Path.rename", 1, BEFORE),
    "world moved in": ("restore", "pathlib.Path.rename", 2, BEFORE),
    "memory moved out": ("restore", "pathlib.Path.rename", 3, BEFORE),
    "memory moved in": ("restore", "pathlib.Path.rename", 4, BEFORE),
    "area staged": ("area", f"{OURS}.anvil.write_chunks", 1, AFTER),
    "region moved out": ("area", "pathlib.Path.rename", 1, BEFORE),
    "swapped": ("restore", f"{OURS}.swap._sync", 3, BEFORE),
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """A data folder with a world, a bot's memory of it, and a backup of both."""
    data = tmp_path_factory.mktemp("played")
    rig = doomed.open_rig(data)
    try:
        doomed.place(rig.start(), BEFORE)
        write(rig.context.bot_memory, {"scout/memory.json": BEFORE})
        rig.back_up()
    finally:
        rig.close()
        rig.supervisor.close()
    (data / "work" / "minecraft" / "port").unlink()
    return data


@pytest.mark.parametrize("step", STEPS)
def test_a_killed_panel_leaves_a_whole_world_with_matching_memory(played, tmp_path, step):
    action, function, calls, expected = STEPS[step]
    data = shutil.copytree(played, tmp_path / "data")
    killed = subprocess.run([sys.executable, "-m", doomed.__name__, data, action, function, str(calls)], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL

    rig = doomed.open_rig(data)
    try:
        memory = (data / "bots/scout/memory.json").read_text()  # before any bot could start
        assert memory == (AFTER if action == "area" else expected)
        rig.start()
        assert not doomed.place(rig, expected)
        assert rig.saving_was_on()
        assert all(stored(backup)["world/level.dat"] for backup in rig.backups.listing())
        assert not [path for pattern in ("*.incoming", "*.outgoing", "staging/*") for path in data.rglob(pattern)]
    finally:
        rig.close()
        rig.supervisor.close()


def test_a_backup_taken_while_a_bot_digs_restores_its_blocks_and_inventory(sandbox_rig):
    rig, depth = sandbox_rig.start(), 12
    shaft = [(0, 200 - number, 0) for number in range(depth)]
    with Client(rig.stack.access.port, "digger") as bot:
        for x, y, z in shaft:
            rig.ask(f"setblock {x} {y} {z} dirt", "Changed")
        rig.ask(f"setblock 0 {200 - depth} 0 stone", "Changed")
        rig.ask("tp digger 0.5 201 0.5", "Teleported")
        wait_for(lambda: bot.position() == (0, 201, 0))
        bot.run(f"""
            globalThis.dug = 0
            globalThis.digging = (async () => {{
              for (; dug < {depth}; dug++) {{
                await until(() => bot.entity.onGround && bot.entity.position.y === 201 - dug)
                await bot.dig(await until(() => bot.blockAt(at(0, 200 - dug, 0))), true)
                await until(() => bot.inventory.count(id('dirt')) > dug)
              }}
            }})()
            await until(() => dug >= 2)""")
        backup = rig.back_up()
        at_most = bot.run("return dug") + 1
        assert at_most < depth, "the bot was done before the backup was"
        bot.run(f"await until(() => dug > {at_most})")
        pid = rig.status.pid
        rig.restore(backup)

    rig.wait("running", pid)
    with Client(rig.stack.access.port, "digger") as bot:
        blocks = [bot.block(*position) for position in shaft]
        dug = blocks.count("air")
        assert 2 <= dug <= at_most
        assert blocks == ["air"] * dug + ["dirt"] * (depth - dug)
        wait_for(lambda: bot.inventory().get("dirt"))
        assert bot.inventory()["dirt"] in (dug, dug - 1)  # the last may have been falling, and drops are not saved
