"""The engine `builtin`: llama.cpp inside the worker. This is the event loop's side of it."""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

import numpy as np

from brain.errors import BrainError
from brain.local import attention, llama, rpc, sizing
from brain.local.answers import Writer
from brain.local.api import Attention
from brain.local.backend import Backend, Progress, Served, Share, Unavailable
from brain.local.constraints import Constraints
from brain.local.cores import Cores
from brain.local.embedder import Embedder
from brain.local.engine import MIN_GAIN, ChatEngine, Finish, Generation
from brain.local.inference import InferenceThread, inference_failed, off_loop
from brain.local.known_prompts import KnownPrompts
from brain.local.prefixes import PrefixCache
from brain.local.prompts import Prompt, Prompter
from brain.local.request import ChatRequest
from brain.local.sampling import Sample, Sampler
from brain.local.settings import LocalModel, LocalSettings
from brain.protocol.answers import Answer
from brain.protocol.bodies import Json
from brain.protocol.terms import Terms
from common.errors import Refused
from common.units import MB

KNOWN_PROMPTS_SECONDS = 5  # between looks at the file of known prompts

_log = logging.getLogger(__name__)

_Event = Sample | Finish | Exception


class BuiltinBackend(Backend):
    def __init__(self, settings: LocalSettings, folder: Path) -> None:
        super().__init__(settings)
        self.folder, self.cores = folder, Cores(settings)
        self.cpu_only, self.cpu_backend = llama.is_cpu_only(), llama.cpu_backend()
        _log.info("The CPU back end is %s.", self.cpu_backend)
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
            return Embedder(weights, model, room, self.thread, self.cores)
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


class _ChatModel(Served):
    def __init__(
        self,
        backend: BuiltinBackend,
        weights: llama.Weights,
        model: LocalModel,
        path: Path,
        room: int,
        shares: Sequence[Share],
    ) -> None:
        if not weights.is_causal:
            raise Refused(f"{path.name} is an embedding model, which cannot chat. Choose another file.")
        self._backend, self._weights, settings = backend, weights, backend.settings
        layout = sizing.choose_layout(weights, model, settings)
        capacity = sizing.chat_capacity(weights, layout, model, settings, room, shares)
        self.context, self.memory_bytes = capacity.alone, capacity.memory_bytes
        self._prompter = Prompter(weights, capacity.alone)
        self._constraints = Constraints(weights, self._prompter.family)
        file = path.stat()
        attention = (layout.flash_attention, layout.key_type, layout.value_type)
        self._cache = PrefixCache(
            backend.folder / "prefixes" / model.name,
            repr((path.resolve(), file.st_size, file.st_mtime_ns, attention, llama.build())),
            rewindable=weights.rewindable,
            memory_bytes=capacity.cache_bytes,
            disk_bytes=settings.prefix_disk_mb * MB,
        )
        backend.caches.add(self._cache)
        self._engine = ChatEngine(weights, layout, capacity, self._cache, backend.cores)
        self._known = KnownPrompts(backend.folder / "prompts" / f"{model.name}.json", path.name, weights.vocab_size)
        self.precomputing: asyncio.Task[None] | None = None
        backend.thread.post(lambda: backend.thread.steppers.append(self._engine))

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
        prompt = await off_loop(lambda: self._prompter.prompt(ChatRequest.parse(body)))
        return await attention.read(
            self._weights, self._backend.thread, self._backend.cores, prompt.tokens.tolist(), answer
        )

    async def close(self) -> None:
        def free() -> None:
            self._backend.thread.steppers.remove(self._engine)
            self._engine.close()
            self._weights.close()

        if self.precomputing:
            self.precomputing.cancel()
        await self._backend.thread.call(free)
        await asyncio.to_thread(self._cache.close)
        self._backend.caches.discard(self._cache)

    async def chat(self, body: Json) -> AsyncGenerator[Json, None]:
        arrived = time.monotonic()
        request = ChatRequest.parse(body)
        prompt, samplers = await off_loop(functools.partial(self._prepare, request))
        events: asyncio.Queue[tuple[int, _Event]] = asyncio.Queue()
        settings, loop = self._backend.settings, asyncio.get_running_loop()
        asked = request.max_completion_tokens or request.max_tokens or settings.default_max_tokens
        max_tokens = min(asked, settings.max_tokens_cap, self.context - len(prompt.tokens))

        def submit(index: int, sampler: Sampler) -> Generation:
            def emit(event: _Event) -> None:
                loop.call_soon_threadsafe(events.put_nowait, (index, event))

            job = Generation(prompt.tokens, prompt.system_length, prompt.history_length, max_tokens, sampler, emit)
            self._backend.thread.post(lambda: self._engine.submit(job))
            return job

        jobs = [submit(index, sampler) for index, sampler in enumerate(samplers)]
        answer = Answer(Terms(body), request.model, self._prompter.family, thinking=prompt.thinking)
        writer, first_token = Writer(answer, request.n), 0.0
        try:
            while not answer.finished:
                index, event = await events.get()
                if isinstance(event, Exception):
                    raise inference_failed(event)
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
        self._backend.speeds.record(prompt=read, cached=cached, completion=written, waited=waited, writing=writing)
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
