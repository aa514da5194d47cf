"""From an order in free text to the bot's plan, with the 1.7B model. Run `python -m benchmarks.orders --help`.

Each run starts a new panel with the default components, lets the bot play, and then gives it the orders in turn.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.brain_servers import local_brain
from tests.support.models import large_chat_model
from tests.support.panel import ROOT
from tests.support.waiting import wait_for

ORDERS = (
    "something to dig stone with, please",
    "we have nowhere to live",
    "it is too dark around here",
    "your head needs protection",
    "the dirt belongs in storage",
    "a few more logs would be handy",
    "have a look at what lies beyond those hills",
)
PLAY_SECONDS, PAUSE_SECONDS = 60, 4


def seconds_to_plan(panel, order):
    def answer():
        return next((line for line in panel.log("scout", 20).splitlines() if f"the panel: {order}" in line), None)

    began = time.perf_counter()
    panel.post("/scout/console", json={"line": order})
    line = wait_for(answer, 300)
    print(f"  {(seconds := time.perf_counter() - began):5.2f} s  {line}", flush=True)
    return seconds


def run(checkout):
    command = [sys.executable, checkout.absolute() / "app.py"]
    with tempfile.TemporaryDirectory() as folder, local_brain(folder, {}, large_chat_model(), command=command) as panel:
        panel.wait_for_state("scout", "running")
        time.sleep(PLAY_SECONDS)
        times = []
        for order in ORDERS:
            times.append(seconds_to_plan(panel, order))
            time.sleep(PAUSE_SECONDS)
    return times[0], statistics.median(times[1:]), statistics.mean(times)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.orders", description=__doc__)
    parser.add_argument("checkouts", nargs="*", type=Path, default=[ROOT], help="these take turns; by default this one")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    runs = [[run(checkout) for checkout in options.checkouts] for _ in range(options.runs)]
    for checkout, own in zip(options.checkouts, zip(*runs, strict=True), strict=True):
        first, later, mean = map(statistics.median, zip(*own, strict=True))
        print(f"{checkout}: the first order {first:.2f} s, a later one {later:.2f} s, the mean {mean:.2f} s")


if __name__ == "__main__":
    main()
