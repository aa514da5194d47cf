"""Restore 9 chunks of a large world: the bytes read from the store, and how long the server is kept down.

The bytes are counted from the end of the safety copy's reading, and the time from the server's end to its release.
"""

import argparse
import contextlib
import random
import tempfile
import time
from pathlib import Path

from benchmarks.checkpoint import close, make_world, open_rig
from common.units import GB, MB
from stacks.backups.areas import Area
from stacks.backups.vault import Vault
from tests.stacks.minecraft.mirror import NEWEST, stand_in_jar
from tests.stacks.minecraft.rig import write
from tests.support import regions

LIMIT_PERCENT, LIMIT_SECONDS = 1, 2


def measure(rig, size):
    chance, store, live, sizes, down = random.Random(0), rig.context.storage.store, rig.stack.live, [], []
    paths = make_world(chance, rig.world, size)
    total, backup = sum(path.stat().st_size for path in paths), rig.back_up()
    regions.change_chunks(chance, paths[0], [x + 32 * z for x in range(3) for z in range(3)])
    read, stopped, take_whole = store.read, live.stopped, Vault.take_whole

    @contextlib.contextmanager
    def timed(why):
        with stopped(why):
            began = time.monotonic()
            yield
        down.append(time.monotonic() - began)

    store.read, live.stopped = lambda *given: (sizes.append(len(data := read(*given))), data)[1], timed
    Vault.take_whole = lambda *given: (take_whole(*given), sizes.clear())[0]
    began = time.monotonic()
    rig.backups.restore_part(backup.id, Area.parse("0,0,47,47", "overworld")).result()
    percent = 100 * sum(sizes) / total
    print(f"{total / MB:,.0f} MB: read {sum(sizes) / MB:.2f} MB ({percent:.3f}%), down for {down[0]:.2f} s", end="")
    print(f", and {time.monotonic() - began:.1f} s in all with the safety copy's reading")
    return percent < LIMIT_PERCENT and down[0] < LIMIT_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    options = parser.parse_args()
    Vault.due_for_a_plain_zip = lambda _: None  # its reading would count as the restore's
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), {"server.jar": stand_in_jar("jar", NEWEST)})
        rig = open_rig(Path(folder), "data").start()
        try:
            raise SystemExit(0 if measure(rig, options.gigabytes * GB) else 1)
        finally:
            close(rig)


if __name__ == "__main__":
    main()
