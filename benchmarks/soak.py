"""Runs the local brain, four bots, checkpoints and viewers, with a fault each minute and a few wipes of the disk."""

import argparse
import contextlib
import itertools
import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import requests

from benchmarks import faults
from tests.support.game import SKY, blocks_at, spawn_column
from tests.support.models import chat_model, embedding_model
from tests.support.panel import Panel

BOTS = ("ada", "bo", "cy", "di")
CONFIG = {"bots": {name: {} for name in BOTS}, "schedules": {"backup": {"action": "backup", "every": "10m"}}}
FAULTS = (faults.kill, faults.kill, faults.freeze, faults.flood, faults.race_clicks)
VIEWERS = 8
SAFE_AFTER_SECONDS = 70  # the default CHECKPOINT_EVERY, and 10 s
MAX_GROWTH = 1.15


def measure(panel):
    own = psutil.Process(panel.process.pid)
    keeper = own.children()[0]
    statuses = faults.components(panel)
    return {
        "panel MB": own.memory_info().rss / 2**20,
        "panel descriptors": own.num_fds(),
        "panel threads": own.num_threads(),
        "keeper MB": keeper.memory_info().rss / 2**20,
        "keeper descriptors": keeper.num_fds(),
        "components MB": sum(status["memory_mb"] or 0 for status in statuses.values()),
    }


@contextlib.contextmanager
def viewers(panel):
    """Each comes back when its feed ends, as the watch page does. Yields how many bytes each has read."""
    received, leave = [0] * VIEWERS, threading.Event()

    def watch(number):
        path = f"/watch/feed/{BOTS[number % len(BOTS)]}"
        while not leave.wait(2):
            with contextlib.suppress(requests.RequestException), panel.get(path, stream=True) as feed:
                feed.raise_for_status()
                for piece in itertools.takewhile(lambda _: not leave.is_set(), feed.iter_content(None)):
                    received[number] += len(piece)

    for number in range(VIEWERS):
        threading.Thread(target=watch, args=(number,), daemon=True).start()
    yield received
    leave.set()


def live(panel, minutes, rng, places, saved):
    """One life of the panel. Each minute adds a block to `saved`."""
    began, samples = time.monotonic(), []
    for minute in range(1, minutes + 1):
        if faults.save_a_block(panel, place := next(places)):
            saved.append(place)
        fault = rng.choice(FAULTS)
        victim = fault(panel, rng)
        time.sleep(max(0, began + 60 * minute - time.monotonic()))
        faults.await_recovery(panel)
        samples.append(measure(panel))
        print(minute, fault.__name__, victim, *(f"{value:.0f}" for value in samples[-1].values()), file=sys.stderr)
    return samples


def is_level(samples):
    """The first third holds the warming up."""
    third, level = max(1, len(samples) // 3), True
    for name in samples[0]:
        parts = (samples[:third], samples[third:-third] or samples, samples[-third:])
        first, middle, last = (statistics.median(sample[name] for sample in part) for part in parts)
        level &= last <= middle * MAX_GROWTH
        print(f"  {name}, median of each third: {first:.0f}, {middle:.0f}, {last:.0f}")
    return level


def items_known(panel):
    return [panel.status(name)["player"]["unique_items"] for name in BOTS]


def survives_a_wipe(panel, saved):
    before = items_known(panel)
    time.sleep(SAFE_AFTER_SECONDS)
    faults.kill_and_wipe(panel)
    faults.await_recovery(panel.start())
    found, after = blocks_at(panel, saved).count("gold_block"), items_known(panel)
    print(f"  After the wipe: {found} of {len(saved)} blocks. The bots remember {after} items, of {before}.")
    return found == len(saved) and all(map(int.__ge__, after, before))


def soak(panel, options):
    faults.await_recovery(panel)
    x, z = spawn_column(panel)
    places = ((x + number % 15 - 7, SKY + number // 225, z + number // 15 % 15 - 7) for number in itertools.count())
    rng, saved, passed = random.Random(options.seed), [], True
    for life in range(1, options.wipes + 1):
        samples = live(panel, options.minutes // options.wipes, rng, places, saved)
        answered = sum(one["requests"] for one in panel.get("/v1/status").json()["usage"].values())
        strays = faults.strays(panel)
        print(f"Life {life}: {answered} requests to the brain, and {len(strays)} orphans or duplicates.")
        passed &= is_level(samples) & survives_a_wipe(panel, saved) & (not strays)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=120)
    parser.add_argument("--wipes", type=int, default=3, help="few, or the panel's memory would be level by being new")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    env = {"MINECRAFT_SERVER_ONLY": "0", "MODEL_PATH": chat_model(), "EMBED_PATH": embedding_model()}
    with (
        tempfile.TemporaryDirectory() as folder,
        Panel(folder, CONFIG, env={**env, "BACKUP_DIR": Path(folder, "bucket")}) as panel,
        viewers(panel) as received,
    ):
        passed, errors = soak(panel, options), panel.output().count("Traceback")
    print(f"Each viewer read at least {min(received) / 1e6:.1f} MB. Tracebacks in the panel's output: {errors}.")
    sys.exit(bool(not passed or errors or not all(received)))


if __name__ == "__main__":
    main()
