"""Searches, plots, memory and respawn with 90 days of history for 20 components, beside a panel with none."""

import argparse
import random
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.supervision import craftdeck, respawn
from common.units import DAY, HOUR, MB
from panel.tabs.history.tab import WINDOWS
from supervisor.events import key_of
from supervisor.history.database import DAYS_KEPT, MINUTE, MINUTES_KEPT_SECONDS, Database
from supervisor.history.queries import row_of
from supervisor.incidents import Incident

NAMES = [f"service{number}" for number in range(20)]
SERIES = [f"{name}/{what}" for name in NAMES for what in ("cpu", "memory")]
SERIES += ["service0/players", "service0/tick_rate", "disk", "memory", "latency", "tokens"]
EVENTS = [
    ("starting", "Starting again after a failure."),
    ("running", "Running."),
    ("backoff", "It exited with code 1. It last said “LedgerError: entry {} cannot be read”. Next try in 0.5 s."),
    (None, "Backed up as backup-{}, in 3 s."),
]
INCIDENTS_A_DAY = 50
SEARCHES = [
    "events?find=running",
    "events?find=ledgererror+cannot+read",
    "events?find=needle",
    "events?find=absent",
    "events?find=s",
    "events?find=serv",
    "events?find=running+ledgererror",
    "events?find=running&component=service7&kind=note",
    "events?component=service7&kind=state&until={old}",
    "incidents?find=absent",
    "incidents?find=ledgererror&component=service7&until={old}",
    "uptime?days=90",
]


def fill(data, events):
    database, chance, now = Database(data / "state" / "history.sqlite"), random.Random(17), time.time()
    database.prepare()
    for start in (now - days * DAY for days in range(DAYS_KEPT, 0, -1)):
        rows = defaultdict(list)
        for at in sorted(key_of(start + chance.random() * DAY) for _ in range(events // DAYS_KEPT)):
            name, (state, text) = chance.choice(NAMES), chance.choice(EVENTS)
            text = text.format(chance.randrange(10**6)) + " needle" * (not rows and start < now - 89 * DAY)
            rows["events"].append((at, name, "state" if state else "note", state, None, text))
            rows["states"] += [(name, at, state)] * bool(state)
        for step in [HOUR] + [MINUTE] * (start >= now - MINUTES_KEPT_SECONDS):
            times = range(int(start // step * step), int(start + DAY), step)
            values = ((series, at, chance.uniform(5, 20)) for series in SERIES for at in times)
            rows["samples"] += [(series, step, key_of(at), value, 1, value) for series, at, value in values]
        for at in (start + chance.random() * DAY for _ in range(INCIDENTS_A_DAY)):
            lines = [f"    at Ledger.read (ledger.js:{chance.randrange(999)}) while reading an entry"] * 20
            cause = EVENTS[2][1].format(chance.randrange(10**6))
            incident = Incident(key_of(at), chance.choice(NAMES), "crash", at, cause, at + 5, count=1, last_lines=lines)
            rows["incidents"].append(row_of(incident, at))
        rows["sessions"] = [(key_of(start), key_of(start + DAY - 600), "")]
        rows["uptime"] = [(key_of(start), name, DAY - 700, 100, 0) for name in NAMES]
        database.write(rows)
    return database


def refresh_of_the_tab(panel):
    """A function that asks for the History tab as a browser does, with some of its fields filled in."""
    config = panel.get("/config").json()
    fields = {one["id"]: one["props"] for one in config["components"]}
    labels = {number: props.get("label") for number, props in fields.items()}
    event = next(one for one in config["dependencies"] if "Zoom" in map(labels.get, one["inputs"]))

    def refresh(typed):
        data = [typed.get(labels[number], fields[number].get("value")) for number in event["inputs"]]
        return panel.post("/gradio_api/run/predict", json={"fn_index": event["id"], "data": data, "session_hash": "s"})

    return refresh


def measure(panel, rounds):
    """The milliseconds of each request. No two are alike, so the panel cannot answer from its last answer."""
    refresh, times = refresh_of_the_tab(panel), defaultdict(list)
    for number in range(rounds):
        ending = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() - number))
        for search in SEARCHES:
            answer = panel.get(f"/history/{search.format(old=int(time.time() - 80 * DAY))}&limit=100")
            times[search].append(answer)
        for window in WINDOWS:
            times[f"the tab, with 8 plots of {window}"].append(
                refresh({"Plots of": "service0", "Zoom": window, "Ending at": ending})
            )
    for answers in times.values():
        for answer in answers:
            answer.raise_for_status()
    return {what: [answer.elapsed.total_seconds() * 1000 for answer in answers] for what, answers in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        database = fill(folder / "craftdeck" / "data", options.events)
        print(f"{options.events} events: the database has {database.path.stat().st_size / MB:.0f} MB")
        results = {}
        for name in ("empty", "craftdeck"):
            with craftdeck(folder / name, {name: ["sleep", "9999"] for name in NAMES}) as panel:
                times = measure(panel, options.rounds)
                results[name] = times, psutil.Process(panel.process.pid).memory_info().rss / MB
        (empty, empty_mb), (full, full_mb) = results.values()
        for what, times in full.items():
            beside = statistics.median(empty[what])
            print(f"{what}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ({beside:.0f} when empty)")
        print(f"The panel's memory afterwards: {full_mb:.0f} MB, {full_mb / empty_mb:.2f} of an empty one's")
        respawn(folder, options.rounds)


if __name__ == "__main__":
    main()
