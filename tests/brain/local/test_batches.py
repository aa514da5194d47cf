import random

import numpy as np
import pytest

from brain.local.batches import batches, helpful_swap
from brain.local.constraints import Constraints
from brain.local.cores import Cores
from brain.local.engine import ChatEngine, Generation
from brain.local.llama import Layout, Weights
from brain.local.prefixes import PrefixCache
from brain.local.request import ChatRequest
from brain.local.sampling import Sample, Sampler
from brain.local.settings import LocalSettings
from brain.local.slots import Capacity, Slots
from brain.protocol.families import GENERIC
from tests.support.random_models import attention_model, hybrid_model

pytestmark = pytest.mark.slow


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


def engine_for(weights, folder):
    cache = PrefixCache(folder, "", rewindable=weights.rewindable, memory_bytes=0, disk_bytes=0)
    layout, cores = Layout(256, 256, key_type="f32", value_type="f32"), Cores(LocalSettings(threads=1))
    return ChatEngine(weights, layout, Capacity(3, 1024, 1024, padding=250), cache, cores)


def compute(weights, jobs, folder):
    engine = engine_for(weights, folder)
    for job in jobs:
        engine.submit(job)
    while engine.has_work():
        engine.step()
    engine.close()


class Recorder:
    """A sampler that keeps the logits, and writes the same text whatever they are."""

    def __init__(self):
        self.logits = []

    def sample(self, logits):
        self.logits.append(logits.copy())
        return Sample(100 + len(self.logits), b"")

    def forced(self, _):
        return []

    def is_complete(self):
        return False


def test_a_long_prompt_does_not_stall_a_short_one(tmp_path):
    weights, long, short = Weights(attention_model()), [], []
    engine = engine_for(weights, tmp_path)
    for length, events in ((1000, long), (5, short)):
        engine.submit(Generation(np.full(length, 100, np.int32), 0, 0, 2, Recorder(), events.append))
        engine.step()
    assert (short[-1], long) == ("length", [])
    while engine.has_work():
        engine.step()
    assert long[-1] == "length"
    engine.close()
    weights.close()


@pytest.mark.parametrize("model", [attention_model, hybrid_model])
def test_a_sequence_that_changes_slot_keeps_its_probabilities(tmp_path, monkeypatch, model):
    weights, swaps, swap = Weights(model()), [], Slots.swap
    monkeypatch.setattr(Slots, "swap", lambda slots, *pair: (swaps.append(pair), swap(slots, *pair)))
    prompts = [np.random.default_rng(size).integers(100, 200, size, dtype=np.int32) for size in (10, 200, 12)]

    def logits(prompts):
        jobs = [Generation(prompt, 0, 0, 8, Recorder(), lambda _: None) for prompt in prompts]
        compute(weights, jobs, tmp_path)
        return [np.array(job.sampler.logits) for job in jobs]

    for together, prompt in zip(logits(prompts), prompts, strict=True):
        np.testing.assert_allclose(together, logits([prompt])[0], atol=0.002)
    assert swaps == [(1, 2)]
    weights.close()


@pytest.mark.parametrize("model", [attention_model, hybrid_model])
def test_forced_tokens_share_steps_and_leave_the_choices_as_they_were(tmp_path, monkeypatch, model):
    weights, steps, append = Weights(model()), [], Slots.append
    monkeypatch.setattr(Slots, "append", lambda *given, **named: (steps.append(1), append(*given, **named)))
    properties = {f"property_{index}": {"enum": list("abcdefgh")} for index in range(4)}
    shape = {"type": "json_schema", "json_schema": {"schema": {"properties": properties, "required": list(properties)}}}
    constraints = Constraints(weights, GENERIC)

    def answers(sizes, limit=200, **fields):
        """Asking for logprobs makes the engine sample every token."""
        body = {"messages": [{"role": "user", "content": ""}], "temperature": 0, "response_format": shape, **fields}
        request, events = ChatRequest.parse(body), [[] for _ in sizes]
        samplers = [Sampler(weights, request, 0, *constraints.for_request(request, thinking=False)) for _ in sizes]
        prompts = [np.arange(100, 100 + size, dtype=np.int32) for size in sizes]
        steps.clear()
        each = zip(prompts, samplers, events, strict=True)
        compute(
            weights, [Generation(prompt, 0, 0, limit, sampler, own.append) for prompt, sampler, own in each], tmp_path
        )
        return [(b"".join(sample.piece for sample in own[:-1]), own[-1]) for own in events]

    sizes = (5, 9, 30)
    one_by_one = [answers([size], logprobs=True)[0] for size in sizes]
    assert len(set(one_by_one)) > 1 and len(steps) > 8
    assert answers(sizes[:1]) == one_by_one[:1] and len(steps) == len(properties)
    assert answers(sizes) == one_by_one and len(steps) == len(sizes) + len(properties) - 1
    for limit in (1, 3, 25):
        assert answers(sizes[:1], limit) == [(one_by_one[0][0][:limit], "length")]
    weights.close()
