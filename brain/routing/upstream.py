"""Sending a request to one route, over pooled connections."""

import asyncio
import contextlib
import errno
import json
import math
import os
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Any

import aiohttp

from brain.protocol.answers import Answer
from brain.protocol.bodies import Json, in_slices, json_pieces
from brain.protocol.embeddings import Vectors, read_vectors
from brain.protocol.sse import DONE, EventParser
from brain.routing.failures import RouteFailure, account_failure, error_message, error_object, is_wrong_address, refusal
from brain.routing.route import Route
from brain.routing.worker import Worker
from brain.sender import TIMEOUT_HEADER
from brain.usage import Meter

MAX_ANSWER_BYTES = 256 << 20

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 30
_WORKER_POLL_SECONDS = 0.1
_LAST_BYTES_SECONDS = 0.1  # a connection returns to the pool only once its response has been read to the end
_MAX_EMPTY_CHUNKS = 128
_GEMINI_BATCH = 100
_EVENTS_BEGIN = re.compile(rb"\s*(?:data|event)?:")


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
    deadline: float = math.inf  # by the monotonic clock, when the answer must have begun

    async def chat(self, body: Json, answer: Answer, meter: Meter) -> AsyncGenerator[Json, None]:
        """The answer's chunks. Nothing comes before the first token, so until then another route can step in."""
        streamed = body.get("stream")
        async with self._open("chat/completions", body, meter) as response:
            start = await self._next_piece(response, time.monotonic() + self._allowed, False) if streamed else b""
            if streamed and (response.content_type == "text/event-stream" or _EVENTS_BEGIN.match(start)):
                async with contextlib.aclosing(self._chunks(response, start, answer, meter)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            whole = answer.whole(self._parse(start + await self._read(response)))
        meter.saw(answer.written, answer.usage)
        yield whole

    async def embed(self, texts: list[str], model: str, meter: Meter) -> AsyncGenerator[Vectors, None]:
        batch = _GEMINI_BATCH if self.route.settings.dialect == "gemini" else len(texts)
        parts = []
        for start in range(0, len(texts), batch):
            inputs = texts[start : start + batch]
            async with self._open("embeddings", {"model": model, "input": inputs}, meter) as response:
                parts.append(await asyncio.to_thread(read_vectors, await self._read(response), len(inputs)))
        meter.saw(0, parts[0].usage if len(parts) == 1 else None)
        yield Vectors([row for part in parts for row in part.rows], parts[0].model or model)

    async def models(self) -> list[Json]:
        async with self._open("models", None, Meter()) as response:
            match self._parse(await self._read(response)):
                case {"data": list(entries)}:
                    return [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)]
            raise ValueError("it holds no list of models")

    @property
    def _allowed(self) -> float:
        """Seconds that the route may take from now to begin its answer."""
        return min(self.timeout, self.deadline - time.monotonic())

    async def _chunks(
        self, response: aiohttp.ClientResponse, piece: bytes, answer: Answer, meter: Meter
    ) -> AsyncGenerator[Json, None]:
        parser = EventParser()
        ready: list[Json] = []
        has_begun = is_done = False
        deadline = time.monotonic() + self._allowed
        while True:
            for data in parser.feed(piece) if piece else filter(_is_whole, parser.finish()):
                if is_done := data.strip() == DONE:
                    break
                ready.append(answer.chunk(self._parse(data)))
                meter.saw(answer.written, answer.usage, streamed=True)
                has_begun = has_begun or bool(answer.written) or answer.finished
                if not has_begun:
                    del ready[_MAX_EMPTY_CHUNKS:]
                    continue
                while ready:
                    yield ready.pop(0)
                # Only the model's own chunks count as life: some gateways send comments for ever.
                deadline = time.monotonic() + self.timeout
                self.route.chat_breaker.heard()
            if is_done or not piece:
                break
            piece = await self._next_piece(response, deadline, answer.finished)
            _require_modest(response)
        if not (answer.finished or (is_done and has_begun)):
            raise self._failure("ended its stream before the answer was finished", "route_broke")
        for chunk in answer.remainder():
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
        async with self.route.timeout(self._allowed):
            async for piece in response.content.iter_any():
                body += piece
                _require_modest(response)
        return bytes(body)

    def _parse(self, data: bytes | str) -> Any:
        """Some providers report an error inside a 200, and all do inside a stream."""
        text = data if isinstance(data, str) else data.decode(errors="replace")
        parsed = json.loads(text, parse_constant=lambda _: None)
        if isinstance(parsed, list) or (isinstance(parsed, dict) and _reports_error(parsed)):
            error = error_object(self.route.scrub(text))
            failure = account_failure(self.route.name, 200, error)
            raise failure or self._failure(f"failed: {error_message(error)}", "route_failed")
        return parsed

    @contextlib.asynccontextmanager
    async def _open(self, path: str, body: Json | None, meter: Meter) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving early closes the connection, which is how a route learns that the client has gone."""
        allowed = self._allowed
        try:
            async with await self._accepted(path, body) as response:
                yield response
        except aiohttp.ConnectionTimeoutError:
            message = f"The route {self.route.name} could not be reached in time."
            raise RouteFailure(504, message, code="route_unreachable") from None
        except TimeoutError:
            meter.abandoned = True
            seconds = self.timeout if meter.first_token_at else round(max(0, allowed), 1)
            silence = "stopped sending heartbeats" if self.route.is_lost else f"was silent for {seconds:g} s"
            raise RouteFailure(504, f"The route {self.route.name} {silence}.", code="route_timeout") from None
        except aiohttp.ClientConnectorError as error:
            raise self._failure(f"cannot be reached: {_reason(error.os_error)}", "route_unreachable") from None
        except aiohttp.ClientError as error:
            raise self._failure(f"broke off its answer ({type(error).__name__})", "route_broke") from None
        except (ValueError, RecursionError):
            raise self._failure(
                "sent something other than an OpenAI answer; check its address", "route_garbled"
            ) from None

    async def _accepted(self, path: str, body: Json | None) -> aiohttp.ClientResponse:
        """Until a route has answered a chat, its address is tried both with and without `/v1`."""
        route = self.route
        refusals = []
        for address in route.addresses:
            url = f"{address}/{path}"
            response = await (self._send_to_worker(route.link, url, body) if route.link else self._send(url, body))
            is_page = response.content_type == "text/html"
            if response.status == 200 and not (is_page and len(route.addresses) > 1 and not address.endswith("/v1")):
                if path == "chat/completions" and not is_page:
                    route.addresses = [address]
                return response
            async with response:
                text = route.scrub((await self._read(response)).decode(errors="replace"))
            refused = refusal(route.name, response.status, response.headers, text, url)
            if not is_wrong_address(response.status, text):
                raise refused
            refusals.append(refused)
        raise refusals[0]

    async def _send(self, url: str, body: Json | None) -> aiohttp.ClientResponse:
        route = self.route
        headers = {}
        if route.settings.dialect == "generic":  # only a panel has any use for our headers
            headers = self.headers | ({TIMEOUT_HEADER: f"{self._allowed:.1f}"} if self.deadline < math.inf else {})
        if route.key:
            headers["Authorization"] = f"Bearer {route.key}"
        data: AsyncIterator[bytes] | bytes | None = None
        if body is not None:
            pieces = json_pieces(body)
            data = in_slices(*pieces) if pieces[1:] else pieces[0].encode()
            headers |= {"Content-Type": "application/json", "Content-Length": str(sum(map(len, pieces)))}
        async with route.timeout(self._allowed):
            return await self.session.request(
                "POST" if data else "GET", url, data=data, headers=headers, proxy=route.proxy, allow_redirects=False
            )

    async def _send_to_worker(self, link: Worker, url: str, body: Json | None) -> aiohttp.ClientResponse:
        """A request that the worker never read is sent again. One that it died on is not: it may be what killed it."""
        wait = round(min(self.worker_wait, self._allowed), 1)
        deadline = time.monotonic() + wait
        while not (absence := link.absence()):
            try:
                if link.may_listen:
                    return await self._send(url, body)
            except aiohttp.ClientOSError as error:
                if error.errno not in (errno.ECONNREFUSED, errno.ECONNRESET, errno.EPIPE):
                    raise
            if time.monotonic() >= deadline:
                state, detail = link.state()
                message = f"The local brain was not up within {wait:g} s. It is {state}. {detail}"
                raise RouteFailure(503, message.strip(), code="model_loading", retry_after=5)
            await asyncio.sleep(_WORKER_POLL_SECONDS)
        raise RouteFailure(503, absence, code="brain_down")

    def _failure(self, what: str, code: str) -> RouteFailure:
        return RouteFailure(502, f"The route {self.route.name} {what.rstrip('.')}.", code=code, transient=True)


def _require_modest(response: aiohttp.ClientResponse) -> None:
    if response.content.total_bytes > MAX_ANSWER_BYTES:
        raise ValueError(f"it is larger than {MAX_ANSWER_BYTES >> 20} MB")


def _reports_error(answer: Json) -> bool:
    match answer:
        case {"object": "error"} | {"choices": [{"finish_reason": "error"}, *_]}:
            return True
    return bool(answer.get("error"))


def _is_whole(data: str) -> bool:
    """Tells a last event that lacks only its empty line from one that was cut off."""
    try:
        return data.strip() == DONE or bool(json.loads(data))
    except ValueError:
        return False


def _reason(error: OSError) -> str:
    """Without the address, which bots and visitors need not learn."""
    return (
        os.strerror(error.errno)
        if isinstance(error, ConnectionError) and error.errno
        else error.strerror or repr(error)
    )
