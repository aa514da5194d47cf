"""Checkpoints of a large world in which 1% of the chunks change, scattered over all its regions. The peer is restic.

The server is the tests' stand-in jar, so the pause is all ours: it is timed from the end of the server's own save.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil

from common.files import hash_of
from common.units import GB, MB
from panel.startup import return_freed_memory
from stacks import lasting
from stacks.backups.vault import Vault
from stacks.context import Context
from storage.service import Storage
from supervisor.core import Supervisor
from tests.stacks.minecraft.mirror import NEWEST, stand_in_jar
from tests.stacks.minecraft.rig import Rig, write
from tests.support import regions
from tests.support.waiting import wait_for

PACKS = "craftdeck/packs"
LIMITS = {"stored %": 3, "paused s": 1, "memory MB": 100, "to restic": 1}


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def open_rig(folder, disk):
    supervisor, storage = Supervisor(folder / disk, os.environ), Storage(folder / "store", folder / disk, lasting.TABLE)
    storage.start()
    context = Context(supervisor, folder / disk, folder / "cache", 2 * GB, False, "", lambda _: "", storage)
    return Rig(context, flavour="jar", jar=folder / "server.jar", eula=True, heap_mb=64).configure(run=False)


def close(rig):
    rig.close()
    rig.context.storage.close()
    rig.supervisor.close()


def make_world(chance, world, size):
    paths, written = [], 0
    while written < size:
        paths.append(world / "region" / f"r.{len(paths) % 16}.{len(paths) // 16}.mca")
        written += regions.write_region(chance, paths[-1])
    return paths


def change_one_percent(chance, paths):
    chosen = chance.sample(range(len(paths) * regions.CHUNKS), round(len(paths) * regions.CHUNKS / 100))
    for number, path in enumerate(paths):
        regions.change_chunks(
            chance, path, [each % regions.CHUNKS for each in chosen if each // regions.CHUNKS == number]
        )


def time_checkpoint(rig, store, during_the_save):
    """Seconds in all and seconds paused, both without the server's own save, then bytes stored and the peak memory."""
    watcher, heard, done = rig.stack.live.watcher, {}, threading.Event()
    read_line, process, before = type(watcher).line, psutil.Process(), size_of(store / PACKS)
    watcher.line = lambda text: (heard.setdefault(text.split(": ", 1)[-1], time.monotonic()), read_line(watcher, text))
    peak = [0]

    def sample():
        while not done.wait(0.005):
            peak[0] = max(peak[0], process.memory_info().rss)

    def save():
        wait_for(lambda: watcher.is_saving, 600)
        during_the_save()
        (rig.folder / "hold-save").unlink()

    rig.ask("test-log Somebody plays", "Somebody plays")  # an idle server is not flushed
    os.sync()
    threading.Thread(target=sample).start()
    if during_the_save:
        write(rig.folder, {"hold-save": ""})
        threading.Thread(target=save).start()
    began = time.monotonic()
    try:
        rig.backups._worker.submit(lambda: rig.backups.vault.take("automatic")).result()
    finally:
        done.set()
    saving = heard["Saved the game"] - heard["Saving the game (this may take a moment!)"]
    paused = wait_for(lambda: heard.get("Automatic saving is now enabled")) - heard["Automatic saving is now disabled"]
    return time.monotonic() - began - saving, paused - saving, size_of(store / PACKS) - before, peak[0]


def restic(program, repository, *arguments):
    """Seconds, and bytes stored."""
    os.sync()
    before, began = size_of(repository), time.monotonic()
    options = ["--repo", repository, "--insecure-no-password", "--quiet", "--cache-dir", f"{repository}-cache"]
    subprocess.run([program, *options, *arguments], check=True)
    return time.monotonic() - began, size_of(repository) - before


def measure(folder, size, program):
    chance, store, repository, passed = random.Random(0), folder / "store", folder / "restic", True
    write(folder, {"server.jar": stand_in_jar("jar", NEWEST)})
    restic(program, repository, "init")
    Vault.due_for_a_plain_zip = lambda _: None  # its bytes and its time would count as the checkpoint's
    rig = open_rig(folder, "first").start()
    try:
        paths = make_world(chance, rig.world, size)
        total, memory = size_of(rig.world), psutil.Process().memory_info().rss
        print(f"A world of {total / MB:,.0f} MB, in {len(paths)} regions")
        print(f"{'':32}{'seconds':>10}{'restic s':>10}{'restic %':>10}", *(f"{name:>10}" for name in LIMITS))
        for name in ("the first checkpoint", "1% changed before it", "1% changed by its own save", "nothing changed"):
            if name == "1% changed before it":
                change_one_percent(chance, paths)
            during = (lambda: change_one_percent(chance, paths)) if "own save" in name else None
            seconds, paused, stored, peak = time_checkpoint(rig, store, during)
            theirs, their_bytes = restic(program, repository, "backup", rig.world)
            figures = [100 * stored / total, paused, (peak - memory) / MB, seconds / theirs]
            print(
                f"{name:32}{seconds:10.2f}{theirs:10.2f}{100 * their_bytes / total:10.2f}",
                *(f"{x:10.2f}" for x in figures),
            )
            if name.startswith("1%"):
                passed &= all(figure <= limit for figure, limit in zip(figures, LIMITS.values(), strict=True))
        print(f"The unchanged world stored {stored} bytes.")
        began = time.monotonic()
        rig.backups.verify().result()
        print(f"All of it is read back in {time.monotonic() - began:.1f} s.")
    finally:
        close(rig)
    hashes = {path.name: hash_of(path) for path in paths}
    shutil.rmtree(rig.world)
    # In turns, since a virtual machine's first use of 2 GB of page cache can take longer than either restore.
    ours, peers, same = [], [], True
    for turn in range(3):
        wiped = open_rig(folder, f"wiped{turn}")
        os.sync()
        began = time.monotonic()
        wiped.backups.prepare_start(SimpleNamespace(progress=lambda _: None))
        ours.append(time.monotonic() - began)
        close(wiped)
        same &= hashes == {path.name: hash_of(path) for path in (wiped.world / "region").iterdir()}
        shutil.rmtree(wiped.world)
        peers.append(restic(program, repository, "restore", "latest", "--target", folder / "restored")[0])
        shutil.rmtree(folder / "restored")
        print(f"A wiped disk has the world after {ours[-1]:.1f} s. restic restores it in {peers[-1]:.1f} s.")
    seconds, theirs = statistics.median(ours), statistics.median(peers)
    print(f"Every region came back byte for byte: {same}")
    return passed and same and not stored and seconds <= theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--restic", default="restic", help="the program, which conda-forge and Debian have")
    options = parser.parse_args()
    return_freed_memory()  # as a panel does
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(0 if measure(Path(folder), options.gigabytes * GB, options.restic) else 1)


if __name__ == "__main__":
    main()
