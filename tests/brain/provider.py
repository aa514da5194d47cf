"""A stand-in for an OpenAI-compatible provider, on loopback, that can fail in each way a real one does."""

import asyncio
import hashlib
import json
import threading
from dataclasses import dataclass

from aiohttp import web

from brain.routing.checks import CHECK_TEXT
from tests.support.waiting import free_port

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10, "prompt_tokens_details": {"cached_tokens": 2}}


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict


def vector_of(text):
    return [byte / 256 for byte in hashlib.sha256(text.encode()).digest()[:8]]


def example_of(schema):
    """The first value that fits."""
    if "anyOf" in schema:
        return example_of(schema["anyOf"][0])
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    match schema.get("type", "object"):
        case "object":
            return {name: example_of(schema["properties"][name]) for name in schema.get("required", ())}
        case "array":
            return [example_of(schema["items"]) for _ in range(schema.get("minItems", 0))]
        case kind:
            return {"string": "Ok.", "boolean": True, "null": None}.get(str(kind), schema.get("minimum", 1))


def chunk(delta, finish_reason=None, **fields):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, **fields}
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def completion(message, finish_reason="stop", **fields):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason, **fields}
    return {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def replying(status=200, body=None, headers=None, *, text=None, content_type="text/html"):
    async def behave(request):
        if text is not None:
            return web.Response(status=status, text=text, content_type=content_type, headers=headers)
        return web.json_response(body or {"error": {"message": f"failure {status}"}}, status=status, headers=headers)

    return behave


def streaming(*events, then="end"):
    """After the events the stream ends properly, or is `cut`, or stays open in a `stall`."""

    async def behave(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in events:
            await response.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        if then == "stall":
            await stall(request)
        if then == "cut":
            request.transport.close()
        return response

    return behave


async def stall(_):
    await asyncio.Event().wait()


class Provider:
    """Answers "I am <name>". Set `behave` to do otherwise always, or add to `script` to do so once each."""

    def __init__(self, name):
        self.name = name
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.models = [f"{name}-large", f"{name}-small"]
        self.behave = None
        self.script = []
        self.posts = []
        self.checks = 0  # the panel's own tries of a failed route, which are not among the posts
        self.gets = 0
        self.peers = set()
        self.abandoned = 0
        self.gate = threading.Event()  # answers wait while it is clear
        self.gate.set()
        self._runner = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()

    @property
    def last(self):
        return self.posts[-1].body

    def start(self):
        async def listen():
            app = web.Application(client_max_size=64 << 20)
            app.router.add_route("*", "/{path:.*}", self._handle)
            self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

        asyncio.run_coroutine_threadsafe(listen(), self._loop).result()

    def stop(self):
        if self._runner:
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._runner = None

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _handle(self, request):
        behave = self.behave
        self.gets += request.method == "GET"
        if request.method == "POST" and CHECK_TEXT.encode() in await request.read():
            self.checks += 1
        elif request.method == "POST":
            self.posts.append(
                Seen(request.path, dict(request.headers), await request.json() if request.body_exists else {})
            )
            self.peers.add(request.transport.get_extra_info("peername"))
            behave = self.script.pop(0) if self.script else behave
        try:
            while request.method == "POST" and not self.gate.is_set():
                await asyncio.sleep(0.005)
            return await (behave or self.answer)(request)
        except asyncio.CancelledError:
            self.abandoned += 1
            raise

    async def answer(self, request):
        if request.path.endswith("/models"):
            return web.json_response({"object": "list", "data": [{"id": name} for name in self.models]})
        if request.method != "POST":
            return web.json_response({"error": {"message": "no such path"}}, status=404)
        body = await request.json()
        if request.path.endswith("/embeddings"):
            data = [{"index": index, "embedding": vector_of(text)} for index, text in enumerate(body["input"])]
            return web.json_response({"data": data, "model": f"{body['model']}-v2", "usage": {"prompt_tokens": 5}})
        pieces = ["I ", "am ", self.name]
        if (wanted := body.get("response_format", {})).get("type", "text") != "text":
            pieces = [json.dumps(example_of(wanted.get("json_schema", {}).get("schema", {})))]
        if not body.get("stream"):
            return web.json_response({**completion({"content": "".join(pieces)}), "usage": USAGE})
        words = [chunk({"content": piece}) for piece in pieces]
        usage = [{**chunk({}), "choices": [], "usage": USAGE}] if body.get("stream_options") else []
        return await streaming(chunk({"role": "assistant"}), *words, chunk({}, "stop"), *usage, "[DONE]")(request)
