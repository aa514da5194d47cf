"""Runs the full stack with a local brain, four bots, scheduled backups and a fault each minute."""

import argparse
import random
import statistics
import sys
import tempfile
import time

import psutil

from benchmarks import faults
from tests.support.game import SKY, blocks_at, set_block, spawn_column
from tests.support.models import chat_model, embedding_model
from tests.support.panel import Panel
from tests.support.waiting import wait_for

CONFIG = {
    "bots": {name: {} for name in ("ada", "bo", "cy", "di")},
    "schedules": {"backup": {"action": "backup", "every": "3m"}},
}
# The panel is never killed, or its memory would be level by being new.
FAULTS = (faults.kill, faults.kill, faults.freeze, faults.flood, faults.race_clicks)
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


def finished(panel, accepted):
    def outcome():
        job = panel.get(f"/backups/jobs/{accepted.json()['job']}").json()
        assert job["state"] != "failed", job
        return job.get("backup")

    return wait_for(outcome, 300)


def last_backup_restores(panel):
    x, z = spawn_column(panel)
    set_block(panel, (x, SKY, z), "gold_block")
    backup = finished(panel, panel.post("/backups"))
    set_block(panel, (x, SKY, z), "dirt")
    finished(panel, panel.post(f"/backups/{backup['id']}/restore"))
    faults.await_recovery(panel)
    return blocks_at(panel, [(x, SKY, z)]) == ["gold_block"]


def soak(panel, minutes, rng):
    faults.await_recovery(panel)
    began, samples = time.monotonic(), []
    for minute in range(1, minutes + 1):
        fault = rng.choice(FAULTS)
        victim = fault(panel, rng)
        time.sleep(max(0, began + 60 * minute - time.monotonic()))
        faults.await_recovery(panel)
        samples.append(measure(panel))
        print(minute, fault.__name__, victim, *(f"{value:.0f}" for value in samples[-1].values()), file=sys.stderr)
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    models = {"MINECRAFT_SERVER_ONLY": "0", "MODEL_PATH": chat_model(), "EMBED_PATH": embedding_model()}
    with tempfile.TemporaryDirectory() as folder, Panel(folder, CONFIG, env=models) as panel:
        samples = soak(panel, options.minutes, random.Random(options.seed))
        usage, backups = panel.get("/v1/status").json()["usage"], len(panel.get("/backups").json())
        strays, restores = faults.strays(panel), last_backup_restores(panel)
        errors = panel.output().count("Traceback")
    third, level = max(1, len(samples) // 3), True
    print("Medians of the first, middle and last third:")
    for name in samples[0]:
        parts = (samples[:third], samples[third:-third] or samples, samples[-third:])
        first, middle, last = (statistics.median(sample[name] for sample in part) for part in parts)
        level &= last <= middle * MAX_GROWTH  # the first third holds the warming up
        print(f"  {name}: {first:.0f}, {middle:.0f}, {last:.0f}")
    print(f"Everything is running. Level: {level}. Orphans or duplicates: {len(strays)}. Tracebacks: {errors}.")
    print(f"Brain requests: {sum(one['requests'] for one in usage.values())}. Scheduled backups: {backups}.")
    print(f"The last backup restores: {restores}.")
    sys.exit(not (level and restores) or bool(strays or errors))


if __name__ == "__main__":
    main()
