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
from brain.local.api import MAX_BODY_BYTES, Loan, WorkerStatus
from brain.local.backend import Backend, Served
from brain.local.cores import thread_limits
from brain.local.library import Library
from brain.protocol.bodies import Json, check, parse_object
from brain.protocol.embeddings import EmbeddingRequest, Vectors, embedding_answer
from brain.protocol.sse import DONE, encode_event

_log = logging.getLogger(__name__)


def application(library: Library, backend: Backend, token: str) -> web.Application:
    settings, routes, reading_attention = backend.settings, web.RouteTableDef(), asyncio.Lock()
    threads, threads_batch = thread_limits(settings)
    gpu_layers = 0 if backend.cpu_only or settings.engine == "builtin" else None

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            given = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(given, f"Bearer {token}".encode()):
                raise BrainError(401, "This is the panel's private worker. Use the panel's /v1.")
            return await handler(request)
        except Exception as error:
            failure = _as_brain_error(error)
            return web.json_response(failure.body(), status=failure.status, headers=failure.headers())

    @routes.get("/health")
    async def health(_: web.Request) -> web.Response:
        if stall := backend.stall():
            raise BrainError(503, stall, code="stalled")
        return web.json_response({"status": "ok"})

    @routes.get("/v1/status")
    async def status(_: web.Request) -> web.Response:
        report = WorkerStatus(
            models=library.statuses(),
            threads=threads,
            threads_batch=threads_batch,
            cpu_only=backend.cpu_only,
            performance=backend.speeds.performance(),
            cpu_backend=backend.cpu_backend,
            n_gpu_layers=gpu_layers,
            peers={name: loan.memory_bytes for name, loan in library.peers.loans.items()} if settings.split else None,
        )
        return web.json_response(text=report.model_dump_json())

    @routes.post("/v1/models/{name}/{action:load|unload}")
    async def load_or_unload(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        (library.load if request.match_info["action"] == "load" else library.unload)(name)
        await asyncio.sleep(0)  # an idle model is unloaded by the time that its status is read
        return web.json_response(text=library.status(name).model_dump_json(), status=202)

    @routes.put("/v1/peers/{name}")
    async def admit_peer(request: web.Request) -> web.Response:
        loan = check(Loan, parse_object(await request.read()))
        if is_new := await library.peers.admit(request.match_info["name"], loan):
            library.use_new_peers()
        return web.Response(status=201 if is_new else 200)

    @routes.delete("/v1/peers/{name}")
    async def drop_peer(request: web.Request) -> web.Response:
        library.peers.drop(request.match_info["name"], "left")
        return web.Response(status=204)

    @routes.post("/v1/chat/completions")
    async def chat(request: web.Request) -> web.StreamResponse:
        body = parse_object(await request.read())
        if body.get("temperature") is None and settings.default_temperature is not None:
            body["temperature"] = settings.default_temperature
        async with (
            library.use(str(body.get("model")), "chat") as model,
            contextlib.aclosing(answer(model, body)) as chunks,
        ):
            first = await anext(chunks)
            return await _stream(request, first, chunks) if body.get("stream") else web.json_response(first)

    async def answer(model: Served, body: Json) -> AsyncGenerator[Json, None]:
        """The model's chunks. The one with the usage also says how the answer was computed."""
        began = time.monotonic()
        async with contextlib.aclosing(model.chat(body)) as chunks:
            async for chunk in chunks:
                if chunk.get("usage"):
                    chunk["backend"] = "cpu-only" if gpu_layers == 0 else "llama-server"
                    chunk["program_metrics"] = {
                        "elapsed_seconds": round(time.monotonic() - began, 3),
                        "threads": threads,
                        "context": model.context,
                        "model_role": body["model"],
                        "n_gpu_layers": gpu_layers,
                    }
                yield chunk

    @routes.post("/v1/attention")
    async def attention(request: web.Request) -> web.Response:
        body = parse_object(await request.read())
        if reading_attention.locked():
            raise BrainError(429, "The attention of another answer is being computed. Try again soon.", retry_after=5)
        async with reading_attention, library.use(str(body.get("model")), "chat") as model:
            read = await model.attention(body, str(body.pop("answer", "")))
        return web.json_response(text=read.model_dump_json())

    @routes.post("/v1/embeddings")
    async def embeddings(request: web.Request) -> web.Response:
        wanted = EmbeddingRequest.parse(parse_object(await request.read()))
        async with library.use(wanted.model, "embedding") as model:
            rows, tokens = await model.embed(wanted.texts())
        source = library.status(wanted.model).source  # vectors are comparable only if this is the same
        return web.json_response(body=embedding_answer(wanted, Vectors(rows, source), tokens))

    served = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    served.add_routes(routes)
    return served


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
