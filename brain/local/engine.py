"""Advances all of one chat model's requests together. Every method runs on the inference thread."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from brain.local.batches import batches, helpful_swap
from brain.local.cores import Cores
from brain.local.drafts import Drafter
from brain.local.llama import Layout, LlamaError, Logits, Weights
from brain.local.prefixes import PrefixCache, Tokens, shared_length
from brain.local.sampling import Sample, Sampler
from brain.local.slots import Capacity, Slots

MIN_GAIN = 32  # tokens that a saved state must spare to be worth saving or restoring
MIN_TAIL = 256  # what follows the system prompt is saved too, once it is this long
PAUSE_SECONDS = 0.6  # how long one chunk of a prompt should keep other answers waiting
MIN_CHUNK = 16

Finish = Literal["stop", "length"]


@dataclass(eq=False)
class Generation:
    """The work on one answer."""

    prompt: Tokens
    system_length: int  # where the part that changes from call to call begins
    history_length: int  # where the prompt stops being a prefix of the conversation's next one
    max_tokens: int
    sampler: Sampler
    emit: Callable[[Sample | Finish | Exception], None]
    cancelled: bool = False
    cached: int = 0
    checkpoints: dict[int, bool] = field(default_factory=dict)  # where to save the state -> whether it may go to disk
    tokens: list[int] = field(default_factory=list)  # the prompt and the answer so far, once it has begun


class ChatEngine:
    def __init__(self, weights: Weights, layout: Layout, capacity: Capacity, cache: PrefixCache, cores: Cores) -> None:
        self._weights, self._capacity, self._cache, self._cores = weights, capacity, cache, cores
        self._batch = layout.batch
        self._slots = Slots(weights, layout, capacity.slots)
        self._drafter = Drafter()
        self._waiting: deque[Generation] = deque()
        self._running: dict[int, Generation] = {}
        self._prompt_speed = 0.0  # tokens a second
        self._write_until = 0.0

    def submit(self, job: Generation) -> None:
        self._waiting.append(job)

    def active(self) -> int:
        return len(self._running)

    def has_work(self) -> bool:
        return bool(self._running or self._waiting)

    def close(self) -> None:
        self._slots.reset(0)

    def step(self) -> None:
        try:
            self._running = {slot: job for slot, job in self._running.items() if not job.cancelled}
            self._admit()
            self._read()
            self._write()
        except Exception as error:  # the state of every slot is now unknown
            for job in self._running.values():
                job.emit(error)
            self._running = {}
            self._slots.reset(self._capacity.slots)
            raise

    def _admit(self) -> None:
        for job in list(self._waiting):
            if job.cancelled:
                self._waiting.remove(job)
                continue
            slots = self._capacity.slots_for(len(job.prompt) + job.max_tokens)
            if slots != len(self._slots) and not self._running:
                self._slots.reset(slots)
            if slots != len(self._slots) or len(self._running) == slots:
                return
            if not self._is_being_computed(job.prompt):
                self._waiting.remove(job)
                self._start(job)

    def _is_being_computed(self, prompt: Tokens) -> bool:
        """Whether another request is about to save a state that this one can start from."""
        return any(
            shared_length(other.prompt, prompt) >= position
            for other in self._running.values()
            for position in other.checkpoints
        )

    def _start(self, job: Generation) -> None:
        slots, cache = self._slots, self._cache
        reusable = job.prompt[:-1]  # the last token is always computed, for its logits
        free = (slot for slot in range(len(slots)) if slot not in self._running)
        kept = {slot: cache.usable(slots.held[slot], reusable) for slot in free}
        prefix, covered = cache.best(reusable, len(slots))
        # Only neighbouring slots share a batch, so take the first unless another holds much more of this prompt.
        slot = max(kept, key=lambda each: kept[each] if kept[each] >= covered + MIN_GAIN else 0)
        self._running[slot] = job
        slots.truncate(slot, kept[slot])
        slots.reserve(len(job.prompt) + min(job.max_tokens, MIN_TAIL))
        if prefix and covered >= kept[slot] + MIN_GAIN and (state := cache.state(prefix, covered)) is not None:
            if slots.restore(slot, state, prefix.tokens.tolist()):
                slots.truncate(slot, covered)
            else:
                cache.drop(prefix)
        job.cached = len(slots.held[slot])
        job.checkpoints = self._plan_checkpoints(job)

    def _plan_checkpoints(self, job: Generation) -> dict[int, bool]:
        wanted = {job.system_length: True}
        if job.history_length - job.system_length >= MIN_TAIL:
            wanted[job.history_length] = job.system_length < MIN_GAIN and not job.cached
        if not self._weights.rewindable:  # it cannot start from part of a state, so save where prompts part ways
            branch = self._cache.branch_point(job.prompt[:-1], len(self._slots))
            if all(abs(branch - position) >= MIN_GAIN or branch < position for position in wanted):
                wanted.setdefault(branch, branch < job.system_length)
        return {position: lasting for position, lasting in wanted.items() if position >= job.cached + MIN_GAIN}

    def _read(self) -> None:
        """Compute a chunk of the prompt that is nearest to its end."""
        held = self._slots.held
        reading = {slot: job for slot, job in self._running.items() if not job.tokens}
        shared = len(reading) < len(self._running)
        if not reading:
            return
        slot, job = min(reading.items(), key=lambda pair: len(pair[1].prompt) - len(held[pair[0]]))
        start, size = len(held[slot]), self._batch
        if shared:
            size = min(size, max(MIN_CHUNK, int(self._prompt_speed * PAUSE_SECONDS)))
            if len(job.prompt) - start > size and time.monotonic() < self._write_until:
                return
        end = min(start + size, len(job.prompt), *job.checkpoints)
        last = end == len(job.prompt)
        began = time.monotonic()
        self._slots.append([(slot, job.prompt[start:end].tolist())], outputs=last, threads=self._cores.for_prompts())
        seconds = time.monotonic() - began
        if end - start >= MIN_CHUNK:
            self._prompt_speed = (end - start) / seconds
        if end in job.checkpoints:
            self._save(slot, job.prompt[:end], lasting=job.checkpoints.pop(end))
        if last:
            job.tokens = job.prompt.tolist()
            self._choose(slot, job, self._slots.context.logits(end - start - 1))
        elif len(job.prompt) - end > size:  # a long prompt and the answers in progress get half of the time each
            self._write_until = time.monotonic() + seconds

    def _save(self, slot: int, tokens: Tokens, *, lasting: bool) -> None:
        if self._cache.fits(self._slots.context.state_size(slot)):
            self._cache.add(tokens, len(self._slots), self._slots.context.save(slot), lasting=lasting)

    def _write(self) -> None:
        running = self._running
        if pair := helpful_swap(self._lengths(), self._capacity.padding):
            first, second = pair
            self._slots.swap(first, second)
            running[first], running[second] = running[second], running[first]
        for batch in batches(self._lengths(), self._capacity.padding):
            self._advance([(slot, running[slot]) for slot in batch])

    def _lengths(self) -> dict[int, int]:
        return {slot: len(job.tokens) for slot, job in self._running.items() if job.tokens}

    def _advance(self, writing: list[tuple[int, Generation]]) -> None:
        """Give each answer its next token, and as many more as were guessed right."""
        room = min(len(job.prompt) + job.max_tokens - len(job.tokens) for _, job in writing) - 1
        drafts = self._drafter.draft([job.tokens for _, job in writing], room if self._weights.rewindable else 0)
        width = 1 + len(drafts[0])
        additions = [(slot, [job.tokens[-1], *draft]) for (slot, job), draft in zip(writing, drafts, strict=True)]
        began = time.monotonic()
        self._slots.append(additions, outputs=width, threads=self._cores.for_answers())
        self._drafter.times[len(writing)].record(width, time.monotonic() - began)
        for index, ((slot, job), draft) in enumerate(zip(writing, drafts, strict=True)):
            unchecked = len(draft)
            for offset, guess in enumerate([*draft, None]):
                if not self._choose(slot, job, self._slots.context.logits(index * width + offset)):
                    break
                if job.tokens[-1] != guess:
                    break
                unchecked -= 1
            self._slots.truncate(slot, len(self._slots.held[slot]) - unchecked)

    def _choose(self, slot: int, job: Generation, logits: Logits) -> bool:
        """Sample a token, and say whether the answer goes on."""
        end: Finish | Exception
        try:
            if np.isnan(logits[0]):
                raise LlamaError("the model gives NaN; its file may be damaged")
            sample = job.sampler.sample(logits)
        except LlamaError as error:
            end = error
        else:
            end = "stop"
            if not self._weights.ends_answer(sample.token):
                self._drafter.learn(job.tokens, sample.token)
                job.tokens.append(sample.token)
                job.emit(sample)
                if len(job.tokens) < len(job.prompt) + job.max_tokens:
                    return True
                end = "length"
        del self._running[slot]
        job.emit(end)
        return False
