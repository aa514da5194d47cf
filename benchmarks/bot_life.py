"""Bots with no goal and no model on a server that you run. Run `python -m benchmarks.bot_life --help`.

The server is Cuberite, in offline mode and at normal difficulty, with the plugin in benchmarks/bot_recorder. The bots
are judged by what that records. Times are minutes since a bot joined, and memory is that of its mind and body together.
"""

import argparse
import contextlib
import random
import re
import sys
import tempfile
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import bot_record
from benchmarks.bot_record import HOUR
from benchmarks.bots import megabytes, say
from common.errors import Refused
from supervisor.spec import ConsoleError
from tests.stacks.bots.game import Game

SAMPLE_SECONDS, REPORT_SECONDS, ITEM_SECONDS = 2, 600, 1800
SETTLED_SHARE, TRAVELLED_SHARE, DEAD_SHARE, WAITING_SHARE, MOST_MEGABYTES = 7 / 9, 3 / 9, 2 / 9, 0.15, 170
OBTAINED_SHARE = 0.75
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


def items(game: Game, names: list[str], wanted: list[str]) -> bool:
    """Each bot takes the next item whenever it is free, and keeps what it has."""
    queue, got = deque(wanted), []

    def carry_out(name: str, text: str) -> str:
        def order() -> dict:
            plans = game.supervisor.status(name).published.get("player", {}).get("plans") or []
            return next((plan for plan in plans if plan["text"] == text), {"state": "working"})

        game.wait_for_state(name, timeout=ITEM_SECONDS)
        try:
            game.stack.bots[name].order(text)
        except (Refused, ConsoleError) as why:
            return str(why)
        deadline = time.monotonic() + ITEM_SECONDS
        while order()["state"] == "working" and time.monotonic() < deadline:
            time.sleep(SAMPLE_SECONDS)
        return order().get("detail", "")

    def work(name: str) -> None:
        with contextlib.suppress(IndexError):
            while item := queue.popleft():
                start, detail = time.monotonic(), carry_out(name, f"get {item}")
                got.append(held := item in game.player(name)["inventory"])
                verdict = f"got {item}" if held else f"FAILED {item}"
                say(f"  {name} {verdict} after {time.monotonic() - start:.0f} s ({sum(got)} of {len(got)}). {detail}")

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(work, names))
    return sum(got) >= OBTAINED_SHARE * len(wanted)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bot_life", description=__doc__)
    parser.add_argument("address", help="the server's host:port")
    parser.add_argument("record", type=Path, help="record.jsonl in the server's folder")
    parser.add_argument("--bots", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2 * HOUR)
    parser.add_argument("--items", nargs="+", metavar="ITEM", help="instead, order the bots to get these")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the logs in this new folder")
    options = parser.parse_args()
    names = [f"life{random.randrange(10**6)}" for _ in range(options.bots)]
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
        met = items(game, names, options.items) if options.items else life(game, names, options.seconds, options.record)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
