"""Sending a request to one route, over pooled connections."""

import asyncio
import contextlib
import errno
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Any

import aiohttp

from brain.protocol.answers import ChunkNormalizer, as_chunk, normalize_completion, output_length
from brain.protocol.bodies import Json
from brain.protocol.embeddings import Vectors, read_vectors
from brain.protocol.markup import MarkupParser
from brain.protocol.sse import DONE, EventParser
from brain.routing.dialects import chat_body
from brain.routing.failures import RouteFailure, error_message, error_object, refusal
from brain.routing.route import Route
from brain.routing.worker import WorkerLink
from brain.usage import Meter

MAX_ANSWER_BYTES = 256 << 20

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 30
_WORKER_POLL_SECONDS = 0.1
_LAST_BYTES_SECONDS = 0.1  # a connection returns to the pool only once its response has been read to the end
_MAX_EMPTY_CHUNKS = 128
_GEMINI_BATCH = 100


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),  # the queues are the limit
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


@dataclass(frozen=True)
class RouteClient:
    """Its methods raise RouteFailure if another route should be tried, and BrainError if none would do better."""

    session: aiohttp.ClientSession
    route: Route
    headers: dict[str, str]
    timeout: float  # seconds for which the route may stay silent
    worker_wait: float = 0  # seconds to wait for a local worker that is on its way up

    async def chat(self, request: Json, model: str, meter: Meter) -> AsyncGenerator[Json, None]:
        """One completion, or chunks. Nothing comes before the first token, so until then another route can step in."""
        streamed = request.get("stream")
        markup = None if self.route.link else MarkupParser(request)
        async with self._open("chat/completions", chat_body(request, model, self.route.dialect), meter) as response:
            if streamed and response.content_type == "text/event-stream":
                async with contextlib.aclosing(self._chunks(response, ChunkNormalizer(model, markup), meter)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            completion = normalize_completion(self._parse(await self._read(response)), model, markup)
        meter.saw(output_length(completion), completion.get("usage"))
        yield as_chunk(completion) if streamed else completion

    async def embed(self, texts: list[str], model: str, meter: Meter) -> AsyncGenerator[Vectors, None]:
        batch = _GEMINI_BATCH if self.route.dialect == "gemini" else len(texts)
        parts = []
        for start in range(0, len(texts), batch):
            inputs = texts[start : start + batch]
            async with self._open("embeddings", {"model": model, "input": inputs}, meter) as response:
                parts.append(await asyncio.to_thread(read_vectors, await self._read(response), len(inputs)))
        meter.saw(0, parts[0].usage if len(parts) == 1 else None)
        yield Vectors([row for part in parts for row in part.rows], parts[0].model or model, None)

    async def models(self) -> list[Json]:
        async with self._open("models", None, Meter()) as response:
            match self._parse(await self._read(response)):
                case {"data": list(entries)}:
                    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)]
            raise ValueError("it holds no list of models")

    async def _chunks(
        self, response: aiohttp.ClientResponse, normalizer: ChunkNormalizer, meter: Meter
    ) -> AsyncGenerator[Json, None]:
        parser = EventParser()
        ready: list[Json] = []
        has_begun = is_done = False
        deadline = time.monotonic() + self.timeout
        while not is_done and (piece := await self._next_piece(response, deadline, normalizer.finished)):
            for data in parser.feed(piece):
                if is_done := data.strip() == DONE:
                    break
                ready.append(normalizer.normalize(self._parse(data)))
                meter.saw(normalizer.written, ready[-1].get("usage"), streamed=True)
                has_begun = has_begun or bool(normalizer.written) or normalizer.finished
                if not has_begun:
                    del ready[_MAX_EMPTY_CHUNKS:]
                    continue
                while ready:
                    yield ready.pop(0)
                # Only the model's own chunks count as life: some gateways send comments for ever.
                deadline = time.monotonic() + self.timeout
        if not (normalizer.finished or (is_done and has_begun)):
            raise self._failure("ended its stream before the answer was finished", "route_broke")
        for chunk in normalizer.remainder():
            yield chunk
        await self._next_piece(response, time.monotonic() + _LAST_BYTES_SECONDS, True)

    async def _next_piece(self, response: aiohttp.ClientResponse, deadline: float, answer_is_whole: bool) -> bytes:
        try:
            async with self.route.timeout(deadline - time.monotonic()):
                return await response.content.readany()
        except (aiohttp.ClientError, TimeoutError):
            if answer_is_whole:
                return b""
            raise

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        body = bytearray()
        async with self.route.timeout(self.timeout):
            async for piece in response.content.iter_any():
                body += piece
                if len(body) > MAX_ANSWER_BYTES:
                    raise ValueError(f"it is larger than {MAX_ANSWER_BYTES >> 20} MB")
        return bytes(body)

    def _parse(self, data: bytes | str) -> Any:
        """Some providers report an error inside a 200, and all do inside a stream."""
        text = data if isinstance(data, str) else data.decode(errors="replace")
        parsed = json.loads(text, parse_constant=lambda _: None)
        if isinstance(parsed, list) or (isinstance(parsed, dict) and parsed.get("error")):
            raise self._failure(f"failed: {error_message(error_object(self.route.scrub(text)))}", "route_failed")
        return parsed

    @contextlib.asynccontextmanager
    async def _open(self, path: str, body: Json | None, meter: Meter) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving early closes the connection, which is how a route learns that the client has gone."""
        try:
            link = self.route.link
            async with await (
                self._send_to_worker(link, path, body, meter) if link else self._send(path, body, meter)
            ) as response:
                if response.status != 200:
                    text = self.route.scrub((await self._read(response)).decode(errors="replace"))
                    raise refusal(self.route.name, response.status, response.headers, text)
                yield response
        except aiohttp.ConnectionTimeoutError:
            raise RouteFailure(
                504, f"The route {self.route.name} could not be reached in time.", code="route_unreachable"
            ) from None
        except TimeoutError:
            silence = "stopped sending heartbeats" if self.route.is_lost else f"was silent for {self.timeout:g} s"
            raise RouteFailure(504, f"The route {self.route.name} {silence}.", code="route_timeout") from None
        except aiohttp.ClientConnectorError as error:
            raise self._failure(f"cannot be reached: {_reason(error.os_error)}", "route_unreachable") from None
        except aiohttp.ClientError as error:
            raise self._failure(f"broke off its answer ({type(error).__name__})", "route_broke") from None
        except (ValueError, RecursionError):
            raise self._failure(
                "sent something other than an OpenAI answer; check its address", "route_garbled"
            ) from None

    async def _send(self, path: str, body: Json | None, meter: Meter) -> aiohttp.ClientResponse:
        route = self.route
        headers = dict(self.headers) if route.dialect == "generic" else {}  # only a panel has any use for ours
        if route.key:
            headers["Authorization"] = f"Bearer {route.key}"
        meter.was_sent = True
        async with route.timeout(self.timeout):
            return await self.session.request(
                "GET" if body is None else "POST",
                f"{route.url}/{path}",
                json=body,
                headers=headers,
                proxy=route.proxy,
                allow_redirects=False,
            )

    async def _send_to_worker(
        self, link: WorkerLink, path: str, body: Json | None, meter: Meter
    ) -> aiohttp.ClientResponse:
        """A request that the worker never read is sent again. One that it died on is not: it may be what killed it."""
        deadline = time.monotonic() + self.worker_wait
        while not (absence := link.absence()):
            try:
                if link.may_listen:
                    return await self._send(path, body, meter)
            except aiohttp.ClientOSError as error:
                meter.was_sent = False
                if error.errno not in (errno.ECONNREFUSED, errno.ECONNRESET, errno.EPIPE):
                    raise
            if time.monotonic() >= deadline:
                state, detail = link.worker.state()
                message = f"The local brain was not up within {self.worker_wait:g} s. It is {state}. {detail}"
                raise RouteFailure(503, message.strip(), code="model_loading", retry_after=5)
            await asyncio.sleep(_WORKER_POLL_SECONDS)
        raise RouteFailure(503, absence, code="brain_down")

    def _failure(self, what: str, code: str) -> RouteFailure:
        return RouteFailure(502, f"The route {self.route.name} {what.rstrip('.')}.", code=code, transient=True)


def _reason(error: OSError) -> str:
    """Without the address, which bots and visitors need not learn."""
    return (
        os.strerror(error.errno)
        if isinstance(error, ConnectionError) and error.errno
        else error.strerror or repr(error)
    )
