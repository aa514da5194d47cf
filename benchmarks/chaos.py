"""Inflicts random faults on the real sandbox stack, then checks that all is well and no saved block is lost."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter

from benchmarks import faults
from tests.support.game import SKY, blocks_at, spawn_column
from tests.support.panel import Panel
from tests.support.waiting import wait_for

WEIGHTS = {
    faults.kill: 48,
    faults.flood: 20,
    faults.race_clicks: 19,
    faults.freeze: 6,
    faults.kill_panel: 4,
    faults.kill_keeper: 3,
}
# Faults come faster than steady uptime, so the default backoff would rightly spend the run waiting.
CONFIG = {"restart": {"maximum": 1}}


def run(panel, count, rng):
    faults.await_recovery(panel)
    x, z = spawn_column(panel)
    saved, inflicted = [], Counter()
    for number in range(count):
        if rng.random() < 0.5:  # otherwise the fault strikes in the middle of a recovery
            faults.await_recovery(panel)
            place = (x + number % 15 - 7, SKY, z + number // 15 % 15 - 7)
            if faults.save_a_block(panel, place):
                saved.append(place)
        (fault,) = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
        print(f"{number + 1}: {fault.__name__} {fault(panel, rng)}", file=sys.stderr, flush=True)
        inflicted[fault.__name__] += 1
    wait_for(lambda: faults.await_recovery(panel) or faults.save_a_block(panel, (x, SKY + 1, z)), 180)
    faults.await_recovery(panel)
    return inflicted, saved, blocks_at(panel, saved).count("gold_block"), faults.strays(panel)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        with Panel(folder, CONFIG) as panel:
            inflicted, saved, found, strays = run(panel, options.faults, random.Random(options.seed))
        left, errors = faults.processes_of(panel), panel.output().count("Traceback")
    print(f"{options.faults} faults in {time.monotonic() - began:.0f} s: {dict(inflicted)}. Everything is running.")
    print(f"Saved blocks still there: {found} of {len(saved)}. Orphans or duplicates: {len(strays)}.")
    print(f"Processes left after shutdown: {len(left)}. Tracebacks in the panel's output: {errors}.")
    sys.exit(bool(found != len(saved) or strays or left or errors))


if __name__ == "__main__":
    main()
