"""The game and the page, with the brain idle and saturated in turn. The server, the gate and one bot are running."""

import contextlib
import itertools
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks import agent_load
from benchmarks.page import CLICK
from stacks.minecraft.health import ping
from supervisor.ports import stable_port
from tests.support.browser import chromium, open_tab
from tests.support.waiting import wait_for

BOTS = 6  # more than the brain has slots, so that some always wait
PING_SECONDS = 12
PING_PAUSE = 0.02
CLICKS = 10

_rounds = itertools.count(1000)


class Turn(NamedTuple):
    idle_ping: float  # milliseconds, 99th percentile
    busy_ping: float
    tokens_a_second: float  # written while the pings ran
    median_click: float
    worst_click: float


def take_turn(panel):
    port = stable_port(panel.data / "work" / "minecraft" / "port")
    idle = _ping_99th_percentile(port)
    with _saturated(panel) as written:
        before, began = sum(written), time.perf_counter()
        busy = _ping_99th_percentile(port)
        speed = (sum(written) - before) / (time.perf_counter() - began)
        clicks = _clicks(panel)
    panel.wait_for_state("scout", "running")
    return Turn(idle, busy, speed, statistics.median(clicks), max(clicks))


@contextlib.contextmanager
def _saturated(panel):
    """Yields a list to which each answer adds its number of tokens."""
    enough, written = threading.Event(), []

    def play(bot):
        for role, rng in itertools.chain.from_iterable(agent_load.calls_of(bot, number) for number in _rounds):
            if enough.is_set():
                return
            written.append(agent_load.call(panel.url, role, rng)["completion_tokens"])

    with ThreadPoolExecutor(BOTS) as pool:
        bots = [pool.submit(play, bot) for bot in range(BOTS)]
        try:
            wait_for(lambda: panel.get("/v1/status").json()["queue"]["waiting"])
            yield written
        finally:
            enough.set()
    for bot in bots:
        bot.result()


def _ping_99th_percentile(port):
    """Of a whole status exchange with the server itself, from connecting to its answer."""
    times, end = [], time.perf_counter() + PING_SECONDS
    while (began := time.perf_counter()) < end:
        ping("127.0.0.1", port, 30)
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(PING_PAUSE)
    return statistics.quantiles(times, n=100)[98]


def _clicks(panel):
    times = []
    with chromium() as browser:
        tab = open_tab(browser.new_page(), panel)
        for label, state in [("Stop relay", "stopped"), ("Start relay", "running")] * (CLICKS // 2):
            times.append(tab.evaluate(CLICK, label))
            tab.wait_for_selector(f".deck-card[data-component=relay][data-state={state}]")
    return times
