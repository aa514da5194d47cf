"""The watch page's cost: the first load, the time until a block shows, a viewer's bytes, and the CPU of 50 viewers."""

import argparse
import contextlib
import statistics
import tempfile
import threading
import time

from benchmarks.cpu import percent_of_a_core
from benchmarks.page import CLICK
from tests.support.browser import chromium, open_tab
from tests.support.game import command
from tests.support.panel import Panel
from tests.support.watching import MAGENTA, STAGE, pixels, put_on_stage


def first_load(panel, page, seconds=15):
    sizes = []
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.on("Network.dataReceived", lambda event: sizes.append(event["encodedDataLength"]))
    page.goto(f"{panel.url}/watch")
    page.wait_for_timeout(seconds * 1000)
    finished = page.evaluate("performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)")
    print(f"First {seconds} s: {finished / 1e3:.0f} KB of files; at most {(finished + sum(sizes)) / 1e3:.0f} KB in all")


def block_delay(panel, page, count=10):
    x, y, z = STAGE
    delays = []
    for _ in range(count):
        for block in ("magenta_wool", "stone"):
            began = time.perf_counter()
            panel.post("/minecraft/console", json={"line": f"setblock {x + 1} {y - 1} {z + 1} {block}"})
            while (pixels(page, "view", MAGENTA) > 0) != (block == "magenta_wool"):
                assert time.perf_counter() < began + 30, "the block did not show"
            delays.append(time.perf_counter() - began)
    print(f"From the console to the canvas: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s")


@contextlib.contextmanager
def viewers(panel, count):
    """Yields how many bytes each has read so far."""
    received, leave = [0] * count, threading.Event()

    def read(number):
        with panel.get("/watch/feed/scout", stream=True) as answer:
            for piece in answer.iter_content(None):
                received[number] += len(piece)
                if leave.is_set():
                    return

    threads = [threading.Thread(target=read, args=(number,)) for number in range(count)]
    for thread in threads:
        thread.start()
    yield received
    assert panel.get("/watch/state").json()["viewers"] == count
    leave.set()
    for thread in threads:
        thread.join()


def walk(panel, count, seconds):
    """Percent of a core for the panel and the bot, while it walks along a bridge over ground that is new to viewers."""
    put_on_stage(panel)
    bot = [child.pid for child in panel.descendants() if "player" in " ".join(child.cmdline())]
    command(panel, "tp scout 0 84 0", "Teleported")
    with viewers(panel, count) as received:
        time.sleep(8)
        panel.post("/scout/console", json={"line": "go to 400 84 0"}).raise_for_status()
        before = sum(received)
        (used,) = percent_of_a_core([[panel.process.pid, *bot]], seconds)
        rate = (sum(received) - before) / max(count, 1) / seconds / 1e3
        walked = panel.status("scout")["player"]["position"]["x"]
    print(f"{count} viewers: {used:.1f}% of a core, {rate:.1f} KB/s each, while the bot walked {walked:.0f} blocks")


def clicks(panel, page, count=20):
    open_tab(page, panel)
    panel.post("/scout/console", json={"line": "resume"}).raise_for_status()
    with viewers(panel, 50):
        time.sleep(5)
        times = []
        for number in range(count):
            label, state = [("Stop relay", "stopped"), ("Start relay", "running")][number % 2]
            times.append(page.evaluate(CLICK, label))
            page.wait_for_selector(f".deck-card[data-component=relay][data-state={state}]")
    print(f"A click with 50 viewers: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="of each walk")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Panel(folder, env={"MINECRAFT_SEED": 1}) as panel:
        panel.wait_for_state("scout", "running")
        with chromium() as browser, browser.new_context(viewport={"width": 390, "height": 800}) as context:
            page = context.new_page()
            first_load(panel, page)
            put_on_stage(panel)
            page.wait_for_timeout(3000)
            block_delay(panel, page)
            page.goto("about:blank")
            command(panel, "fill 0 83 -1 400 83 1 stone", "Successfully")
            command(panel, "fill 0 84 -1 400 86 1 air", "Successfully")
            for count in (0, 50):
                walk(panel, count, options.seconds)
            clicks(panel, page)


if __name__ == "__main__":
    main()
