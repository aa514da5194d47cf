"""Counts a panel's requests to a real S3 server, idle and playing, and times a new container up to a playing bot."""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

from storage.store import Store
from tests.support.minio import Minio, variables_for
from tests.support.panel import Panel
from tests.support.s3 import Front
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe, move_to_another_machine, until_safe

MINUTES_A_MONTH = 31 * 24 * 60
SETTLE_SECONDS = 150  # the first writes of events and logs come at once, and later ones at their pace


def count(front, what, minutes, settle):
    """Returns all requests a minute, and those that R2 bills as writes and listings."""
    time.sleep(settle)
    front.requests.clear()
    time.sleep(minutes * 60)
    kinds = Counter(kind_of(method, path) for _, method, path in front.requests)
    rates = ", ".join(f"{number / minutes:.1f} {kind}" for kind, number in kinds.most_common())
    billed = (kinds["writes"] + kinds["listings"]) / minutes
    print(f"{what}: {kinds.total() / minutes:.1f} a minute ({rates}), {billed * MINUTES_A_MONTH:,.0f} billed a month")
    return kinds.total() / minutes, billed


def kind_of(method, path):
    if method == "DELETE" or path.endswith("?delete"):
        return "deletions"
    return "writes" if method != "GET" else "listings" if "?" in path else "reads"


def time_a_new_container(panel, front, megabytes):
    ballast = panel.data / "servers/sandbox/world/ballast"
    ballast.mkdir()
    for number in range(megabytes // 4):
        (ballast / f"{number}.dat").write_bytes(os.urandom(4 << 20))
    until_safe(panel)
    kill_and_wipe(panel)
    move_to_another_machine(Store(panel.env["BACKUP_DIR"]))
    front.delay, began = 0.1, time.monotonic()
    panel.start().wait_for_state("minecraft", "running")
    server = time.monotonic() - began
    wait_for(lambda: panel.status("scout")["state"] == "running", 120)
    seconds = time.monotonic() - began
    assert len(list(ballast.iterdir())) == megabytes // 4
    print(f"A new container, {megabytes} MB at 100 ms: the server at {server:.1f} s, the bot at {seconds:.1f} s")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5, help="of each count")
    parser.add_argument("--settle", type=float, default=SETTLE_SECONDS)
    parser.add_argument("--megabytes", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Minio(folder) as minio, Front(minio) as front:
        os.environ.update(variables_for(minio.endpoint))
        env = {**front.variables, "BACKUP_DIR": f"s3://{minio.new_bucket()}/world", "MINECRAFT_SEED": 1}
        with Panel(Path(folder, "panel"), env=env) as panel:
            panel.wait_for_state("scout", "running", 300)
            _, billed = count(front, "Playing", options.minutes, options.settle)
            seconds = time_a_new_container(panel, front, options.megabytes)
            front.delay = 0
            panel.post("/scout/stop")
            idle, _ = count(front, "Idle", options.minutes, options.settle)
    raise SystemExit(idle > 12 or billed * MINUTES_A_MONTH > 1e6 or seconds > 35)


if __name__ == "__main__":
    main()
