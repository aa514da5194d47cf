"""Back up a large live world: how long saving is paused, and how much memory the panel adds.

The server is the tests' stand-in jar, which saves at once, so the pause is all ours. The peer is `cp -r`.
"""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import psutil

from stacks.context import Context
from supervisor.core import Supervisor
from tests.stacks.minecraft.mirror import NEWEST, stand_in_jar
from tests.stacks.minecraft.rig import Rig, write

MEMORY_LIMIT_MB = 100
SECTOR = 4096
CHUNKS_IN_REGION = 1024


def make_world(world, size):
    """Regions as the game lays them out: compressed chunks, each padded to whole sectors."""
    chance = random.Random(0)
    chunks = (chance.randbytes(chance.randrange(SECTOR + 1, 2 * SECTOR)) for _ in range(CHUNKS_IN_REGION))
    region = b"".join(chunk.ljust(2 * SECTOR, b"\0") for chunk in chunks)
    count = -(-size // len(region))
    write(world, {f"region/r.{number}.0.mca": region for number in range(count)})
    os.sync()
    return count * len(region)


def time_copy(world, target):
    began = time.monotonic()
    subprocess.run(["cp", "-r", world, target], check=True)
    seconds = time.monotonic() - began
    shutil.rmtree(target)
    os.sync()
    return seconds


def time_backup(rig, reason):
    """The backup, seconds in all, seconds paused, and the most bytes of memory added."""
    heard = {}
    watcher = rig.stack.live.watcher
    read_line = watcher.line
    watcher.line = lambda text: (heard.setdefault(text.split()[-1], time.monotonic()), read_line(text))
    process, done = psutil.Process(), threading.Event()
    before = peak = process.memory_info().rss
    began = time.monotonic()
    job = rig.backups.back_up(reason)
    job.add_done_callback(lambda _: done.set())
    while not done.wait(0.01):
        peak = max(peak, process.memory_info().rss)
    return job.result(), time.monotonic() - began, heard["enabled"] - heard["disabled"], peak - before


def measure(folder, size, reason):
    supervisor = Supervisor(folder / "data", os.environ)
    context = Context(supervisor, folder / "data", folder / "cache", 2 << 30, False, "", lambda _: "")
    write(folder, {"server.jar": stand_in_jar("jar", NEWEST)})
    rig = Rig(context, flavour="jar", jar=folder / "server.jar", eula=True, heap_mb=64)
    try:
        written = make_world(rig.start().world, size)
        copy_seconds = time_copy(rig.world, folder / "copy")
        backup, seconds, paused, added = time_backup(rig, reason)
    finally:
        rig.close()
        supervisor.close()
    print(f"world           {written / 1e6:8.0f} MB")
    print(f"archive         {backup.size / 1e6:8.0f} MB")
    print(f"saving paused   {paused:8.2f} s, {paused / copy_seconds:.2f} times cp -r ({copy_seconds:.2f} s)")
    print(f"whole backup    {seconds:8.1f} s")
    print(f"memory added    {added / 1e6:8.1f} MB (limit {MEMORY_LIMIT_MB})")
    return added / 1e6 < MEMORY_LIMIT_MB


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--scheduled", action="store_true", help="compress regions, as a scheduled backup does")
    options = parser.parse_args()
    size, reason = int(options.gigabytes * 2**30), "scheduled" if options.scheduled else "manual"
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(0 if measure(Path(folder), size, reason) else 1)


if __name__ == "__main__":
    main()
