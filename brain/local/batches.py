"""Which answers share a step.

llama.cpp batches only neighbouring slots, and attends in each as far as the longest reaches. So one long conversation
makes its short neighbours as slow as itself, and past some amount of that padding a pass of its own is cheaper.
"""

from collections.abc import Mapping
from itertools import groupby

Lengths = Mapping[int, int]  # slot -> tokens


def batches(lengths: Lengths, max_padding: int) -> list[list[int]]:
    return [batch for run in _neighbours(lengths) for batch in _split(run, lengths, max_padding)]


def helpful_swap(lengths: Lengths, max_padding: int) -> tuple[int, int] | None:
    """Two slots to exchange, so that a long sequence no longer parts short ones. It only ever moves up."""
    for run in _neighbours(lengths):
        longest = max(reversed(run), key=lengths.__getitem__)
        others = [slot for slot in run if slot != longest]
        if longest in run[1:-1] and _padding(run, lengths) - _padding(others, lengths) > max_padding:
            return longest, run[-1]
    return None


def _neighbours(lengths: Lengths) -> list[list[int]]:
    runs = groupby(enumerate(sorted(lengths)), key=lambda pair: pair[1] - pair[0])
    return [[slot for _, slot in run] for _, run in runs]


def _split(run: list[int], lengths: Lengths, max_padding: int) -> list[list[int]]:
    cuts = ((_padding(run[:cut], lengths) + _padding(run[cut:], lengths), cut) for cut in range(1, len(run)))
    left, cut = min(cuts, default=(0, 0))
    if _padding(run, lengths) - left <= max_padding:
        return [run]
    return _split(run[:cut], lengths, max_padding) + _split(run[cut:], lengths, max_padding)


def _padding(slots: list[int], lengths: Lengths) -> int:
    sizes = [lengths[slot] for slot in slots]
    return len(sizes) * max(sizes) - sum(sizes)
