"""Kills the real panel with all its children while a bot digs, wipes its disk, and sees what comes back.

In each round the bot digs a shaft of its own, and the operator bans a player and starts or stops a service.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.panel import Panel
from tests.support.sandbox import Client
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe

GRACE_SECONDS = 10
CHOICE_SECONDS = 5
TOP, DEPTH = 250, 40
CONFIG = {"bots": {}, "services": {"idle": {"command": [sys.executable, "-S", "-c", "import time; time.sleep(1e6)"]}}}
DIG = """
    globalThis.dug = []
    globalThis.digging = (async () => {{
      for (let y = {top}; ; y--) {{
        await until(() => bot.entity.onGround && bot.entity.position.y === y + 1)
        await bot.dig(await until(() => bot.blockAt(at({x}, y, {z}))), true)
        dug.push(Date.now() / 1000)
      }}
    }})().catch(() => {{}})
    await until(() => dug.length)"""
COUNT = """
    const shafts = {shafts}
    await until(() => shafts.every(([x, z]) => bot.blockAt(at(x, {top}, z))))
    return shafts.map(([x, z]) => {{
      let depth = 0
      while (depth < {depth} && bot.blockAt(at(x, {top} - depth, z)).name === 'air') depth++
      return depth
    }})"""


def shaft(number):
    return 2 * (number % 8), 2 * (number // 8)


def console(panel, line):
    panel.post("/minecraft/console", json={"line": line}).raise_for_status()


def build_shaft(panel, bot, number):
    x, z = shaft(number)
    for y in range(TOP, TOP - DEPTH, -1):
        console(panel, f"setblock {x} {y} {z} dirt")
    console(panel, f"tp digger {x + 0.5} {TOP + 1} {z + 0.5}")
    wait_for(lambda: bot.position() == (x, TOP + 1, z))
    # Otherwise a shaft that was lost before it was stored would look as if it had been dug out.
    job = panel.post("/backups/checkpoints").json()["job"]
    wait_for(lambda: panel.get(f"/backups/jobs/{job}").json()["state"] == "done")


def choices_in(panel):
    banned = panel.data / "servers/sandbox/banned-players.json"
    names = [entry["name"] for entry in json.loads(banned.read_text())] if banned.exists() else []
    return sorted(names), panel.status("idle")["wanted"]


def run(panel, kills, every, chance):
    depths, losses, waits, chosen, last, faults = [], [], [], ([], True), None, []
    for number in range(kills + 1):
        began = time.monotonic()
        panel.start().wait_for_state("minecraft", "running")
        waits.append(time.monotonic() - began)
        panel.wait_for_state("relay", "running")
        if choices_in(panel) != chosen:
            faults.append(f"kill {number}: the choices are {choices_in(panel)}, not {chosen}")
        with Client(panel.game_port, "digger") as bot:
            if last:
                shafts = json.dumps([shaft(each) for each in range(number)])
                *earlier, depth = bot.run(COUNT.format(shafts=shafts, top=TOP, depth=DEPTH))
                times, killed_at = last
                if earlier != depths or depth > len(times):
                    faults.append(f"kill {number}: the shafts are {[*earlier, depth]} deep, after {depths}")
                depths = [*earlier, depth]
                # From the last block that is still dug, so this overstates the loss by up to one block's time.
                losses.append(killed_at - times[min(depth, len(times) - 1)])
                print(
                    f"kill {number}: {depth} of {len(times) - 1} blocks kept, at most {losses[-1]:.1f} s lost",
                    f"({len(faults)} faults so far)",
                    flush=True,
                )
            if number == kills:
                break
            console(panel, f"ban griefer{number}")
            panel.post(f"/idle/{'stop' if chosen[1] else 'start'}").raise_for_status()
            chosen, chosen_at = (sorted([*chosen[0], f"griefer{number}"]), not chosen[1]), time.monotonic()
            build_shaft(panel, bot, number)
            x, z = shaft(number)
            started = time.time()
            bot.run(DIG.format(x=x, z=z, top=TOP))
            # Every fifth round is longer than the loss allowed, so that missing checkpoints could not pass.
            longer = every + GRACE_SECONDS if number % 5 == 0 else 0
            time.sleep(max(chosen_at + CHOICE_SECONDS - time.monotonic(), longer) + chance.uniform(0, every))
            killed_at = kill_and_wipe(panel)
            last = [started, *bot.run("return dug")], killed_at
    faults += [f"{loss:.1f} s of play was lost" for loss in losses if loss > every + GRACE_SECONDS]
    print(f"{kills} kills with CHECKPOINT_EVERY={every:g}: {len(faults)} faults", *faults, sep="\n")
    print(f"Play lost: median {statistics.median(losses):.1f} s, most {max(losses):.1f} s")
    print(f"From a wiped disk to a served page and a running server: median {statistics.median(waits[1:]):.1f} s")
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--every", type=float, default=2, help="CHECKPOINT_EVERY; up to 10, for the shafts to last")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        env = {"BACKUP_DIR": Path(folder, "bucket"), "CHECKPOINT_EVERY": options.every, "MINECRAFT_SEED": 1}
        panel = Panel(folder, CONFIG, env=env)
        try:
            raise SystemExit(0 if run(panel, options.kills, options.every, random.Random(0)) else 1)
        finally:
            panel.stop()


if __name__ == "__main__":
    main()
