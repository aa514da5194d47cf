"""Turns the `bots` section into components."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stacks.bots.kind import Bot
from stacks.bots.player.component import Player
from stacks.bots.runners.altoclef import AltoClef
from stacks.bots.runners.mindcraft import Mindcraft
from stacks.bots.runners.voyager import Voyager
from stacks.bots.settings import BotSettings
from stacks.context import Context, Notice
from supervisor.spec import Component

if TYPE_CHECKING:
    from stacks.minecraft.stack import MinecraftStack

KINDS: dict[str, type[Bot[Any]]] = {
    "player": Player,
    "voyager": Voyager,
    "altoclef": AltoClef,
    "mindcraft": Mindcraft,
}


class BotStack:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.bots: Mapping[str, Bot[Any]] = {}

    def configure(self, bots: Mapping[str, BotSettings], *, server: "MinecraftStack") -> list[Component]:
        self.bots = {name: self._bot(name, KINDS[settings.kind]) for name, settings in bots.items()}
        return [self.bots[name].configure(settings, server) for name, settings in bots.items()]

    def _bot(self, name: str, kind: type[Bot[Any]]) -> Bot[Any]:
        known = self.bots.get(name)
        return known if isinstance(known, kind) else kind(name, self._context)

    def notices(self) -> list[Notice]:
        return [notice for bot in self.bots.values() for notice in bot.notices()]

    def close(self) -> None:
        """Bots hold nothing but their processes, which the supervisor ends."""
