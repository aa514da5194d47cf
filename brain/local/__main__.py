"""The worker process. `stacks.brain` starts it, and reads the lines that `Announcer` prints."""

import argparse
import asyncio
import contextlib
import faulthandler
import logging
import os
import signal
import sys
from pathlib import Path

from aiohttp import web

from brain.local.api import SETTINGS_VARIABLE, TOKEN_VARIABLE, ModelStatus
from brain.local.backend import Backend
from brain.local.library import Library
from brain.local.llama_server import LlamaServerBackend, is_cpu_only
from brain.local.server import application
from brain.local.settings import LocalSettings
from common.errors import Refused

_log = logging.getLogger("brain.local")


class Announcer:
    """Logs each change of a model's state, and of the worker's as a whole."""

    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def announce(self, library: Library) -> None:
        for model in library.statuses():
            self._say(model.name, f"Model {_describe(model)}")
        awaited = library.awaited()
        failed = [model for model in awaited if model.error]
        if not awaited:
            self._say("", "Ready: every preloaded model is loaded.")
        elif library.is_hopeless():
            self._say(
                "", "Blocked: " + " ".join(f"The model {model.name} was refused. {model.error}" for model in failed)
            )
        elif len(failed) == len(awaited):
            self._say("", "Degraded: " + " ".join(f"The model {model.name} failed. {model.error}" for model in failed))
        else:
            self._say("", "Starting: " + ", ".join(_describe(model) for model in awaited if not model.error) + ".")

    def _say(self, topic: str, line: str) -> None:
        if self._said.get(topic) != line:
            self._said[topic] = line
            _log.info(" ".join(line.split()))


def _describe(model: ModelStatus) -> str:
    if model.state == "loaded":
        return f"{model.name} is loaded: {model.source}, {model.context} tokens a request, in {model.load_seconds} s"
    if model.state == "failed":
        return f"{model.name} failed. {model.error}"
    step = 1 if model.state == "downloading" else 50
    percent = int(100 * (model.progress or 0)) // step * step
    return f"{model.name} is {model.state}" + (f" ({percent}%)" if 0 < percent < 100 else "")


def _yield_to_the_game() -> None:
    """Linux may weigh sessions against each other before it looks at a process's own niceness."""
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(os.nice(0)))


async def _make_backend(settings: LocalSettings, folder: Path, stop: asyncio.Event) -> Backend:
    if settings.engine == "llama-server":
        return LlamaServerBackend(settings, await is_cpu_only(settings), on_death=stop.set)
    try:
        from brain.local.builtin import BuiltinBackend  # the other engine works without llama-cpp-python
    except (ImportError, OSError, RuntimeError) as error:
        raise Refused(
            f"The local brain needs llama-cpp-python, which does not load ({error}). Run `make install` or "
            "`pip install '.[local]'` in a checkout, then press Start. Or set MINECRAFT_SERVER_ONLY=1."
        ) from None
    return BuiltinBackend(settings, folder)


async def serve(settings: LocalSettings, token: str, port: int, folder: Path, memory_limit: int) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    folder.mkdir(parents=True, exist_ok=True)
    backend = await _make_backend(settings, folder, stop)
    library = Library(backend, folder, memory_limit, Announcer().announce, stop.set)
    runner = web.AppRunner(application(library, backend, token), access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    library.preload()
    await stop.wait()
    library.forget_load_in_progress()
    await backend.close()
    os._exit(0)  # a download or a step of inference cannot be interrupted, and neither has anything to lose


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Reads {SETTINGS_VARIABLE} (JSON) and {TOKEN_VARIABLE}.")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--folder", type=Path, required=True, help="where cached prompts are kept")
    parser.add_argument("--memory-limit", type=int, required=True, help="in bytes")
    options = parser.parse_args()
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    _log.setLevel(logging.INFO)
    faulthandler.enable(all_threads=False)  # names the signal in the log if llama.cpp crashes
    _yield_to_the_game()
    settings = LocalSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    try:
        asyncio.run(serve(settings, os.environ.pop(TOKEN_VARIABLE), options.port, options.folder, options.memory_limit))
    except Refused as error:
        sys.exit(f"Blocked: {error}")


if __name__ == "__main__":
    main()
