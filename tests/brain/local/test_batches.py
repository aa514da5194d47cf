import random

import numpy as np
import pytest

from brain.local.batches import batches, helpful_swap
from brain.local.cores import Cores
from brain.local.engine import ChatEngine, Generation
from brain.local.llama import Layout, Weights
from brain.local.prefixes import PrefixCache
from brain.local.sampling import Sample
from brain.local.settings import LocalSettings
from brain.local.slots import Capacity, Slots
from tests.support.random_models import attention_model, hybrid_model


@pytest.mark.parametrize(
    ("lengths", "expected", "swap"),
    [
        ({}, [], None),
        ({0: 100, 1: 120, 2: 90}, [[0, 1, 2]], None),
        ({0: 100, 2: 100, 3: 100}, [[0], [2, 3]], None),
        ({0: 900, 1: 100, 2: 100}, [[0], [1, 2]], None),
        ({0: 100, 1: 900, 2: 100}, [[0, 1, 2]], (1, 2)),
        ({0: 100, 1: 100, 2: 900, 3: 900}, [[0, 1], [2, 3]], None),
    ],
)
def test_a_long_sequence_is_kept_apart_from_short_ones(lengths, expected, swap):
    assert batches(lengths, 1000) == expected
    assert helpful_swap(lengths, 1000) == swap


def test_swaps_come_to_an_end():
    rng = random.Random(0)
    for _ in range(200):
        lengths = {slot: rng.choice([10, 10, 500, 900]) for slot in rng.sample(range(8), 6)}
        for _ in range(2):
            if pair := helpful_swap(lengths, 100):
                lengths[pair[0]], lengths[pair[1]] = lengths[pair[1]], lengths[pair[0]]
        assert helpful_swap(lengths, 100) is None


class Recorder:
    """A sampler that keeps the logits, and writes the same text whatever they are."""

    def __init__(self):
        self.logits = []

    def sample(self, logits):
        self.logits.append(logits.copy())
        return Sample(100 + len(self.logits), b"", ())


@pytest.mark.parametrize("model", [attention_model, hybrid_model])
def test_a_sequence_that_changes_slot_keeps_its_probabilities(tmp_path, monkeypatch, model):
    weights, swaps, swap = Weights(model()), [], Slots.swap
    monkeypatch.setattr(Slots, "swap", lambda slots, *pair: (swaps.append(pair), swap(slots, *pair)))
    prompts = [np.random.default_rng(size).integers(100, 200, size, dtype=np.int32) for size in (10, 200, 12)]

    def logits(prompts):
        cache = PrefixCache(tmp_path, "", rewindable=weights.rewindable, memory_bytes=0, disk_bytes=0)
        layout, cores = Layout(256, 256, key_type="f32", value_type="f32"), Cores(LocalSettings(threads=1))
        engine = ChatEngine(weights, layout, Capacity(3, 1024, 1024, padding=250), cache, cores)
        jobs = [Generation(prompt, 0, 0, 8, Recorder(), lambda _: None) for prompt in prompts]
        for job in jobs:
            engine.submit(job)
        while engine.has_work():
            engine.step()
        engine.close()
        return [np.array(job.sampler.logits) for job in jobs]

    for together, prompt in zip(logits(prompts), prompts, strict=True):
        np.testing.assert_allclose(together, logits([prompt])[0], atol=0.002)
    assert swaps == [(1, 2)]
    weights.close()
