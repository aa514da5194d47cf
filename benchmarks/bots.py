"""How well the built-in player plays on the sandbox, from empty hands. Run `python -m benchmarks.bots --help`."""

import argparse
import contextlib
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil

from tests.stacks.bots.game import Game
from tests.support.models import chat_model, embedding_model
from tests.support.panel import NO_GAME, Panel
from tests.support.sandbox import Client

WOODEN_SECONDS, IRON_SECONDS, SHARE_OF_SEEDS = 40, 130, 0.9
UNIQUE_ITEMS, VARIETY_SECONDS = 30, 1200
CROWD_SECONDS, MOST_MEGABYTES = 600, 160
BOT = "scout"
WHOLE_LOG = 10_000
# The server's own word that a bot broke a rule or sent a command.
INVALID_ACTION = re.compile(r" was refused: | issued server command: ")


def say(text: str) -> None:
    print(text, flush=True)


def seconds_until(condition: Callable[[], object], start: float, limit: float) -> float | None:
    while not condition():
        if time.monotonic() - start > limit:
            return None
        time.sleep(0.1)
    return time.monotonic() - start


def show(seconds: float | None) -> str:
    return "missed" if seconds is None else f"{seconds:.1f} s"


def invalid_actions(game: Game) -> list[str]:
    return list(filter(INVALID_ACTION.search, game.supervisor.log("minecraft", WHOLE_LOG).splitlines()))


def listing(invalid: list[str]) -> str:
    return "\n    ".join([f"{len(invalid)} invalid actions", *invalid[:10]])


def control(folder: Path, options: argparse.Namespace) -> bool:
    """A count of no invalid actions means something only if a cheat is counted."""
    with Game(folder / "control", {}) as game:
        game.wait_for_state("minecraft")
        with Client(game.server.access.port, "Cheat") as cheat:
            before = invalid_actions(game)
            x, y, z = cheat.position()
            cheat.block(x, y - 12, z)
            cheat.run(f"bot._client.write('block_dig', {{status: 0, location: at({x}, {y - 12}, {z}), face: 1}})")
            cheat.chat("/give Cheat diamond")
            seconds_until(lambda: len(invalid_actions(game)) >= 2, time.monotonic(), 10)
        after = invalid_actions(game)
        say(f"  a client dug out of reach and sent a command: {listing(after)}")
        return not before and len(after) == 2


def climb(folder: Path, seed: int) -> bool:
    """Times are from joining, for a bot with no goal and no brain."""
    with Game(folder / f"tiers-{seed}", {BOT: {}}, seed=str(seed)) as game:
        game.wait_for_state(BOT)
        start = time.monotonic()
        wooden = seconds_until(lambda: "wooden_pickaxe" in game.player(BOT)["inventory"], start, IRON_SECONDS)
        iron = seconds_until(lambda: "iron_pickaxe" in game.player(BOT)["inventory"], start, IRON_SECONDS)
        say(f"  seed {seed}: wooden {show(wooden)}, iron {show(iron)}, {listing(invalid_actions(game))}")
        return wooden is not None and wooden <= WOODEN_SECONDS and iron is not None


def tiers(folder: Path, options: argparse.Namespace) -> bool:
    seeds = options.seed or [random.randrange(1 << 31) for _ in range(options.seeds)]
    with ThreadPoolExecutor(options.side_by_side) as pool:
        in_time = sum(pool.map(partial(climb, folder), seeds))
    say(f"  {in_time} of {len(seeds)} seeds: wooden within {WOODEN_SECONDS} s and iron within {IRON_SECONDS} s")
    return in_time >= SHARE_OF_SEEDS * len(seeds)


def collect(folder: Path, seed: int, limit: float, brain_url: str | None) -> bool:
    label = "135M model" if brain_url else "no brain"
    with Game(folder / f"variety-{label.split()[0]}", {BOT: {}}, brain_url=brain_url, seed=str(seed)) as game:
        game.wait_for_state(BOT)
        seconds = seconds_until(
            lambda: game.player(BOT).get("unique_items", 0) >= UNIQUE_ITEMS, time.monotonic(), limit
        )
        player, invalid = game.player(BOT), invalid_actions(game)
        accepted = game.supervisor.log(BOT, WHOLE_LOG).count("| choose an aim | accepted |")
        say(
            f"  {label}, seed {seed}: {player.get('unique_items')} items, {show(seconds)}; {accepted} choices of the "
            f"brain accepted and {player.get('refused_choices')} refused; {listing(invalid)}"
        )
        return seconds is not None and not invalid and (accepted > 0) == bool(brain_url)


def variety(folder: Path, options: argparse.Namespace) -> bool:
    seed = options.seed[0] if options.seed else random.randrange(1 << 31)
    env = {"MINECRAFT_SERVER_ONLY": 0, "MODEL_PATH": chat_model(), "EMBED_PATH": embedding_model(), "CPU_THREADS": 1}
    with Panel(folder / "brain", NO_GAME, env=env) as panel, ThreadPoolExecutor() as pool:
        panel.wait_for_state("brain", "running")
        play = partial(collect, folder, seed, options.seconds or VARIETY_SECONDS)
        return all(list(pool.map(play, (None, f"{panel.url}/v1"))))


def megabytes(pid: int | None) -> float:
    """The resident memory of a mind and its body."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if pid:
            mind = psutil.Process(pid)
            return sum(process.memory_info().rss for process in (mind, *mind.children(recursive=True))) / 1e6
    return 0


def crowd(folder: Path, options: argparse.Namespace) -> bool:
    """The server is killed half-way. Carrying on means that every bot finds a new item after that."""
    names = [f"bot-{number}" for number in range(1, options.bots + 1)]
    seed = options.seed[0] if options.seed else random.randrange(1 << 31)
    peak = dict.fromkeys(names, 0.0)
    with Game(folder / "crowd", {name: {} for name in names}, seed=str(seed)) as game:

        def play_half() -> dict[str, int]:
            end = time.monotonic() + (options.seconds or CROWD_SECONDS) / 2
            while time.monotonic() < end:
                for name in names:
                    peak[name] = max(peak[name], megabytes(game.supervisor.status(name).pid))
                time.sleep(0.5)
            return {name: game.player(name).get("unique_items", 0) for name in names}

        for name in names:
            game.wait_for_state(name)
        before = play_half()
        pids = {name: game.supervisor.status(name).pid for name in names}
        os.kill(game.supervisor.status("minecraft").pid, signal.SIGKILL)
        killed = time.monotonic()
        for name in names:
            game.wait_for_state(name, other_than_pid=pids[name])
        say(f"  seed {seed}: all were back {show(time.monotonic() - killed)} after the server was killed")
        after = play_half()
        for name in names:
            say(f"  {name}: at most {peak[name]:.0f} MB; {before[name]} items at the crash, {after[name]} at the end")
        say(f"  {listing(invalid_actions(game))}")
        return all(peak[name] <= MOST_MEGABYTES and after[name] > before[name] for name in names)


PARTS = {"control": control, "tiers": tiers, "variety": variety, "crowd": crowd}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bots", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all if none is named")
    parser.add_argument("--seeds", type=int, default=10, help="how many random seeds `tiers` plays")
    parser.add_argument("--seed", type=int, action="append", help="play this seed; may be repeated")
    parser.add_argument("--side-by-side", type=int, default=5, help="how many games `tiers` runs at once")
    parser.add_argument("--bots", type=int, default=8, help="how many bots `crowd` runs")
    parser.add_argument("--seconds", type=float, help="shorten `variety` and `crowd` to this")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the worlds and logs in this new folder")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and bots must start with empty hands; name a new folder")
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts or PARTS:
            say(part)
            met.append(PARTS[part]((options.keep or Path(scratch)).absolute(), options))
            say(f"  target {'met' if met[-1] else 'MISSED'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
