"""A context that grows with its longest sequence, and remembers which tokens each slot holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from brain.local.drafts import MAX_DRAFT
from brain.local.llama import Context, Layout, LlamaError, Run, State, Weights

GROWTH = 256  # llama.cpp fills its whole KV buffer with zeros, so what is allocated is resident


@dataclass(frozen=True)
class Capacity:
    slots: int
    shared: int  # the longest request that runs beside others
    alone: int  # the longest request of all, which runs in a context of one slot
    padding: int = 0  # attending over this many more tokens costs about as much as another pass over the weights
    cache_bytes: int = 0
    memory_bytes: int = 0  # the most that contexts and cached prompts take together

    def slots_for(self, length: int) -> int:
        return self.slots if length <= self.shared else 1


class Slots:
    def __init__(self, weights: Weights, layout: Layout, count: int) -> None:
        self._weights, self._layout = weights, layout
        self._context: Context | None = None
        self.held: list[list[int]] = [[] for _ in range(count)]

    def __len__(self) -> int:
        return len(self.held)

    @property
    def context(self) -> Context:
        if self._context is None:
            self._context = self._allocate(GROWTH)
        return self._context

    @property
    def size(self) -> int:
        """The tokens that each slot has room for now."""
        return self._context.size if self._context else 0

    def reset(self, count: int) -> None:
        """Forget everything, and free the memory."""
        if self._context:
            self._context.close()
        self._context = None
        self.held = [[] for _ in range(count)]

    def reserve(self, length: int) -> None:
        if length <= self.size:
            return
        held = self.held
        states = {slot: self.context.save(slot) for slot, tokens in enumerate(held) if tokens}
        self.reset(len(held))
        self._context = self._allocate(-(-length // GROWTH) * GROWTH)
        if not all(self.restore(slot, states.pop(slot), held[slot]) for slot in list(states)):
            raise LlamaError("cannot move a sequence to a larger context")

    def restore(self, slot: int, state: State, tokens: list[int]) -> bool:
        self.held[slot] = []
        self.reserve(len(tokens))
        restored = self.context.restore(slot, state)
        self.held[slot] = tokens if restored else []
        return restored

    def swap(self, first: int, second: int) -> None:
        moves = [(to, self.context.save(slot), self.held[slot]) for slot, to in ((first, second), (second, first))]
        if not all(self.restore(*move) for move in moves):
            raise LlamaError("cannot move a sequence to another slot")

    def truncate(self, slot: int, length: int) -> None:
        if length < len(self.held[slot]):
            self.context.truncate(slot, length)
            del self.held[slot][length:]

    def append(self, additions: Sequence[tuple[int, Sequence[int]]], *, outputs: int, threads: int) -> None:
        """Compute further tokens for some slots, given in rising order. The last `outputs` of each give logits."""
        runs = [Run(slot, len(self.held[slot]), tokens, outputs) for slot, tokens in additions]
        self.reserve(max(run.position + len(run.tokens) for run in runs))
        self.context.compute(runs, threads)
        for slot, tokens in additions:
            self.held[slot] += tokens

    def _allocate(self, size: int) -> Context:
        return Context(self._weights, self._layout, len(self), size, outputs=len(self) * (MAX_DRAFT + 1))
