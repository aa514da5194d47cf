"""The page's cost: idle CPU, a click with six tabs open, and memory. Each stands beside a Gradio page of one button."""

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
from tests.support.browser import GROUPS, await_refreshes, chromium, open_tab, select_tab
from tests.support.panel import Panel
from tests.support.waiting import free_port

BARE_PAGE = """
import gradio
with gradio.Blocks() as page:
    count = gradio.Number(0)
    gradio.Button("Count").click(lambda number: number + 1, count, count, queue=False)
page.launch(ssr_mode=False, prevent_thread_lock=True, quiet=True)
input("served\\n")
"""
TABS = ("Console", "Bots", "Brain", "Logs and probes", "Configuration", "Overview")
# Timed inside the browser, from the click until the card shows another state.
CLICK = """label => new Promise(resolve => {
  const card = () => document.querySelector('.deck-card[data-component=relay]')
  const began = performance.now(), before = card().dataset.state
  new MutationObserver((_, observer) => {
    if (card().dataset.state !== before) { observer.disconnect(); resolve(performance.now() - began) }
  }).observe(document.body, {subtree: true, attributes: true, childList: true})
  card().querySelector(`[aria-label="${label}"]`).click()
})"""
BARE_CLICK = """() => new Promise(resolve => {
  const field = document.querySelector('input'), began = performance.now(), before = field.value
  const look = () => field.value === before ? setTimeout(look) : resolve(performance.now() - began)
  document.querySelector('button.lg').click()
  look()
})"""


@contextlib.contextmanager
def bare_gradio(port):
    environment = {**os.environ, "GRADIO_SERVER_PORT": str(port), "GRADIO_ANALYTICS_ENABLED": "False"}
    command = [sys.executable, "-uc", BARE_PAGE]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"served\n", "the bare page did not start"
            yield process
        finally:
            process.kill()


def megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 2**20


def idle_cpu(panel, bare, seconds):
    ours, theirs = percent_of_a_core([[panel.process.pid], [bare.pid]], seconds)
    print(f"With no browser: {ours:.1f}% of a core and {megabytes(panel.process.pid):.0f} MB")
    print(f"The bare Gradio page: {theirs:.1f}% of a core and {megabytes(bare.pid):.0f} MB")


def clicks(panel, bare_port, count):
    """Returns the refresh requests that the six tabs make."""
    with chromium() as browser, browser.new_context() as context:
        tabs = [open_tab(context.new_page(), panel) for _ in TABS]
        for title in (title for titles in GROUPS.values() for title in titles):  # so that memory counts them all
            await_refreshes(select_tab(tabs[0], title), 1)
        for tab, title in zip(tabs, TABS, strict=True):
            select_tab(tab, title)
        bare = context.new_page()
        bare.goto(f"http://127.0.0.1:{bare_port}")
        bare.wait_for_selector("button.lg")
        time.sleep(3)
        refreshes = [answer.request.post_data_json for tab in tabs for answer in await_refreshes(tab, 2)]
        times, bare_times = [], []
        for number in range(count):
            label, state = [("Stop relay", "stopped"), ("Start relay", "running")][number % 2]
            times.append(tabs[-1].evaluate(CLICK, label))
            tabs[-1].wait_for_selector(f".deck-card[data-component=relay][data-state={state}]")
            bare_times.append(bare.evaluate(BARE_CLICK))
    ours, theirs = statistics.median(times), statistics.median(bare_times)
    print(f"Click to changed card, 6 tabs: median {ours:.0f} ms, worst {max(times):.0f} ms")
    print(f"A click on the bare page: median {theirs:.0f} ms, so ours takes {ours / theirs:.1f} times as long")
    return refreshes


def memory(panel, refreshes, count):
    sizes = []
    with requests.Session() as session:
        session.headers["X-API-Key"] = panel.env["PANEL_PASSWORD"]
        for number in range(count):
            # A new visitor now and then, as over a month.
            body = {**refreshes[number % len(refreshes)], "session_hash": f"visitor{number // 100}"}
            session.post(f"{panel.url}/gradio_api/run/predict", json=body).raise_for_status()
            if (number + 1) % (count // 10) == 0:
                sizes.append(round(megabytes(panel.process.pid)))
    print(f"MB after each tenth of {count} refreshes: {json.dumps(sizes)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refreshes", type=int, default=2000)
    parser.add_argument("--clicks", type=int, default=20)
    parser.add_argument("--idle-seconds", type=float, default=10)
    options, port, bare_port = parser.parse_args(), free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        env = {"PORT": port, "PANEL_PASSWORD": "a password", "PANEL_INSTALLS": 1, "BACKUP_DIR": f"{folder}/bucket"}
        env["ALERT_URLS"] = f"json://127.0.0.1:{port}/health"  # for the memory that alerts take
        with Panel(folder, env=env) as panel, bare_gradio(bare_port) as bare:
            panel.wait_for_state("scout", "running")
            idle_cpu(panel, bare, options.idle_seconds)
            memory(panel, clicks(panel, bare_port, options.clicks), options.refreshes)


if __name__ == "__main__":
    main()
