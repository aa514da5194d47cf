"""A model split over two lenders on loopback, beside the same model whole.

python -m benchmarks.split
"""

import argparse
import statistics
import tempfile

import psutil

from benchmarks.agent_load import SHORT, play_round
from benchmarks.brain_speed import MODELS, peak_mb
from common.units import MB
from tests.support.lenders import holders, lending, split_brain
from tests.support.waiting import wait_for

LENT_MB = 4000


def play(panel, title, runs):
    """Each call is to the first role, whose system prompt is computed before the timing starts."""
    rounds = [play_round(panel.url, number, 1, SHORT.prompt_share, 1) for number in range(1 + runs)]
    seconds = statistics.median(each.seconds for each in rounds[1:])
    resident = psutil.Process(panel.status("brain")["pid"]).memory_info().rss / MB  # its peak is from when it was whole
    print(f"{title}: {seconds:.2f} s a call; the worker's RSS is {resident:.0f} MB")
    return seconds, [answer for each in rounds for answer in each.answers]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=MODELS, default="1.7b")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, split_brain(folder, MODELS[options.model]()) as panel:
        panel.wait_for_state("brain", "running")
        whole, expected = play(panel, "Whole", options.runs)
        with lending(panel, "attic", LENT_MB) as attic, lending(panel, "shed", LENT_MB) as shed:
            wait_for(lambda: holders(panel) == ["attic", "shed"], 300)
            split, answers = play(panel, "Split", options.runs)
            peaks = [f"{peak_mb(each.children()[0].pid):.0f}" for each in (attic, shed)]
    print(f"The lenders' peak RSS is {' and '.join(peaks)} MB. Split, it runs at {whole / split:.2f} times the speed.")
    print(f"{sum(map(str.__eq__, answers, expected))} of {len(answers)} greedy answers are the same.")


if __name__ == "__main__":
    main()
