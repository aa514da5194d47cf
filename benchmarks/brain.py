"""The local brain, through the panel's /v1, against llama-server and against one `Llama` behind a lock.

python -m benchmarks.brain --llama-server PATH --lock-python PATH
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import brain_game, forwarding
from benchmarks.agent_load import SYSTEM_CHARACTERS, call, calls_of, play_round
from benchmarks.brain_servers import kill_worker, llama_behind_a_lock, llama_server, local_brain
from tests.support.panel import NO_GAME
from tests.support.waiting import wait_for

PARTS = ("speed", "memory", "forwarding", "game")
OURS, LOCK = "Craftdeck", "one Llama behind a lock"
RESTARTED, ONE, FOUR = "First round after a restart", "Warm round, 1 bot", "Warm round, 4 bots"
BOTS = {RESTARTED: 1, ONE: 1, FOUR: 4}
LLAMA_SERVER_SETTINGS = ["-np 5 -c 20480 -sps 0.6 -fa off -ctk q8_0"]  # the fastest found: see docs/benchmarks.md
MEMORY_FACTOR = 10
LEVEL = 1.05


def report(measure, value, unit, *, least=None, most=None, runs=()):
    met, goal = (value >= least, f"at least {least:g}") if most is None else (value <= most, f"at most {most:.4g}")
    each = f" (runs: {', '.join(f'{run:.1f}' for run in runs)})" if runs else ""
    print(f"{'met   ' if met else 'MISSED'} {measure}: {value:.2f} {unit}{each}; goal {goal}", flush=True)


def speed(options, folder):
    """Each run starts every server afresh, and gives all the same observations."""
    seconds = defaultdict(list)

    def play(server, url, run, measures):
        for measure in measures:
            result = play_round(url, len(BOTS) * run + list(BOTS).index(measure), BOTS[measure])
            seconds[server, measure].append(result.seconds)
            tokens = f"{result.prompt_tokens} tokens in, {result.completion_tokens} out"
            print(f"       {server}: {measure}: {result.seconds:.2f} s, {tokens}", flush=True)

    peers = {f"llama-server {settings}": settings for settings in options.settings or LLAMA_SERVER_SETTINGS}
    for run in range(1, options.runs + 1):
        with local_brain(folder, NO_GAME) as panel:
            if run == 1:
                print(f"       {OURS}: Cold round: {fill_cache(panel):.2f} s", flush=True)
            kill_worker(panel)
            play(OURS, panel.url, run, BOTS)
        for peer, settings in peers.items():
            with llama_server(options.llama_server, settings) as url:
                play(peer, url, run, BOTS)
        with llama_behind_a_lock(options.lock_python) as url:
            call(url, *calls_of(0, 0)[-1])  # it keeps nothing between roles, so one call warms it
            play(LOCK, url, run, [ONE, FOUR])

    medians = {key: statistics.median(times) for key, times in seconds.items()}
    goals = [(ONE, [LOCK], 3.5), (FOUR, [LOCK], 3.5), (ONE, peers, 1), (FOUR, peers, 1.2), (RESTARTED, peers, 2.5)]
    for measure, rivals, least in goals:
        theirs, rival = min((medians[rival, measure], rival) for rival in rivals)
        ours = medians[OURS, measure]
        report(f"{measure}, {ours:.2f} s against {theirs:.2f} s of {rival}", theirs / ours, "times", least=least)


def fill_cache(panel):
    """Returns the seconds that the round took."""
    seconds = play_round(panel.url, 0, 1).seconds
    wait_for(lambda: len(list(panel.data.glob("work/brain/prefixes/main/*.prefix"))) == len(SYSTEM_CHARACTERS))
    return seconds


def memory(_, folder):
    """The load is a round of 1 bot and a round of 4, and is then repeated. The peak is the kernel's own record."""
    sizes = []
    with local_brain(folder, NO_GAME) as panel:
        status = Path(f"/proc/{panel.status('brain')['pid']}/status")
        for number in range(100, 100 + 2 * MEMORY_FACTOR, 2):
            play_round(panel.url, number, 1)
            play_round(panel.url, number + 1, 4)
            sizes.append({key: int(size) / 1024 for key, size in re.findall(r"Vm(\w+):\s+(\d+)", status.read_text())})
    resident = [size["RSS"] for size in sizes]
    report("The worker's RSS at its peak", sizes[-1]["HWM"], "MB", most=800)
    report(
        "Its RSS after each load, last against first", resident[-1] / resident[0], "times", most=LEVEL, runs=resident
    )


def forwarded(options, _):
    runs = forwarding.added_ms(options.runs)
    report("Forwarding's added time to first token", statistics.median(runs), "ms", most=5, runs=runs)


def game(options, folder):
    with local_brain(folder, {}) as panel:
        fill_cache(panel)
        panel.wait_for_state("scout", "running")
        runs = brain_game.Turn(*zip(*(brain_game.take_turn(panel) for _ in range(options.runs)), strict=True))
    median = brain_game.Turn(*map(statistics.median, runs))
    click = f"A click, saturated (the worst took {max(runs.worst_click):.0f} ms)"
    report(click, median.median_click, "ms", most=300, runs=runs.median_click)
    ping = f"The server's ping, 99th percentile, saturated (idle: {median.idle_ping:.1f} ms)"
    report(ping, median.busy_ping, "ms", most=max(2 * median.idle_ping, 20), runs=runs.busy_ping)
    print(f"       Beside the game, the brain wrote {median.tokens_a_second:.0f} tokens a second.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--llama-server", help="a llama-server that was compiled on this machine")
    parser.add_argument("--settings", action="append", help="its arguments; repeat it, and each row takes the best")
    parser.add_argument("--lock-python", default=sys.executable, help="a Python that has llama-cpp-python[server]")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", choices=PARTS)
    options = parser.parse_args()
    if "speed" in (options.only or PARTS) and not options.llama_server:
        parser.error("the part `speed` needs --llama-server")
    with tempfile.TemporaryDirectory() as folder:
        for name, measure in zip(PARTS, (speed, memory, forwarded, game), strict=True):
            if name in (options.only or PARTS):
                measure(options, folder)


if __name__ == "__main__":
    main()
