"""Bots with no goal and no model on a server that you run. Run `python -m benchmarks.bot_life --help`.

The server must be in offline mode, at normal difficulty. What is printed is the bots' own account: check it against
the server's record of deaths, inventories and dimensions.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.bots import megabytes, say, seconds_until
from common.errors import Refused
from stacks.bots.player.memory import Memory
from stacks.bots.player.ways import is_in_the_nether
from tests.stacks.bots.game import Game
from tests.stacks.bots.game_data import knowledge

HOUR = 3600
SAMPLE_SECONDS, ITEM_SECONDS = 2, 1200
SETTLED_SHARE, TRAVELLED_SHARE, DEAD_SHARE, WAITING_SHARE, MOST_MEGABYTES = 7 / 9, 3 / 9, 2 / 9, 0.15, 170
_WAITING = re.compile(r"(build: )?(wait|sheltering|sleep)")


def life(game: Game, names: list[str], seconds: float) -> bool:
    waits, samples, memory, start = Counter(), 0, 0.0, time.monotonic()
    while time.monotonic() - start < seconds:
        time.sleep(SAMPLE_SECONDS)
        samples += 1
        waits.update(name for name in names if _WAITING.match(game.player(name)["task"] or "wait"))
        memory = max(memory, *(megabytes(game.supervisor.status(name).pid) for name in names))
    settled = travelled = dead = 0
    for name in names:
        progress = Memory(game.context.bot_memory / name).progress
        times = {project: progress.projects.get(project, {}).get("done") for project in ("bed", "farm", "nether")}
        times["diamond pickaxe"] = progress.items.get("diamond_pickaxe")
        came_back = "overworld" in progress.projects.get("crossings", {})
        settled += all((times[key] or HOUR) < HOUR for key in ("bed", "farm", "diamond pickaxe"))
        travelled, dead = travelled + came_back, dead + bool(progress.deaths)
        minutes = ", ".join(f"{key} {f'{at / 60:.0f} min' if at else 'never'}" for key, at in times.items())
        say(f"{name}: {minutes}; back: {came_back}; {progress.deaths} deaths; waited {waits[name] / samples:.0%}")
    say(
        f"{settled} settled within an hour, {travelled} came back from the Nether, {dead} died; {memory:.0f} MB at most"
    )
    count = len(names)
    return (
        settled >= SETTLED_SHARE * count
        and travelled >= TRAVELLED_SHARE * count
        and dead <= DEAD_SHARE * count
        and waits.total() < WAITING_SHARE * samples * count
        and memory < MOST_MEGABYTES
    )


def items(game: Game, name: str, version: str, count: int) -> bool:
    """Items that need more than mining the Overworld, hunting meat, crafting and smelting, drawn at random."""
    known = knowledge(version)
    plain = {"mine", "craft", "smelt"}
    basic: set[str] = set()
    ways = [way for ways in known.ways.values() for way in ways if way.kind in plain and "shears" not in way.tools]
    while (
        new := {way.item for way in ways if basic.issuperset(way.inputs) and not is_in_the_nether(way.source)} - basic
    ):
        basic |= new
    got = 0
    for item in random.sample(sorted(known.obtainable(()) - basic), count):
        try:
            game.stack.bots[name].order(f"get {item}")
        except Refused as why:
            say(f"  refused  {item}: {why}")
            continue

        def has_ended(item: str = item) -> bool:
            order = (game.player(name).get("plans") or [{"text": ""}])[0]
            return order["text"] == f"get {item}" and order["state"] != "working"

        seconds_until(has_ended, time.monotonic(), ITEM_SECONDS)
        got += (held := item in game.player(name)["inventory"])
        say(f"  {'got' if held else 'FAILED':>7}  {item}")
    say(f"{got} of {count}")
    return got >= 0.75 * count


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bot_life", description=__doc__)
    parser.add_argument("address", help="the server's host:port")
    parser.add_argument("--bots", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2 * HOUR)
    parser.add_argument("--items", type=int, metavar="N", help="instead, order one bot to get N random items")
    parser.add_argument("--version", default="1.14.4", help="the server's, for --items")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the logs in this new folder")
    options = parser.parse_args()
    names = [f"life{random.randrange(10**6)}" for _ in range(1 if options.items else options.bots)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Game(
            (options.keep or Path(folder)).absolute(),
            {name: {} for name in names},
            flavour="external",
            address=options.address,
        ) as game,
    ):
        for name in names:
            game.wait_for_state(name)
        met = (
            items(game, names[0], options.version, options.items)
            if options.items
            else life(game, names, options.seconds)
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
