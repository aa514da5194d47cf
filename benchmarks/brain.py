"""The local brain, through the panel's /v1. The part `speed` compares it with llama-server.

python -m benchmarks.brain --llama-server PATH
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

from benchmarks import brain_game, forwarding
from benchmarks.agent_load import SYSTEM_CHARACTERS, play_round
from benchmarks.brain_servers import local_brain
from benchmarks.brain_speed import MODELS, ROUNDS, report, speed
from benchmarks.brain_tools import tools
from tests.support.panel import NO_GAME
from tests.support.waiting import wait_for

PARTS = ("speed", "memory", "forwarding", "game", "tools")
MEMORY_FACTOR = 10
LEVEL = 1.05


def fill_cache(panel):
    """Returns the seconds that the round took."""
    seconds = play_round(panel.url, 0, 1).seconds
    wait_for(lambda: len(list(panel.data.glob("work/brain/prefixes/main/*.prefix"))) >= len(SYSTEM_CHARACTERS))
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
    parser.add_argument("--lock-python", help="a Python that has llama-cpp-python[server], to compare that too")
    parser.add_argument(
        "--model", choices=MODELS, default="1.7b", help="of the part `speed`; `tools` uses 1.7b, and the rest 135m"
    )
    parser.add_argument("--round", action="append", choices=ROUNDS, help="the cold one is always played")
    parser.add_argument("--short", action="store_true", help="rounds of about half the size, for a slow machine")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", choices=PARTS)
    options = parser.parse_args()
    if "speed" in (options.only or PARTS) and not options.llama_server:
        parser.error("the part `speed` needs --llama-server")
    with tempfile.TemporaryDirectory() as folder:
        for name, measure in zip(PARTS, (speed, memory, forwarded, game, tools), strict=True):
            if name in (options.only or PARTS):
                measure(options, folder)


if __name__ == "__main__":
    main()
