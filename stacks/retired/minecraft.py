"""Old calls into `stacks.minecraft`."""

import threading
from collections.abc import Callable

from stacks.context import Context
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.live import LiveServer
from stacks.minecraft.watcher import ServerWatcher

START_SECONDS = flavour_of("jar").start_timeout
SANDBOX_PATIENCE, JAVA_PATIENCE, EXTERNAL_PATIENCE = (
    flavour_of(name).health for name in ("sandbox", "jar", "external")
)


class Shared(LiveServer):
    def __init__(
        self,
        context: Context,
        world_lock: threading.RLock,
        closing: threading.Event,
        progress: Callable[[str], None],
        watcher: ServerWatcher | None = None,
        played: bool = False,
    ) -> None:
        super().__init__(context, world_lock, closing, watcher, played)
        self.progress = progress


shared = property(lambda owner: owner.live)
