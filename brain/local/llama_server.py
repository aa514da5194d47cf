"""The engine `llama-server`: one of the operator's own llama-server processes for each loaded model."""

import asyncio
import contextlib
import json
import logging
import os
import re
import secrets
import signal
import socket
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import aiohttp
import psutil

from brain.errors import BrainError
from brain.local.backend import Backend, Progress, Served, Share
from brain.local.cores import thread_limits
from brain.local.inference import StallWatch
from brain.local.settings import LocalModel, LocalSettings
from brain.protocol.bodies import Json
from common.errors import Refused
from common.units import MB

PROBE_SECONDS = 60
STOP_SECONDS = 5

_log = logging.getLogger(__name__)


async def is_cpu_only(settings: LocalSettings) -> bool | None:
    process = await _spawn([*settings.llama_server, "--list-devices"], {})
    try:
        output, _ = await asyncio.wait_for(process.communicate(), PROBE_SECONDS)
    except TimeoutError:
        process.kill()
        return None
    _, listed, devices = output.partition(b"Available devices:")
    return not re.search(rb"\([1-9]\d* MiB", devices) if listed else None  # a BLAS library is listed too, with 0 MiB


class LlamaServerBackend(Backend):
    def __init__(self, settings: LocalSettings, cpu_only: bool | None, on_death: Callable[[], None]) -> None:
        """`on_death` is called when a llama-server ends by itself."""
        super().__init__(settings)
        self.on_death, self.cpu_only, self.weights_in_memory = on_death, cpu_only, bool(cpu_only)
        self.servers: set[_Server] = set()

    async def load(
        self, model: LocalModel, path: Path, room: int, progress: Progress, shares: Sequence[Share]
    ) -> Served:
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
        key = secrets.token_urlsafe()
        process = await _spawn(command_for(self.settings, model, path, port), {"LLAMA_API_KEY": key})
        server = _Server(self, model, process, port, key)
        try:
            await server.wait_until_ready()
        except BaseException:
            await server.close()
            raise
        return server

    def stall(self) -> str | None:
        return next((reason for server in self.servers if (reason := server.stall())), None)

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in list(self.servers)))


def command_for(settings: LocalSettings, model: LocalModel, path: Path, port: int) -> list[str]:
    threads, threads_batch = thread_limits(settings)
    options: dict[str, object] = {"--model": path, "--alias": model.name, "--host": "127.0.0.1", "--port": port}
    options |= {"--threads": threads, "--threads-batch": threads_batch, "--ctx-size": model.context}
    options |= {"--parallel": settings.slots, "--mmproj": model.mmproj}
    options |= {"--cache-type-k": settings.kv_type, "--cache-type-v": settings.kv_type}
    options |= {"--flash-attn": "on" if settings.flash_attention else None, "--cache-ram": settings.prefix_memory_mb}
    if model.kind == "embedding":  # a text must fit one batch
        options |= {"--batch-size": model.context, "--ubatch-size": model.context}
    words = [str(word) for option in options.items() if option[1] is not None for word in option]
    mode = "--jinja" if model.kind == "chat" else "--embeddings"
    return [*settings.llama_server, *words, "--kv-unified", mode, *model.arguments]


async def _spawn(command: Sequence[str], variables: dict[str, str]) -> asyncio.subprocess.Process:
    try:
        environment = {name: value for name, value in os.environ.items() if "TOKEN" not in name} | variables
        return await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, env=environment
        )
    except OSError as error:
        raise Refused(
            f"Cannot run {command[0]} ({error.strerror}). Install llama.cpp, or give the path in brain.llama_server."
        ) from None


class _Server(Served):
    def __init__(
        self, backend: LlamaServerBackend, model: LocalModel, process: asyncio.subprocess.Process, port: int, key: str
    ) -> None:
        self.context, self.memory_bytes, self.requests = model.context, 0, 0
        self._backend, self._name, self._process = backend, model.name, process
        self._session = aiohttp.ClientSession(
            f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {key}"},
            timeout=aiohttp.ClientTimeout(),
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            read_bufsize=MB,
        )
        self._serving = False
        self._last_lines: deque[str] = deque(maxlen=3)
        self._progressed = time.monotonic()
        self._watch = StallWatch(backend.settings.stall_seconds)
        self._reader = asyncio.create_task(self._relay_log())
        backend.servers.add(self)

    async def wait_until_ready(self) -> None:
        while not self._reader.done():
            with contextlib.suppress(aiohttp.ClientError):
                async with self._session.get("/props") as response:  # 503 until the model is loaded
                    if response.status == 200:
                        defaults = (await response.json()).get("default_generation_settings", {})
                        self.context, self._serving = defaults.get("n_ctx", self.context), True
                        return
            await asyncio.sleep(0.1)
        raise Refused(f"llama-server {_ending(self._process.returncode)}: {' '.join(self._last_lines)}")

    async def close(self) -> None:
        self._serving = False
        self._backend.servers.discard(self)
        with contextlib.suppress(ProcessLookupError):
            self._process.terminate()
            if not (await asyncio.wait([self._reader], timeout=STOP_SECONDS))[0]:
                self._process.kill()
        await self._session.close()

    def stall(self) -> str | None:
        try:
            times = psutil.Process(self._process.pid).cpu_times()
        except psutil.Error:
            return None  # its end is reported by `_relay_log`
        return self._watch.verdict(self._progressed if self.requests else None, times.user + times.system)

    async def chat(self, body: Json) -> AsyncGenerator[Json, None]:
        settings = self._backend.settings
        asked = body.pop("max_completion_tokens", None) or body.get("max_tokens") or settings.default_max_tokens
        body["max_tokens"] = min(asked, settings.max_tokens_cap) if isinstance(asked, int) else asked
        async with self._post("/v1/chat/completions", body) as response:
            if not body.get("stream"):
                yield self._measured(await response.json())
                return
            async for line in response.content:
                self._progressed = time.monotonic()
                if line.strip() == b"data: [DONE]":
                    return
                if line.startswith(b"data:"):
                    chunk = json.loads(line[5:])
                    if "error" in chunk:
                        raise _error(500, chunk)
                    yield self._measured(chunk)
            raise BrainError(502, "llama-server ended the stream before the answer was complete.")

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], int]:
        async with self._post("/v1/embeddings", {"input": list(texts)}) as response:
            answer = await response.json()
        rows = sorted(answer["data"], key=lambda row: row["index"])
        return [row["embedding"] for row in rows], answer["usage"]["prompt_tokens"]

    @contextlib.asynccontextmanager
    async def _post(self, route: str, body: Json) -> AsyncIterator[aiohttp.ClientResponse]:
        if not self.requests:
            self._progressed = time.monotonic()
        self.requests += 1
        try:
            async with self._session.post(route, json=body) as response:
                self._progressed = time.monotonic()
                if response.status != 200:
                    raise _error(response.status, await response.json())
                yield response
        except aiohttp.ClientError as error:
            raise BrainError(502, f"llama-server gave no complete answer ({type(error).__name__}).") from None
        finally:
            self.requests -= 1

    def _measured(self, chunk: Json) -> Json:
        if timings := chunk.pop("timings", None):
            cached = timings.get("cache_n", 0)
            self._backend.speeds.record(
                prompt=timings["prompt_n"] + cached,
                cached=cached,
                completion=timings["predicted_n"],
                waited=timings["prompt_ms"] / 1000,
                writing=timings["predicted_ms"] / 1000,
            )
        return chunk

    async def _relay_log(self) -> None:
        assert self._process.stdout
        rest = b""
        while block := await self._process.stdout.read(1 << 16):
            *lines, rest = (rest[:4096] + block).split(b"\n")
            for line in filter(None, (line.decode(errors="replace").strip() for line in lines)):
                self._last_lines.append(line[:300])
                _log.info("[%s] %s", self._name, line)
        code = await self._process.wait()
        if self._serving:
            _log.error("Failed: the llama-server of %s %s.", self._name, _ending(code))
            self._backend.on_death()


def _ending(code: int | None) -> str:
    if code == -signal.SIGILL:
        return "was built for another CPU, and met an illegal instruction. Use a build made with -DGGML_NATIVE=OFF"
    return f"ended with code {code}"


def _error(status: int, body: Json) -> BrainError:
    error = body.get("error", {})
    code = "context_length_exceeded" if error.get("type") == "exceed_context_size_error" else None
    return BrainError(status, f"llama-server: {error.get('message', 'no reason given')}", code=code)
