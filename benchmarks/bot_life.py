"""Bots with no goal and no model on a server that you run. Run `python -m benchmarks.bot_life --help`.

The server is Cuberite, in offline mode and at normal difficulty, with the plugin in benchmarks/bot_recorder. The bots
are judged by what that records. Times are minutes since a bot joined, and memory is that of its mind and body together.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import bot_record
from benchmarks.bot_record import HOUR
from benchmarks.bots import megabytes, say, seconds_until
from common.errors import Refused
from stacks.bots.player.ways import is_in_the_nether
from tests.stacks.bots.game import Game
from tests.stacks.bots.game_data import knowledge

SAMPLE_SECONDS, REPORT_SECONDS, ITEM_SECONDS = 2, 600, 1200
SETTLED_SHARE, TRAVELLED_SHARE, DEAD_SHARE, WAITING_SHARE, MOST_MEGABYTES = 7 / 9, 3 / 9, 2 / 9, 0.15, 170
_WAITING = re.compile(r"(build: )?(wait|sheltering|sleep)")


def life(game: Game, names: list[str], seconds: float, path: Path) -> bool:
    waits, samples, memory, start = Counter(), 0, dict.fromkeys(names, 0.0), time.monotonic()
    for end in (*range(REPORT_SECONDS, int(seconds), REPORT_SECONDS), seconds):
        while time.monotonic() - start < end:
            time.sleep(SAMPLE_SECONDS)
            samples += 1
            for name in names:
                status = game.supervisor.status(name)
                waits[name] += bool(_WAITING.match(status.published.get("player", {}).get("task") or "wait"))
                memory[name] = max(memory[name], megabytes(status.pid))
        say(f"After {end / 60:.0f} min:")
        records = bot_record.read(path)
        met = judge({name: records[name] for name in names}, {name: waits[name] / samples for name in names}, memory)
    return met


def judge(records: dict[str, bot_record.Record], waits: dict[str, float], memory: dict[str, float]) -> bool:
    settled = travelled = dead = waited = 0.0
    for name, record in records.items():
        times, waiting = record.times(), record.waiting()
        settled += (times["settled"] or HOUR) < HOUR
        travelled += times["back"] is not None
        dead, waited = dead + bool(record.deaths), waited + waiting
        minutes = ", ".join(f"{key} {'-' if at is None else f'{at / 60:.0f}'}" for key, at in times.items())
        say(f"  {name}: {minutes}; waited {waiting:.1%} ({waits[name]:.1%} by its own account); {memory[name]:.0f} MB")
        for death in record.deaths:
            say(f"    died after {record.seconds(death) / 60:.0f} min: {death['death']}")
    count = len(records)
    say(
        f"  Of {count}, {settled:.0f} settled within an hour, {travelled:.0f} came back from the Nether and "
        f"{dead:.0f} died. They waited {waited / count:.1%}."
    )
    return (
        settled >= SETTLED_SHARE * count
        and travelled >= TRAVELLED_SHARE * count
        and dead <= DEAD_SHARE * count
        and waited < WAITING_SHARE * count
        and max(memory.values()) < MOST_MEGABYTES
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
    parser.add_argument("record", type=Path, help="record.jsonl in the server's folder")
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
            else life(game, names, options.seconds, options.record)
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
