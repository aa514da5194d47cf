"""The brain's answers over HTTP: errors before a stream opens, and no work for a client that has left."""

import asyncio
import contextlib
import io
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from brain.errors import BrainError
from brain.protocol.answers import as_completion
from brain.protocol.bodies import MAX_BODY_BYTES, SLICE_BYTES, Json, in_slices, json_pieces, parse_object
from brain.protocol.response_events import ResponseEvents
from brain.protocol.responses import as_chat_request
from brain.protocol.sse import DONE, encode_event
from brain.service import Service

_CLIENT_SECONDS = 120  # for sending a body, and for taking each event
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # asks nginx, as in front of a Space, to pass each event on at once
]
_FINAL_CODES = ("insufficient_quota", "invalid_answer", "loop_detected", "no_brain", "route_key_refused")

Handler = Callable[[Json], Awaitable[Response]]


class Cancellable(Response):
    """Reads the body and answers it, and cancels all of that when the client disconnects."""

    def __init__(self, handle: Handler) -> None:
        super().__init__()
        self._handle = handle

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await read_json(Request(scope, receive))
        except BrainError as error:
            return await error_response(error)(scope, receive, send)
        work = asyncio.create_task(self._answer(body, scope, receive, send))
        departure = asyncio.ensure_future(receive())  # once the body is read, only a disconnect can come
        try:
            await asyncio.wait([work, departure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            departure.cancel()
            work.cancel()
        await asyncio.wait([work])
        return None if work.cancelled() else work.result()

    async def _answer(self, body: Json, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await (await self._handle(body))(scope, receive, send)
        except BrainError as error:
            await error_response(error)(scope, receive, send)


class _EventStream(Response):
    """Opens with its first event. An error before that gets its own status, and `fail` makes events of a later one."""

    def __init__(self, events: AsyncGenerator[bytes, None], fail: Callable[[BrainError], Iterable[bytes]]) -> None:
        super().__init__()
        self._events, self._fail = events, fail

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(event: bytes) -> None:
            async with asyncio.timeout(_CLIENT_SECONDS):
                async for piece in in_slices(event):
                    await send({"type": "http.response.body", "body": piece, "more_body": True})

        async with contextlib.aclosing(self._events) as events:
            event = await anext(events)
            await send({"type": "http.response.start", "status": 200, "headers": list(_STREAM_HEADERS)})
            with contextlib.suppress(OSError):  # a client that has stopped reading must not keep its slot
                try:
                    await write(event)
                    async for event in events:
                        await write(event)
                except BrainError as error:
                    for event in self._fail(error):
                        await write(event)
                await send({"type": "http.response.body", "body": b""})


class _Sliced(StreamingResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)  # Cancellable is already listening for a disconnect


async def read_json(request: Request) -> Json:
    too_large = BrainError(413, f"A request may be {MAX_BODY_BYTES >> 20} MB at most.", code="request_too_large")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_BODY_BYTES:
        raise too_large
    body = io.BytesIO()
    try:
        async with asyncio.timeout(_CLIENT_SECONDS):
            async for piece in request.stream():
                body.write(piece)
                if body.tell() > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise BrainError(408, f"The request's body did not arrive within {_CLIENT_SECONDS} s.") from None
    data = body.getvalue()
    return await asyncio.to_thread(parse_object, data) if len(data) > SLICE_BYTES else parse_object(data)


def json_response(content: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    pieces = json_pieces(content)
    if not pieces[1:]:
        return Response(pieces[0], status, headers, "application/json")
    headers = {**(headers or {}), "Content-Length": str(sum(map(len, pieces)))}
    return _Sliced(in_slices(*pieces), status, headers, "application/json")


def error_response(error: BrainError) -> Response:
    final = {"x-should-retry": "false"} if error.code in _FINAL_CODES else {}
    return json_response(error.body(), error.status, error.headers() | final)


async def answer_chat(service: Service, body: Json) -> Response:
    if body.get("stream"):
        return _EventStream(_chat_events(service, body), lambda error: [encode_event(error.body())])
    return json_response(as_completion(await service.whole(body)))


async def answer_embeddings(service: Service, body: Json) -> Response:
    return Response(await service.embeddings(body), media_type="application/json")


async def answer_responses(service: Service, body: Json) -> Response:
    request, events = as_chat_request(body), ResponseEvents(body)
    if request["stream"]:
        return _EventStream(_response_events(service, request, events), lambda error: _named(events.fail(error)))
    *_, last = *events.feed(await service.whole(request)), *events.finish()
    return json_response(last["response"])


async def _chat_events(service: Service, body: Json) -> AsyncGenerator[bytes, None]:
    async with contextlib.aclosing(service.chat(body)) as chunks:
        async for chunk in chunks:
            yield encode_event(chunk)
    yield encode_event(DONE)


async def _response_events(service: Service, request: Json, events: ResponseEvents) -> AsyncGenerator[bytes, None]:
    async with contextlib.aclosing(service.chat(request)) as chunks:
        async for chunk in chunks:
            for event in _named(events.feed(chunk)):
                yield event
    for event in _named(events.finish()):
        yield event


def _named(events: Iterable[Json]) -> Iterator[bytes]:
    return (encode_event(event, event["type"]) for event in events)
