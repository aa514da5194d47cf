"""The page's cost: idle CPU beside an empty Gradio page, a click with six tabs open, and memory over many refreshes."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil
import requests

from benchmarks.cpu import percent_of_a_core
from tests.support.browser import await_refreshes, chromium, open_tab
from tests.support.panel import Panel
from tests.support.waiting import free_port

EMPTY_PAGE = """
import gradio
with gradio.Blocks() as page:
    pass
page.launch(ssr_mode=False, prevent_thread_lock=True, quiet=True)
input("served\\n")
"""
TABS = ("Server", "Bots", "Brain", "Logs and probes", "Settings", "Overview")
# Timed inside the browser, from the click until the card shows another state.
CLICK = """label => new Promise(resolve => {
  const card = () => document.querySelector('.deck-card[data-component=relay]')
  const began = performance.now(), before = card().dataset.state
  new MutationObserver((_, observer) => {
    if (card().dataset.state !== before) { observer.disconnect(); resolve(performance.now() - began) }
  }).observe(document.body, {subtree: true, attributes: true, childList: true})
  card().querySelector(`[aria-label="${label}"]`).click()
})"""


@contextlib.contextmanager
def empty_gradio():
    environment = {**os.environ, "GRADIO_SERVER_PORT": str(free_port()), "GRADIO_ANALYTICS_ENABLED": "False"}
    command = [sys.executable, "-uc", EMPTY_PAGE]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"served\n", "the empty page did not start"
            yield process
        finally:
            process.kill()


def megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 2**20


def idle_cpu(panel):
    with empty_gradio() as empty:
        ours, theirs = percent_of_a_core([[panel.process.pid], [empty.pid]], 20)
        print(f"With no browser: {ours:.1f}% of a core and {megabytes(panel.process.pid):.0f} MB")
        print(f"An empty Gradio page: {theirs:.1f}% of a core and {megabytes(empty.pid):.0f} MB")


def clicks(panel, count):
    """Returns the refresh requests that the six tabs make."""
    with chromium() as browser, browser.new_context() as context:
        tabs = [open_tab(context.new_page(), panel, title) for title in TABS]
        time.sleep(5)
        refreshes = [answer.request.post_data_json for tab in tabs for answer in await_refreshes(tab, 2)]
        times = []
        for number in range(count):
            label, state = [("Stop relay", "stopped"), ("Start relay", "running")][number % 2]
            times.append(tabs[-1].evaluate(CLICK, label))
            tabs[-1].wait_for_selector(f".deck-card[data-component=relay][data-state={state}]")
    print(f"Click to changed card, 6 tabs: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")
    return refreshes


def memory(panel, refreshes, count):
    sizes = []
    with requests.Session() as session:
        for number in range(count):
            # A new visitor now and then, as over a month.
            body = {**refreshes[number % len(refreshes)], "session_hash": f"visitor{number // 100}"}
            session.post(f"{panel.url}/gradio_api/run/predict", json=body).raise_for_status()
            if (number + 1) % (count // 10) == 0:
                sizes.append(round(megabytes(panel.process.pid)))
    print(f"MB after each tenth of {count} refreshes: {json.dumps(sizes)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refreshes", type=int, default=10_000)
    parser.add_argument("--clicks", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Panel(folder) as panel:
        panel.wait_for_state("scout", "running")
        idle_cpu(panel)
        memory(panel, clicks(panel, options.clicks), options.refreshes)


if __name__ == "__main__":
    main()
