"""Which models are in memory: downloading, loading, and unloading the least recently used. Runs on the event loop."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from brain.errors import BrainError
from brain.local import hub, peers
from brain.local.api import ModelState, ModelStatus
from brain.local.backend import Backend, Progress, Served, Share, Unavailable
from brain.local.settings import HubFile, Kind, LocalModel
from common.backoff import Backoff
from common.errors import InstallFailed, Refused
from common.units import MB

HEADROOM = 512 * MB  # for the panel, the worker itself, and the least useful context
MAX_DEATHS = 2

_RETRIES = Backoff(2)
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Entry:
    """A model from the request to load it until it is freed."""

    model: LocalModel
    status: ModelStatus
    served: Served | None = None
    weights_bytes: int = 0
    refused: bool = False
    users: int = 0  # waiting requests too, so that a model is not unloaded before those who asked for it are served
    last_used: float = field(default_factory=time.monotonic)
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # loaded, or failed for now
    released: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None


class Library:
    def __init__(
        self,
        backend: Backend,
        folder: Path,
        memory_limit: int,
        changed: Callable[["Library"], None],
        stop: Callable[[], None],
    ) -> None:
        """`stop` ends the worker."""
        self.peers = peers.Peers(folder / "peers.json", stop)
        self._settings, self._backend, self._folder = backend.settings, backend, folder
        self._memory_limit, self._changed = memory_limit, changed
        self._models = {model.name: model for model in backend.settings.local_models()}
        self._entries: dict[str, _Entry] = {}
        self._never_loaded = {model.name for model in self._models.values() if model.preload}
        self._memory = asyncio.Lock()  # held to load or to free
        self._downloads = ThreadPoolExecutor(len(self._models) or 1, "download")
        self._unloading: set[asyncio.Task[None]] = set()

    def preload(self) -> None:
        for model in self._models.values():
            if model.preload:
                self.load(model.name)
        self._changed(self)

    def statuses(self) -> list[ModelStatus]:
        return [self.status(name) for name in self._models]

    def status(self, name: str) -> ModelStatus:
        return self._entries[name].status if name in self._entries else ModelStatus.of(self._model(name))

    def awaited(self) -> list[ModelStatus]:
        """The preloaded models that have not yet loaded."""
        return [status for status in self.statuses() if status.name in self._never_loaded]

    def is_hopeless(self) -> bool:
        """Every preloaded model was refused, and no other is in use."""
        preloaded = [name for name, model in self._models.items() if model.preload]
        entries = self._entries.values()
        return bool(preloaded) and set(preloaded) <= self._entries.keys() and all(entry.refused for entry in entries)

    def load(self, name: str) -> None:
        entry = self._entries.get(name)
        if entry and entry.status.state != "failed":
            return
        if entry and entry.task:
            entry.task.cancel()
        entry = self._entries[name] = _Entry(self._model(name), ModelStatus.of(self._model(name)))
        entry.status.state = "loading"
        entry.task = asyncio.create_task(self._keep_trying(entry))

    def unload(self, name: str) -> None:
        self._model(name)
        self._once_settled(name, self._free)

    def use_new_peers(self) -> None:
        self._once_settled(self._settings.split or "", self._place_again)

    @contextlib.asynccontextmanager
    async def use(self, name: str, kind: Kind) -> AsyncIterator[Served]:
        if (actual := self._model(name).kind) != kind:
            raise BrainError(400, f"The model {name} is for {actual}, not {kind}.", param="model")
        if name not in self._entries:
            self.load(name)
        entry = self._entries[name]
        entry.users += 1
        try:
            yield await self._when_loaded(entry)
        finally:
            entry.users -= 1
            entry.last_used = time.monotonic()
            entry.released.set()

    def forget_load_in_progress(self) -> None:
        """For an orderly exit, which must not count as a death while loading."""
        for name in self._models:
            self._death_marker(name).unlink(missing_ok=True)

    def _once_settled(self, name: str, act: Callable[[_Entry], Awaitable[None]]) -> None:
        """Acts in the background, unless the model has been freed by then."""

        async def wait_and_act(entry: _Entry) -> None:
            await entry.settled.wait()
            async with self._memory:
                if self._entries.get(name) is entry:
                    await act(entry)

        if name in self._entries:
            self._unloading.add(task := asyncio.create_task(wait_and_act(self._entries[name])))
            task.add_done_callback(self._unloading.discard)

    def _model(self, name: str) -> LocalModel:
        if name not in self._models:
            message = f"There is no local model {name!r}. The local models are: {', '.join(self._models)}."
            raise BrainError(404, message, code="model_not_found", param="model")
        return self._models[name]

    async def _when_loaded(self, entry: _Entry) -> Served:
        status = entry.status
        try:
            async with asyncio.timeout(self._settings.load_wait):
                await entry.settled.wait()
        except TimeoutError:
            message = f"The model {status.name} is still {status.state} ({status.progress or 0:.0%}). Try again soon."
            raise BrainError(503, message, code="model_loading", retry_after=10) from None
        if entry.served is None:
            raise BrainError(503, f"The model {status.name} failed to load. {status.error}", code="model_failed")
        return entry.served

    async def _keep_trying(self, entry: _Entry) -> None:
        for failures in itertools.count():
            try:
                await self._load_once(entry)
            except (InstallFailed, Unavailable) as error:
                entry.status.error = f"{error} It will be tried again."
            except Exception as error:
                if not isinstance(error, Refused):
                    _log.exception("Loading %s failed", entry.model.name)
                entry.refused, entry.status.error = True, str(error) or type(error).__name__
            entry.settled.set()
            self._show(entry, "loaded" if entry.served else "failed")
            if entry.served or entry.refused:
                return
            await asyncio.sleep(_RETRIES.delay(failures, 0))
            entry.settled.clear()
            entry.status.state = "downloading"

    async def _load_once(self, entry: _Entry) -> None:
        path, is_split = entry.model.source, entry.model.name == self._settings.split
        if isinstance(path, HubFile):
            check_size = (lambda _: None) if is_split else self._check_fits
            arguments = path, self._settings.hub_cache, check_size, self._reporter(entry, "downloading")
            path = await asyncio.get_running_loop().run_in_executor(self._downloads, hub.fetch, *arguments)
        self._show(entry, "loading", 0)
        if is_split:
            await self._load_split(entry, path)
        else:
            entry.weights_bytes = self._check_fits(hub.size_on_disk(path))
            async with self._memory:
                await self._load_weights(entry, path, [])

    async def _load_split(self, entry: _Entry, path: Path) -> None:
        """Another peer may cure any refusal, so none is final."""
        from brain.local.llama import count_layers  # the other engine works without llama-cpp-python

        size, layers = hub.size_on_disk(path), await asyncio.to_thread(count_layers, path)
        await self.peers.gather()
        async with self._memory:
            shares, entry.status.departed = self.peers.place(layers, size), self.peers.departed()
            entry.weights_bytes = size - sum(share.weights_bytes for share in shares)
            if (lacking := entry.weights_bytes + HEADROOM - self._memory_limit) > 0:
                raise Unavailable(
                    f"It needs {lacking // MB + 1} MB more than this machine and its peers have for weights. "
                    "Lend more with `craftdeck join --memory`, or choose a smaller model."
                )
            try:
                self.peers.hold(shares)
                await self._load_weights(entry, path, shares)
            except (Refused, Unavailable) as error:
                self.peers.hold([])
                raise Unavailable(str(error)) from None
            entry.status.split = peers.describe(layers, size, shares)
            self.peers.remember()

    async def _load_weights(self, entry: _Entry, path: Path, shares: list[Share]) -> None:
        await self._make_room(entry.weights_bytes)
        room = self._memory_limit - HEADROOM // 2 - entry.weights_bytes - self._weights_loaded()
        status, began = entry.status, time.monotonic()
        with self._counting_deaths(status.name):
            entry.served = await self._backend.load(entry.model, path, room, self._reporter(entry, "loading"), shares)
        status.load_seconds, status.error = round(time.monotonic() - began, 2), None
        status.context, status.memory_bytes = entry.served.context, entry.weights_bytes + entry.served.memory_bytes
        self._never_loaded.discard(status.name)

    def _check_fits(self, size: int) -> int:
        """The memory that weights of this size take."""
        if not self._backend.weights_in_memory:
            return 0
        if size + HEADROOM > self._memory_limit:
            raise Refused(
                f"It needs at least {(size + HEADROOM) // MB} MB of memory, and the limit here is "
                f"{self._memory_limit // MB} MB. Choose a smaller model, or raise the limit."
            )
        return size

    def _weights_loaded(self) -> int:
        return sum(entry.weights_bytes for entry in self._entries.values() if entry.served)

    async def _make_room(self, size: int) -> None:
        while loaded := [entry for entry in self._entries.values() if entry.served]:
            taken = sum(entry.status.memory_bytes or 0 for entry in loaded)
            if len(loaded) < self._settings.max_loaded and taken + size + HEADROOM <= self._memory_limit:
                return
            await self._free(min(loaded, key=lambda entry: (entry.users > 0, entry.last_used)))

    async def _place_again(self, entry: _Entry) -> None:
        if self.peers.has_newcomer():
            if entry.served:
                await self._free(entry)
            self.load(entry.model.name)

    async def _free(self, entry: _Entry) -> None:
        del self._entries[entry.model.name]  # later requests start a new entry
        self._never_loaded.discard(entry.model.name)
        while entry.users:
            entry.released.clear()
            await entry.released.wait()
        if entry.served:
            await entry.served.close()
            if entry.model.name == self._settings.split:
                self.peers.hold([])
        elif entry.task:
            entry.task.cancel()
        self._changed(self)

    def _show(self, entry: _Entry, state: ModelState, progress: float | None = None) -> None:
        if (entry.status.state, entry.status.progress) != (state, progress):
            entry.status.state, entry.status.progress = state, progress
            self._changed(self)

    def _reporter(self, entry: _Entry, state: ModelState) -> Progress:
        """Takes progress on any thread."""
        loop = asyncio.get_running_loop()

        def report(share: float) -> None:
            loop.call_soon_threadsafe(self._show, entry, state, round(share, 2))

        return report

    def _death_marker(self, name: str) -> Path:
        return self._folder / f"loading-{name}"

    @contextlib.contextmanager
    def _counting_deaths(self, name: str) -> Iterator[None]:
        """llama.cpp aborts on some damaged files. The marker's length tells the next worker how often that happened."""
        marker, deaths = self._death_marker(name), 0
        with contextlib.suppress(OSError), marker.open("ab") as file:  # a full disk must not keep a model from loading
            deaths = file.tell()
            file.write(b".")
        try:
            if deaths >= MAX_DEATHS:
                raise Refused(
                    f"The worker died {deaths} times while loading it: the file is damaged, or memory ran out. "
                    "Replace it, or choose a smaller model."
                )
            yield
        finally:
            marker.unlink(missing_ok=True)
