"""One run of the check: what its steps may use, and a scratch folder with a supervisor for their processes."""

import contextlib
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from brain.gateway import Gateway
from panel.check.report import Failed, Skipped
from panel.settings.model import Settings
from stacks.context import Context
from stacks.minecraft.live import SERVER
from stacks.minecraft.stack import MinecraftStack
from supervisor.core import Supervisor
from supervisor.spec import Component, Confinement
from supervisor.status import State, Status

START_SECONDS = 900
PING_SECONDS = 5
_POLL_SECONDS = 0.1

_T = TypeVar("_T")


class Interrupted(Exception):
    """The panel is stopping."""


def scratch_folder(context: Context) -> Path:
    return context.workdir(".check")


@dataclass
class CheckRun:
    context: Context
    settings: Settings
    minecraft: MinecraftStack
    brain: Gateway
    closing: threading.Event
    progress: Callable[[str], None]
    _components: list[Component] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return scratch_folder(self.context)

    def wait(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self.closing.wait(_POLL_SECONDS):
                raise Interrupted
            if time.monotonic() > deadline:
                return False
        return True

    def outcome_of(self, job: Future[_T], what: str) -> _T:
        self.progress(what)
        self.wait(job.done)
        return job.result()

    def server(self) -> Status:
        """Waits while it is starting. Raises Skipped if there is none."""
        if not self.settings.minecraft.enabled:
            raise Skipped("This panel has no server.")
        # One that runs elsewhere is starting for as long as it is down.
        return self.settled(SERVER, PING_SECONDS if self.minecraft.flavour.external else START_SECONDS)

    def settled(self, name: str, seconds: float = START_SECONDS) -> Status:
        """A component of the panel's, once it is no longer on its way up."""
        supervisor, underway = self.context.supervisor, (State.WAITING, State.INSTALLING, State.STARTING)

        def has_settled() -> bool:
            if (status := supervisor.status(name)).state in underway:
                self.progress(f"Waiting for {name} to start")
            return status.state not in underway

        self.wait(has_settled, seconds)
        return supervisor.status(name)

    def confinement(self, name: str, *folders: Path) -> Confinement:
        return Confinement(self.folder / "homes" / name, folders)

    @contextlib.contextmanager
    def running(self, component: Component) -> Iterator[None]:
        """It is ready inside, and gone afterwards. Raises Failed if it does not get ready."""
        supervisor, name = self._supervisor, component.name

        def has_settled() -> bool:
            status = supervisor.status(name)
            if status.state is State.INSTALLING:
                self.progress(status.detail)
            return status.state.is_up or bool(status.last_failure)

        self._components.append(component)
        supervisor.apply(self._components)
        try:
            self.wait(has_settled)
            if failure := supervisor.status(name).last_failure:
                raise Failed(failure.cause)
            yield
        finally:
            self._components.remove(component)
            supervisor.apply(self._components)
            with contextlib.suppress(Interrupted):
                self.wait(lambda: name not in supervisor.statuses())

    def close(self) -> None:
        if "_supervisor" in vars(self):
            self._supervisor.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    @cached_property
    def _supervisor(self) -> Supervisor:
        """Not the panel's, so that these processes raise no alert and leave no incident. Its keeper ends them too."""
        real = self.context.supervisor.boundary
        return Supervisor(
            self.folder, real.environment, private=real.private, closed_port=real.closed_port, cache=real.cache
        )
