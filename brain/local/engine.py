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
MIN_CHUNK = 64  # a smaller chunk takes much longer for each token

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

    def precompute(self, tokens: Tokens) -> bool:
        """Compute a chunk of an expected system prompt, and say whether it is done. Only while there is no work."""
        slots, slot = self._slots, self._capacity.slots - 1  # requests take this slot last
        if len(tokens) >= self._capacity.shared:
            return True
        if len(slots) != self._capacity.slots:
            slots.reset(self._capacity.slots)
        if self._cache.best(tokens, self._capacity.slots)[1] == len(tokens):
            self._reserve(slot, min(len(tokens) + 2 * MIN_TAIL, self._capacity.shared))  # else its request would wait
            return True
        start = self._cache.usable(slots.held[slot], tokens)
        slots.truncate(slot, start)
        try:
            if chunk := tokens[start : start + MIN_CHUNK].tolist():
                self._reserve(slot, len(tokens))
                slots.append([(slot, chunk)], outputs=0, threads=self._cores.for_prompts())
            if done := len(slots.held[slot]) == len(tokens):
                self._save(slot, tokens, lasting=True)
        except LlamaError:
            slots.reset(self._capacity.slots)
            raise
        return done

    def _reserve(self, slot: int, length: int) -> None:
        """Growing copies what the slots hold, so the idle ones are emptied first to keep the peak of memory low."""
        if length > self._slots.size:
            for idle in set(range(len(self._slots))) - {slot, *self._running}:
                self._slots.truncate(idle, 0)
        self._slots.reserve(length)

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
        self._reserve(slot, len(job.prompt) + min(job.max_tokens, MIN_TAIL))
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
        """Compute each prompt that is near its end, so that the answers share steps, or else part of a long one."""
        held = self._slots.held
        left = {slot: len(job.prompt) - len(held[slot]) for slot, job in self._running.items() if not job.tokens}
        if short := [slot for slot in left if left[slot] <= self._batch]:
            for slot in short:
                self._read_chunk(slot, self._batch)
        elif left and len(left) == len(self._running):
            self._read_chunk(min(left, key=left.__getitem__), self._batch)
        elif left and (began := time.monotonic()) >= self._write_until:
            size = min(self._batch, max(MIN_CHUNK, int(self._prompt_speed * PAUSE_SECONDS)))
            self._read_chunk(min(left, key=left.__getitem__), size)
            self._write_until = 2 * time.monotonic() - began  # the answers in progress get as much time again

    def _read_chunk(self, slot: int, size: int) -> None:
        job, start = self._running[slot], len(self._slots.held[slot])
        end = min(start + size, len(job.prompt), *job.checkpoints)
        chunk, last = job.prompt[start:end].tolist(), end == len(job.prompt)
        forced = job.sampler.forced(min(self._batch - len(chunk), job.max_tokens - 1)) if last else []
        chunk += [sample.token for sample in forced]
        began = time.monotonic()
        self._slots.append([(slot, chunk)], outputs=last, threads=self._cores.for_prompts())
        if len(chunk) >= MIN_CHUNK:
            self._prompt_speed = len(chunk) / (time.monotonic() - began)
        if end in job.checkpoints:
            self._save(slot, job.prompt[:end], lasting=job.checkpoints.pop(end))
        if last:
            job.tokens = job.prompt.tolist()
            self._drafter.read(job.tokens)
            self._extend(job, forced)
            self._choose(slot, job, self._slots.context.logits(len(chunk) - 1))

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
        """Compute each answer's last token, any that its schema forces, and a guess at those that follow."""
        held = self._slots.held
        starts = [len(held[slot]) for slot, _ in writing]
        known = [job.tokens[start:] for (_, job), start in zip(writing, starts, strict=True)]
        fewest = min(*map(len, known), max(1, self._batch // len(writing)))
        rows = [tokens[:fewest] for tokens in known]
        if self._weights.rewindable:
            room = min(len(job.prompt) + job.max_tokens - len(held[slot]) for slot, job in writing) - 1
            rows = self._drafter.rows([job.tokens for _, job in writing], known, fewest, room)
        width, began = len(rows[0]), time.monotonic()
        additions = [(slot, row) for (slot, _), row in zip(writing, rows, strict=True)]
        self._slots.append(additions, outputs=width - fewest + 1, threads=self._cores.for_answers())
        self._drafter.times[len(writing)].record(width, time.monotonic() - began)
        for index, ((slot, job), start, row) in enumerate(zip(writing, starts, rows, strict=True)):
            while (count := len(job.tokens) - start) <= width and job.tokens[start:] == row[:count]:
                if not self._choose(slot, job, self._slots.context.logits(index * width + count - 1)):
                    break
            self._slots.truncate(slot, start + shared_length(row, job.tokens[start:]))

    def _choose(self, slot: int, job: Generation, logits: Logits) -> bool:
        """Sample a token, add those that it forces, and say whether the answer goes on."""
        end: Finish | Exception = "stop"
        try:
            if np.isnan(logits[0]):
                raise LlamaError("the model gives NaN; its file may be damaged")
            sample = job.sampler.sample(logits)
        except LlamaError as error:
            end = error
        else:
            if not self._weights.ends_answer(sample.token):
                room = len(job.prompt) + job.max_tokens - len(job.tokens) - 1
                forced = job.sampler.forced(room)
                self._extend(job, [sample, *forced])
                if not job.sampler.is_complete():
                    if len(forced) < room:
                        return True
                    end = "length"
        del self._running[slot]
        job.emit(end)
        return False

    def _extend(self, job: Generation, samples: list[Sample]) -> None:
        for sample in samples:
            self._drafter.learn(job.tokens, sample.token)
            job.tokens.append(sample.token)
            job.emit(sample)
