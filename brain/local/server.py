"""The routes that `brain.local.api` describes."""

import asyncio
import contextlib
import hmac
import logging
import time
from collections.abc import AsyncGenerator

from aiohttp import web
from aiohttp.typedefs import Handler

from brain.errors import BrainError
from brain.local.api import MAX_BODY_BYTES, EmbeddingRequest, Loan, WorkerStatus
from brain.local.backend import Backend, Meter, Served
from brain.local.cores import thread_limits
from brain.local.library import Library
from brain.local.settings import LocalSettings
from brain.protocol.bodies import Json, check, parse_object
from brain.protocol.sse import DONE, encode_event

_log = logging.getLogger(__name__)


class Server:
    def __init__(self, settings: LocalSettings, library: Library, backend: Backend, meter: Meter, token: str) -> None:
        self._settings, self._library, self._backend, self._meter = settings, library, backend, meter
        self._authorization = f"Bearer {token}".encode()
        self._threads, self._threads_batch = thread_limits(settings)
        self._gpu_layers = 0 if backend.cpu_only or settings.engine == "builtin" else None
        self._reading_attention = asyncio.Lock()

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=MAX_BODY_BYTES)
        application.add_routes(
            [
                web.get("/health", self._health),
                web.get("/v1/status", self._status),
                web.post("/v1/chat/completions", self._chat),
                web.post("/v1/attention", self._attention),
                web.post("/v1/embeddings", self._embeddings),
                web.post("/v1/models/{name}/{action:load|unload}", self._load_or_unload),
                web.put("/v1/peers/{name}", self._admit_peer),
                web.delete("/v1/peers/{name}", self._drop_peer),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            given = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(given, self._authorization):
                raise BrainError(401, "This is the panel's private worker. Use the panel's /v1.")
            return await handler(request)
        except Exception as error:
            failure = _as_brain_error(error)
            return web.json_response(failure.body(), status=failure.status, headers=failure.headers())

    async def _health(self, _: web.Request) -> web.Response:
        if stall := self._backend.stall():
            raise BrainError(503, stall, code="stalled")
        return web.json_response({"status": "ok"})

    async def _status(self, _: web.Request) -> web.Response:
        lent = {name: loan.memory_bytes for name, loan in self._library.peers.loans.items()}
        status = WorkerStatus(
            models=self._library.statuses(),
            threads=self._threads,
            threads_batch=self._threads_batch,
            cpu_only=self._backend.cpu_only,
            performance=self._meter.performance(),
            cpu_backend=self._backend.cpu_backend,
            n_gpu_layers=self._gpu_layers,
            peers=lent if self._settings.split else None,
        )
        return web.json_response(text=status.model_dump_json())

    async def _load_or_unload(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        (self._library.load if request.match_info["action"] == "load" else self._library.unload)(name)
        await asyncio.sleep(0)  # an idle model is unloaded by the time that its status is read
        return web.json_response(text=self._library.status(name).model_dump_json(), status=202)

    async def _admit_peer(self, request: web.Request) -> web.Response:
        loan = check(Loan, parse_object(await request.read()))
        if is_new := await self._library.peers.admit(request.match_info["name"], loan):
            self._library.use_new_peers()
        return web.Response(status=201 if is_new else 200)

    async def _drop_peer(self, request: web.Request) -> web.Response:
        self._library.peers.drop(request.match_info["name"], "left")
        return web.Response(status=204)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        body = parse_object(await request.read())
        if body.get("temperature") is None and self._settings.default_temperature is not None:
            body["temperature"] = self._settings.default_temperature
        async with (
            self._library.use(str(body.get("model")), "chat") as model,
            contextlib.aclosing(self._answer(model, body)) as chunks,
        ):
            first = await anext(chunks)
            return await _stream(request, first, chunks) if body.get("stream") else web.json_response(first)

    async def _answer(self, model: Served, body: Json) -> AsyncGenerator[Json, None]:
        """The model's chunks. The one with the usage also says how the answer was computed."""
        began = time.monotonic()
        async with contextlib.aclosing(model.chat(body)) as chunks:
            async for chunk in chunks:
                if chunk.get("usage"):
                    chunk["backend"] = "cpu-only" if self._gpu_layers == 0 else "llama-server"
                    chunk["program_metrics"] = {
                        "elapsed_seconds": round(time.monotonic() - began, 3),
                        "threads": self._threads,
                        "context": model.context,
                        "model_role": body["model"],
                        "n_gpu_layers": self._gpu_layers,
                    }
                yield chunk

    async def _attention(self, request: web.Request) -> web.Response:
        body = parse_object(await request.read())
        if self._reading_attention.locked():
            raise BrainError(429, "The attention of another answer is being computed. Try again soon.", retry_after=5)
        async with self._reading_attention, self._library.use(str(body.get("model")), "chat") as model:
            attention = await model.attention(body, str(body.pop("answer", "")))
        return web.json_response(text=attention.model_dump_json())

    async def _embeddings(self, request: web.Request) -> web.Response:
        wanted = check(EmbeddingRequest, parse_object(await request.read()))
        async with self._library.use(wanted.model, "embedding") as model:
            vectors, tokens = await model.embed(wanted.input)
        data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        usage = {"prompt_tokens": tokens, "total_tokens": tokens}
        source = self._library.status(wanted.model).source  # vectors are comparable only if this is the same
        return web.json_response({"object": "list", "model": source, "data": data, "usage": usage})


async def _stream(request: web.Request, first: Json, rest: AsyncGenerator[Json, None]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    with contextlib.suppress(ConnectionError):  # the client has left
        await response.prepare(request)
        await response.write(encode_event(first))
        try:
            async for chunk in rest:
                await response.write(encode_event(chunk))
        except ConnectionError:
            raise
        except Exception as error:
            await response.write(encode_event(_as_brain_error(error).body()))
        else:
            await response.write(encode_event(DONE))
    return response


def _as_brain_error(error: Exception) -> BrainError:
    match error:
        case BrainError():
            return error
        case web.HTTPException():
            return BrainError(error.status, error.text or error.reason)
        case RecursionError():
            return BrainError(400, "The request is nested too deeply.")
    _log.error("A request failed", exc_info=error)
    return BrainError(500, f"The local brain failed ({type(error).__name__}). Its log has the details.")
