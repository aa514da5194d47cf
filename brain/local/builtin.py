"""The engine `builtin`: llama.cpp inside the worker. This is the event loop's side of it."""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from brain.errors import BrainError
from brain.local import attention, llama, rpc, sizing
from brain.local.answers import Writer
from brain.local.api import Attention
from brain.local.backend import Meter, Progress, Refused, Served, Share, Unavailable
from brain.local.constraints import Constraints
from brain.local.cores import Cores
from brain.local.embedder import Embedder, EmbeddingJob, is_causal
from brain.local.engine import MIN_GAIN, ChatEngine, Finish, Generation
from brain.local.inference import InferenceThread
from brain.local.known_prompts import KnownPrompts
from brain.local.prefixes import PrefixCache
from brain.local.prompts import MAX_CHARACTERS_A_TOKEN, Prompt, Prompter, too_long
from brain.local.request import ChatRequest
from brain.local.sampling import Sample, Sampler
from brain.local.settings import LocalModel, LocalSettings
from brain.protocol.answers import Answer
from brain.protocol.bodies import Json
from brain.protocol.terms import Terms
from common.units import MB

KNOWN_PROMPTS_SECONDS = 5  # between looks at the file of known prompts

_log = logging.getLogger(__name__)

T = TypeVar("T")
_Event = Sample | Finish | Exception


class BuiltinBackend:
    weights_in_memory = True

    def __init__(self, settings: LocalSettings, folder: Path, meter: Meter) -> None:
        self.settings, self.folder, self.meter = settings, folder, meter
        self.cpu_only: bool | None = llama.is_cpu_only()
        self.cpu_backend: str | None = llama.cpu_backend()
        self.cores = Cores(settings)
        if settings.split and not rpc.is_built():
            raise Refused(f"{rpc.MISSING} Or remove brain.split.")
        self.thread = InferenceThread(settings.stall_seconds, has_peers=bool(settings.split))
        self.caches: set[PrefixCache] = set()

    async def load(
        self, model: LocalModel, path: Path, room: int, progress: Progress, shares: Sequence[Share]
    ) -> Served:
        served = await asyncio.to_thread(self._load, model, path, room, progress, shares)
        if isinstance(served, _ChatModel) and self.settings.prefix_memory_mb:
            served.precomputing = asyncio.create_task(served.precompute())
        return served

    def _load(self, model: LocalModel, path: Path, room: int, progress: Progress, shares: Sequence[Share]) -> Served:
        devices = [(_device(share), share.layers) for share in shares]
        weights = llama.Weights(path, progress, repack=sizing.repacks(path, self.settings), devices=devices)
        try:
            if model.kind == "chat":
                return _ChatModel(self, weights, model, path, room, shares)
            return _EmbeddingModel(self, weights, model, room)
        except BaseException:
            weights.close()
            raise

    def stall(self) -> str | None:
        return self.thread.stall()

    async def close(self) -> None:
        for cache in list(self.caches):
            await asyncio.to_thread(cache.close)


def _device(share: Share) -> int:
    if (device := rpc.device(share.address)) is None:
        raise Unavailable(f"The peer {share.peer} does not answer.")
    return device


class _Model(Served):
    def __init__(
        self, backend: BuiltinBackend, weights: llama.Weights, stepper: ChatEngine | Embedder, plan: sizing.Plan
    ) -> None:
        self._backend, self._weights, self._stepper = backend, weights, stepper
        self.context, self.memory_bytes = plan.capacity.alone, plan.memory_bytes
        backend.thread.post(lambda: backend.thread.steppers.append(stepper))

    async def close(self) -> None:
        def free() -> None:
            self._backend.thread.steppers.remove(self._stepper)
            self._stepper.close()
            self._weights.close()

        await self._backend.thread.call(free)


def _failure(error: Exception) -> BrainError:
    return BrainError(500, f"Inference failed: {error}.", code="inference_failed")


async def _off_loop(function: Callable[[], T]) -> T:
    """Run on another thread, and see it end even if cancelled: it uses weights that may be freed afterwards."""
    work = asyncio.ensure_future(asyncio.to_thread(function))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)
        raise


class _ChatModel(_Model):
    def __init__(
        self,
        backend: BuiltinBackend,
        weights: llama.Weights,
        model: LocalModel,
        path: Path,
        room: int,
        shares: Sequence[Share],
    ) -> None:
        if not is_causal(weights):
            raise Refused(f"{path.name} is an embedding model, which cannot chat. Choose another file.")
        settings = backend.settings
        layout = sizing.choose_layout(weights, model, settings)
        plan = sizing.plan_chat(weights, layout, model, settings, room, shares)
        self._prompter = Prompter(weights, plan.capacity.alone)
        self._constraints = Constraints(weights, self._prompter.family)
        file = path.stat()
        attention = (layout.flash_attention, layout.key_type, layout.value_type)
        self._cache = PrefixCache(
            backend.folder / "prefixes" / model.name,
            repr((path.resolve(), file.st_size, file.st_mtime_ns, attention, llama.build())),
            rewindable=weights.rewindable,
            memory_bytes=plan.cache_bytes,
            disk_bytes=settings.prefix_disk_mb * MB,
        )
        backend.caches.add(self._cache)
        self._engine = ChatEngine(weights, layout, plan.capacity, self._cache, backend.cores)
        self._known = KnownPrompts(backend.folder / "prompts" / f"{model.name}.json", path.name, weights.vocab_size)
        self.precomputing: asyncio.Task[None] | None = None
        super().__init__(backend, weights, self._engine, plan)

    async def precompute(self) -> None:
        """Computes the known system prompts that are not in the cache, whenever no model has a request."""
        tried = set()
        while True:
            for tokens in await asyncio.to_thread(self._known.read):
                if (key := hash(tuple(tokens))) not in tried:
                    tried.add(key)
                    try:
                        advance = functools.partial(self._engine.precompute, np.array(tokens, np.int32))
                        await self._backend.thread.repeat_while_idle(advance)
                    except llama.LlamaError as error:
                        _log.warning("Cannot compute a system prompt ahead: %s", error)
            await asyncio.sleep(KNOWN_PROMPTS_SECONDS)

    async def attention(self, body: Json, answer: str) -> Attention:
        prompt = await _off_loop(lambda: self._prompter.prompt(ChatRequest.parse(body)))
        return await attention.read(
            self._weights, self._backend.thread, self._backend.cores, prompt.tokens.tolist(), answer
        )

    async def close(self) -> None:
        if self.precomputing:
            self.precomputing.cancel()
        await super().close()
        await asyncio.to_thread(self._cache.close)
        self._backend.caches.discard(self._cache)

    async def chat(self, body: Json) -> AsyncGenerator[Json, None]:
        arrived = time.monotonic()
        request = ChatRequest.parse(body)
        prompt, samplers = await _off_loop(functools.partial(self._prepare, request))
        events: asyncio.Queue[tuple[int, _Event]] = asyncio.Queue()
        jobs = [self._submit(request, prompt, sampler, index, events) for index, sampler in enumerate(samplers)]
        answer = Answer(Terms(body), request.model, self._prompter.family, thinking=prompt.thinking)
        writer, first_token = Writer(answer, request.n), 0.0
        try:
            while not answer.finished:
                index, event = await events.get()
                if isinstance(event, Exception):
                    raise _failure(event)
                chunks = [] if first_token else [writer.opening]
                first_token = first_token or time.monotonic()
                if not jobs[index].cancelled:
                    chunks += writer.add(index, event)
                    jobs[index].cancelled = bool(answer.turns[index].finish_reason)
                for chunk in chunks if request.stream else ():
                    yield chunk
        finally:
            for job in jobs:
                job.cancelled = True
        if jobs[0].cached >= prompt.system_length >= MIN_GAIN:  # this system prompt has come back
            await asyncio.to_thread(self._known.add, prompt.tokens[: prompt.system_length].tolist())
        read, cached, written = len(prompt.tokens), jobs[0].cached, writer.tokens
        waited, writing = first_token - arrived, time.monotonic() - first_token
        self._backend.meter.record(prompt=read, cached=cached, completion=written, waited=waited, writing=writing)
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        counted = {"usage": {**usage, "prompt_tokens_details": {"cached_tokens": cached}}}
        if not request.stream:
            yield writer.whole() | counted
        elif request.stream_options.include_usage:
            yield {**writer.opening, "choices": [], **counted}

    def _prepare(self, request: ChatRequest) -> tuple[Prompt, list[Sampler]]:
        weights = self._weights
        if any(token >= weights.vocab_size for token in request.logit_bias):
            message = f"logit_bias takes this model's own token ids, which are below {weights.vocab_size}."
            raise BrainError(400, message, param="logit_bias")
        prompt = self._prompter.prompt(request)
        grammars = self._constraints.for_request(request, thinking=prompt.thinking)
        return prompt, [Sampler(weights, request, index, grammar) for index, grammar in enumerate(grammars)]

    def _submit(
        self,
        request: ChatRequest,
        prompt: Prompt,
        sampler: Sampler,
        index: int,
        events: asyncio.Queue[tuple[int, _Event]],
    ) -> Generation:
        settings, loop = self._backend.settings, asyncio.get_running_loop()

        def emit(event: _Event) -> None:
            loop.call_soon_threadsafe(events.put_nowait, (index, event))

        asked = request.max_completion_tokens or request.max_tokens or settings.default_max_tokens
        max_tokens = min(asked, settings.max_tokens_cap, self.context - len(prompt.tokens))
        job = Generation(prompt.tokens, prompt.system_length, prompt.history_length, max_tokens, sampler, emit)
        self._backend.thread.post(lambda: self._engine.submit(job))
        return job


class _EmbeddingModel(_Model):
    def __init__(self, backend: BuiltinBackend, weights: llama.Weights, model: LocalModel, room: int) -> None:
        plan = sizing.plan_embedding(weights, model, room, causal=is_causal(weights))
        self._embedder = Embedder(weights, model.batch, backend.cores)
        super().__init__(backend, weights, self._embedder, plan)

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        inputs = await _off_loop(functools.partial(self._tokenize, texts))
        loop = asyncio.get_running_loop()
        outcome: asyncio.Queue[list[list[float]] | Exception] = asyncio.Queue()

        def done(result: list[list[float]] | Exception) -> None:
            loop.call_soon_threadsafe(outcome.put_nowait, result)

        job = EmbeddingJob(inputs, done)
        self._backend.thread.post(lambda: self._embedder.submit(job))
        try:
            vectors = await outcome.get()
        finally:
            job.cancelled = True
        if isinstance(vectors, Exception):
            raise _failure(vectors)
        return vectors, sum(map(len, inputs))

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        inputs = []
        for index, text in enumerate(texts):
            if len(text) > self.context * MAX_CHARACTERS_A_TOKEN:
                raise too_long(f"{len(text)} characters in input {index}", self.context, "input")
            tokens = self._weights.tokenize(text, control=False, frame=True)
            if len(tokens) > self.context:
                raise too_long(f"{len(tokens)} in input {index}", self.context, "input")
            if not tokens:
                raise BrainError(400, f"Input {index} holds nothing that this model can read.", param="input")
            inputs.append(tokens)
        return inputs
