"""Wipes the disk of a running panel, as its host would."""

import contextlib
import shutil
import time

import psutil

from storage import lease
from tests.support.waiting import wait_for


def safe_as_of(panel):
    """The time that the badge names, or None if it does not say Safe."""
    asked, safety = time.time(), panel.get("/status").json()["safety"]
    is_safe = safety and safety["lasting"] and not any(safety[key] for key in ("overdue", "pending", "troubled"))
    return asked - safety["seconds_ago"] if is_safe and safety["seconds_ago"] is not None else None


def until_safe(panel):
    """Waits until the badge covers all that has happened so far."""
    now = time.time()
    wait_for(lambda: (safe_as_of(panel) or 0) >= now, 180, lambda: panel.get("/status").json())


def kill_and_wipe(panel):
    """Returns when it happened. All are frozen first, so that none can save on seeing another die."""
    processes = [psutil.Process(panel.process.pid), *panel.descendants()]
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                act(process)
    when = time.time()
    panel.kill()
    shutil.rmtree(panel.data)
    return when


def move_to_another_machine(store):
    """On its own machine, a panel sees that the holder of the lease is dead, and does not wait."""
    top = max(lease.beats_in(store.list(lease.FOLDER)))
    store.write(f"{lease.FOLDER}/{lease.Beat(top.term + 1, 'elsewhere').name}", b"")
