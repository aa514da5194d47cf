"""CPU use of processes, measured side by side."""

import time

import psutil


def percent_of_a_core(groups, seconds):
    """For each list of pids, over the same stretch of time."""

    def used():
        return [sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids) for pids in groups]

    before = used()
    time.sleep(seconds)
    return [(after - earlier) / seconds * 100 for earlier, after in zip(before, used(), strict=True)]
