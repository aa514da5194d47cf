"""Time to respawn beside supervisord and pm2, time from a server crash to play, and the cost of idle services."""

import argparse
import contextlib
import json
import os
import select
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.cpu import percent_of_a_core
from common.backoff import Backoff
from tests.support.panel import NO_GAME, TEST_CACHE, Panel
from tests.support.waiting import is_alive, wait_for

SUPERVISORD, PM2 = "supervisor==4.3.0", "pm2@7.0.4"
STEADY = Backoff().steady + 0.5
# Each says its own pid, and its grandchild's, through a named pipe as soon as it runs.
SHAPES = {"lone": 'echo $$ > "$0"; exec sleep 9999', "wrapper": 'sleep 9999 & echo $$ $! > "$0"; wait'}


def craftdeck(folder, commands):
    return Panel(folder, {**NO_GAME, "services": {name: {"command": command} for name, command in commands.items()}})


@contextlib.contextmanager
def supervisord(folder, commands):
    home = TEST_CACHE / SUPERVISORD
    if not (home / "bin" / "supervisord").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", SUPERVISORD], check=True)
    programs = "".join(
        f"[program:{name}]\ncommand={shlex.join(command)}\nautorestart=true\nstopasgroup=true\nkillasgroup=true\n"
        for name, command in commands.items()
    )
    (folder / "supervisord.conf").write_text(f"[supervisord]\nnodaemon=true\nsilent=true\nchildlogdir=.\n{programs}")
    with subprocess.Popen([home / "bin" / "supervisord", "-c", "supervisord.conf"], cwd=folder) as process:
        try:
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def pm2(folder, commands):
    home = TEST_CACHE / PM2
    program = home / "node_modules" / ".bin" / "pm2"
    if not program.exists():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", home, PM2], check=True)
    apps = [
        {"name": name, "script": "/bin/sh", "args": words[1:], "interpreter": "none"}
        for name, words in commands.items()
    ]
    (folder / "apps.json").write_text(json.dumps({"apps": apps}))
    environment = {**os.environ, "PM2_HOME": str(folder), "PM2_DISABLE_VERSION_CHECK": "1", "PM2_DISCRETE_MODE": "1"}
    try:
        subprocess.run([program, "start", "apps.json"], cwd=folder, env=environment, check=True, capture_output=True)
        yield
    finally:
        subprocess.run([program, "kill"], env=environment, capture_output=True)


def next_pids(pipe):
    assert select.select([pipe], [], [], 60)[0], "it was not started"
    return [int(word) for word in os.read(pipe, 100).split()]


def respawn(folder, rounds):
    pipes, times, orphans = {}, defaultdict(list), defaultdict(int)
    with contextlib.ExitStack() as managers:
        for manager in (craftdeck, pm2, supervisord):
            (home := folder / manager.__name__).mkdir(exist_ok=True)
            for shape in SHAPES:
                os.mkfifo(home / shape)
                pipes[manager.__name__, shape] = os.open(home / shape, os.O_RDWR)
            commands = {shape: ["sh", "-c", script, str(home / shape)] for shape, script in SHAPES.items()}
            managers.enter_context(manager(home, commands))
        pids = {key: next_pids(pipe) for key, pipe in pipes.items()}
        for _ in range(rounds):
            time.sleep(STEADY)
            for key, pipe in pipes.items():
                (victim, *grandchildren), began = pids[key], time.perf_counter()
                os.kill(victim, signal.SIGKILL)
                pids[key] = next_pids(pipe)
                times[key].append((time.perf_counter() - began) * 1000)
                for orphan in filter(is_alive, grandchildren):
                    orphans[key] += 1
                    os.kill(orphan, signal.SIGKILL)
                time.sleep(0.3)  # lets one manager finish its bookkeeping before the next is timed
    for (name, shape), samples in times.items():
        median = statistics.median(samples)
        ratio = median / statistics.median(times["pm2", shape])
        print(f"{name} {shape}: {median:.1f} ms ({ratio:.2f} of pm2's); {orphans[name, shape]} grandchildren left")


def recovery(folder, rounds):
    times = []
    with Panel(folder) as panel:
        for _ in range(rounds):
            bot = panel.wait_for_state("scout", "running")
            time.sleep(STEADY)
            server, began = panel.status("minecraft")["pid"], time.perf_counter()
            os.kill(server, signal.SIGKILL)
            panel.wait_for_state("scout", "running", other_than_pid=bot["pid"])
            wait_for(lambda: panel.status("scout")["player"]["task"])
            times.append(time.perf_counter() - began)
    print(f"Server killed to bot playing: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


def idle(folder, _):
    counts = (0, 50, 100, 200)
    with contextlib.ExitStack() as stack:
        panels = [
            stack.enter_context(craftdeck(folder / str(count), {f"s{n}": ["sleep", "9999"] for n in range(count)}))
            for count in counts
        ]
        groups = [[panel.process.pid, psutil.Process(panel.process.pid).children()[0].pid] for panel in panels]
        time.sleep(3)
        loads = percent_of_a_core(groups, 30)
        for count, panel, load in zip(counts, panels, loads, strict=True):
            status_ms = statistics.median(panel.get("/status").elapsed.total_seconds() * 1000 for _ in range(100))
            print(f"{count} services: {load:.2f}% of a core ({load - loads[0]:+.2f}), /status in {status_ms:.2f} ms")


def main():
    parts = {part.__name__: part for part in (respawn, recovery, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    for name in options.only or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options.rounds)


if __name__ == "__main__":
    main()
