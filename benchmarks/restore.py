"""From a killed and wiped container to a playing bot, with a large world in a bucket that answers slowly.

The bucket is MinIO behind a delay. The wait for the killed panel's lease is included, and so is Python's start.
"""

import argparse
import math
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.checkpoint import make_world
from common.units import MB
from storage.lease import FOLDER as LEASE
from tests.support.minio import Minio
from tests.support.panel import ROOT, Panel
from tests.support.s3 import Front
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe

LIMIT_SECONDS = 35
# A process of this very machine is seen to be dead, and its lease is taken at once. A new container cannot see that.
NEW_CONTAINER = """
import runpy, storage.service
storage.service.has_died = lambda _: False
runpy.run_path({!r}, run_name="__main__")"""


def measure(panel, front, size):
    panel.start().wait_for_state("scout", "running", timeout=600)
    make_world(random.Random(0), panel.data / "servers/sandbox/world/DIM1", size)  # where the sandbox does not look
    path = f"/backups/jobs/{panel.post('/backups/checkpoints').json()['job']}"
    assert wait_for(lambda: (job := panel.get(path).json())["state"] != "running" and job, 600)["state"] == "done"
    wait_for(lambda: "plain" in panel.post("/api/backups/show?automatic=1").text, 600)
    kill_and_wipe(panel)
    front.requests.clear()
    began = time.monotonic()
    panel.start().wait_for_state("minecraft", "running", timeout=600)
    server = time.monotonic() - began
    panel.wait_for_state("scout", "running", timeout=600)
    seconds = time.monotonic() - began
    writes = (when for when, method, path in front.requests if method == "PUT" and LEASE not in path)
    leased = min(writes, default=math.inf)
    packs = [when - began for when, _, path in front.requests if "/packs/" in path and when < leased]
    restored = sum(path.stat().st_size for path in panel.data.rglob("*.mca"))
    print(f"{restored / MB:.0f} MB were fetched between {packs[0]:.1f} s and {packs[-1]:.1f} s")
    print(f"The lease was held by {leased - began:.1f} s, and the server ran at {server:.1f} s")
    print(f"The bot played after {seconds:.1f} s and {len(front.requests)} requests. The limit is {LIMIT_SECONDS} s.")
    return seconds <= LIMIT_SECONDS and restored >= size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    parser.add_argument("--delay", type=float, default=0.1, help="seconds added to each request")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Minio(Path(folder)) as minio, Front(minio, options.delay) as front:
        env = {**front.variables, "BACKUP_DIR": f"s3://{minio.new_bucket()}", "PYTHONPATH": ROOT}
        command = [sys.executable, "-c", NEW_CONTAINER.format(str(ROOT / "app.py"))]
        panel = Panel(Path(folder, "panel"), env=env, command=command)
        try:
            raise SystemExit(0 if measure(panel, front, options.megabytes * MB) else 1)
        finally:
            panel.stop()


if __name__ == "__main__":
    main()
