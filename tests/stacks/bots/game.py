"""A sandbox server and bots under a supervisor of their own, with no panel."""

import os

from stacks.bots.stack import BotStack
from stacks.context import Context
from stacks.minecraft.settings import MinecraftSettings
from stacks.minecraft.stack import MinecraftStack
from stacks.settings import StackSettings
from supervisor.core import Supervisor
from tests.support.panel import TEST_CACHE
from tests.support.waiting import NOWHERE, wait_for


class Game:
    def __init__(self, folder, bots, *, brain_url=None, **minecraft):
        self.supervisor = Supervisor(folder, os.environ)
        self.context = Context(
            supervisor=self.supervisor,
            data=folder,
            cache=TEST_CACHE,
            memory_limit=8 << 30,
            in_space=False,
            brain_url=brain_url or f"http://{NOWHERE}/v1",
            brain_token=lambda name: f"token-of-{name}",
        )
        self.server = MinecraftStack(self.context, folder)
        self.stack = BotStack(self.context)
        self._minecraft = MinecraftSettings(**minecraft)
        self.configure(bots)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.supervisor.close()
        self.server.close()

    def configure(self, bots):
        settings = StackSettings(minecraft=self._minecraft, backups={"at_shutdown": False}, bots=bots)
        self.server.apply(server := self.server.plan(settings, 0, lambda _: {}))
        self.supervisor.apply([*server.components, *self.stack.configure(settings.bots, server=server)])

    def player(self, name):
        return self.supervisor.status(name).published["player"]

    def steps(self, name):
        return list(self.stack.bots[name].steps)

    def wait_for(self, name, condition, timeout=120):
        return wait_for(condition, timeout, lambda: f"{self.supervisor.status(name)}\n{self.supervisor.log(name, 40)}")

    def wait_for_state(self, name, state="running", other_than_pid=None, timeout=300):
        def reached():
            status = self.supervisor.status(name)
            replaced = other_than_pid is None or status.pid != other_than_pid
            return status if status.state == state and replaced else None

        return self.wait_for(name, reached, timeout)
