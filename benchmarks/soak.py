"""Runs the local brain, four bots and viewers on a real S3 server, with faults, damage and wipes at random moments."""

import argparse
import contextlib
import itertools
import os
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
from common.files import files_under
from storage.errors import Missing
from storage.store import Store
from tests.support.game import SKY, blocks_at, spawn_column
from tests.support.minio import Minio, variables_for
from tests.support.models import chat_model, embedding_model
from tests.support.panel import Panel
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe, move_to_another_machine, safe_as_of

BOTS = ("ada", "bo", "cy", "di")
CONFIG = {"bots": {name: {} for name in BOTS}, "schedules": {"backup": {"action": "backup", "every": "10m"}}}
VIEWERS = 8
BLOCK_SECONDS = 10
MAX_GROWTH = 1.15
FOLDERS = ("", *(f"craftdeck/{name}" for name in ("packs", "checkpoints", "choices", "files")))


def objects_in(store):
    return {f"{folder}/{name}".lstrip("/"): entry for folder in FOLDERS for name, entry in store.list(folder).items()}


def damage(panel, rng):
    """Flips a bit in a stored object, or deletes it, and has the panel verify."""
    store = Store(panel.env["BACKUP_DIR"])
    name = rng.choice(sorted(name for name in objects_in(store) if "/" in name))
    with contextlib.suppress(Missing):  # it was pruned meanwhile
        data = bytearray(store.read(name))
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        store.write(name, bytes(data)) if rng.random() < 0.7 else store.delete(name)
    job = panel.post("/backups/verify").json()["job"]
    wait_for(lambda: panel.get(f"/backups/jobs/{job}").json()["state"] != "running", 300)
    assert (outcome := panel.get(f"/backups/jobs/{job}").json())["state"] == "done", outcome
    return name


FAULTS = (faults.kill, faults.kill, faults.freeze, faults.flood, faults.race_clicks, damage)


def megabytes(folder):
    total = 0
    for path in files_under(folder):
        with contextlib.suppress(OSError):
            total += path.lstat().st_size
    return total / 2**20


def measure(panel):
    own = psutil.Process(panel.process.pid)
    keeper = own.children()[0]
    statuses = faults.components(panel)
    # The world grows as the bots explore it, and the logs have a bound of their own.
    world, logs = megabytes(panel.data / "servers") + megabytes(panel.data / "bots"), megabytes(panel.data / "logs")
    objects = objects_in(Store(panel.env["BACKUP_DIR"]))
    stored = sum(entry.size for entry in objects.values()) / 2**20
    kept = sum("/checkpoints/" in name for name in objects)  # retention is full only after a day
    return {
        "panel MB": own.memory_info().rss / 2**20,
        "panel descriptors": own.num_fds(),
        "panel threads": own.num_threads(),
        "keeper MB": keeper.memory_info().rss / 2**20,
        "keeper descriptors": keeper.num_fds(),
        "components MB": sum(status["memory_mb"] or 0 for status in statuses.values()),
        "disk MB beside the world and the logs, plus 50": 50 + megabytes(panel.data) - world - logs,
        "store MB": stored,
        "store for each backup kept, in percent of the world": 100 * stored / world / max(kept, 1),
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


def build_until(panel, deadline, places, saved):
    """Adds blocks to `saved`, each with the time by which the server had saved it."""
    while True:
        if faults.save_a_block(panel, place := next(places)):
            saved[place] = time.time()
        time.sleep(max(0, min(BLOCK_SECONDS, deadline - time.monotonic())))
        if time.monotonic() >= deadline:
            return


def live(panel, minutes, rng, places, saved):
    """One life of the panel."""
    began, samples = time.monotonic(), []
    for minute in range(1, minutes + 1):
        fault = rng.choice(FAULTS)
        victim = fault(panel, rng)
        faults.await_recovery(panel)
        build_until(panel, began + 60 * minute, places, saved)
        samples.append(measure(panel))
        print(minute, fault.__name__, victim, *(f"{value:.0f}" for value in samples[-1].values()), file=sys.stderr)
    return samples


def is_level(samples, *, of_store):
    """The first third holds the warming up. The store rises and falls with each pruning, so it needs all lives."""
    third, level = max(1, len(samples) // 3), True
    for name in (name for name in samples[0] if name.startswith("store") == of_store):
        parts = (samples[:third], samples[third:-third] or samples, samples[-third:])
        first, middle, last = (statistics.median(sample[name] for sample in part) for part in parts)
        level &= last <= middle * MAX_GROWTH or name == "store MB"
        print(f"  {name}, median of each third: {first:.0f}, {middle:.0f}, {last:.0f}")
    return level


def keeps_its_word(panel, rng, places, saved):
    """Wipes at a random moment, perhaps just after a kill. All that the badge last covered must come back."""
    claimed = wait_for(lambda: safe_as_of(panel), 300)
    build_until(panel, time.monotonic() + rng.uniform(0, 70), places, saved)
    if rng.random() < 0.5:
        faults.kill(panel, rng)
    claimed = max(claimed, safe_as_of(panel) or 0)
    wiped_at = kill_and_wipe(panel)
    move_to_another_machine(Store(panel.env["BACKUP_DIR"]))
    faults.await_recovery(panel.start())
    found = dict(zip(saved, blocks_at(panel, list(saved)), strict=True))
    lost = [saved.pop(place) for place, block in found.items() if block != "gold_block"]
    broken = sum(moment < claimed for moment in lost)
    print(f"  Wiped {wiped_at - claimed:.0f} s after the badge's time. Blocks back: {len(saved)}, lost: {len(lost)}.")
    print(f"  Of the lost, the badge had covered {broken}.")
    return not broken


def soak(panel, options):
    faults.await_recovery(panel)
    x, z = spawn_column(panel)
    places = ((x + number % 15 - 7, SKY + number // 225, z + number // 15 % 15 - 7) for number in itertools.count())
    rng, saved, all_samples, passed = random.Random(options.seed), {}, [], True
    for life in range(1, options.wipes + 1):
        samples = live(panel, options.minutes // options.wipes, rng, places, saved)
        answered = sum(one["requests"] for one in panel.get("/v1/status").json()["usage"].values())
        strays = faults.strays(panel)
        print(f"Life {life}: {answered} requests to the brain, and {len(strays)} orphans or duplicates.")
        passed &= is_level(samples, of_store=False) & keeps_its_word(panel, rng, places, saved) & (not strays)
        all_samples += samples
    print("All lives:")
    return passed & is_level(all_samples, of_store=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=120)
    parser.add_argument("--wipes", type=int, default=6, help="with 1, a single panel lives until the end")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    env = {"MINECRAFT_SERVER_ONLY": "0", "MODEL_PATH": chat_model(), "EMBED_PATH": embedding_model()}
    with tempfile.TemporaryDirectory() as folder, Minio(folder) as minio:
        os.environ.update(variables := variables_for(minio.endpoint))
        env |= {**variables, "BACKUP_DIR": f"s3://{minio.new_bucket()}/world"}
        with Panel(Path(folder, "panel"), CONFIG, env=env) as panel, viewers(panel) as received:
            passed, errors = soak(panel, options), panel.output().count("Traceback")
    print(f"Each viewer read at least {min(received) / 1e6:.1f} MB. Tracebacks in the panel's output: {errors}.")
    sys.exit(bool(not passed or errors or not all(received)))


if __name__ == "__main__":
    main()
