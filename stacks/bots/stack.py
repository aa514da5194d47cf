"""Turns the `bots` section into components."""

import re
from collections.abc import Mapping
from typing import Any

from common.errors import Invalid
from stacks.bots.kind import GAME_NAME, OPERATOR_MARK, Bot, game_name
from stacks.bots.player.component import Player
from stacks.bots.runners.altoclef import AltoClef
from stacks.bots.runners.mindcraft import Mindcraft
from stacks.bots.runners.voyager import Voyager
from stacks.context import Context, Notice
from stacks.kinds import Demands, KindSettings, Server, kind_table
from supervisor.spec import Component

KINDS: dict[str, type[Bot[Any]]] = kind_table(Player, Voyager, AltoClef, Mindcraft)


class BotStack:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.bots: Mapping[str, Bot[Any]] = {}

    def plan(self, bots: Mapping[str, KindSettings], *, server: Server) -> list[Component]:
        """The components that `configure` would give. They are for comparing, since no running bot made them."""
        return [KINDS[entry.kind](name, self._context).describe(entry, server) for name, entry in bots.items()]

    def demands(self, bots: Mapping[str, KindSettings]) -> dict[str, Demands]:
        drafts = ((KINDS[entry.kind](name, self._context), entry) for name, entry in bots.items())
        return {bot.name: Demands(bot.memory_mb(entry), bot.versions(entry)) for bot, entry in drafts}

    def configure(self, bots: Mapping[str, KindSettings], *, server: Server) -> list[Component]:
        self.bots = {name: self._bot(name, KINDS[settings.kind]) for name, settings in bots.items()}
        self._revoke_operators(server)
        return [self.bots[name].configure(settings, server) for name, settings in bots.items()]

    def _revoke_operators(self, server: Server) -> None:
        """Whoever joins an offline server under a removed bot's name would otherwise have its rights."""
        for mark in self._context.bot_memory.glob(f"*/{OPERATOR_MARK}"):
            name = mark.parent.name
            if name in self.bots and self.bots[name].is_operator:
                continue
            try:
                server.revoke_op(game_name(name))
                mark.unlink()
            except (OSError, ValueError) as error:  # the next change of settings or start of the panel tries again
                self._context.supervisor.record(name, f"Cannot take away its operator rights: {error}", alert=True)

    def _bot(self, name: str, kind: type[Bot[Any]]) -> Bot[Any]:
        known = self.bots.get(name)
        return known if isinstance(known, kind) else kind(name, self._context)

    def notices(self) -> list[Notice]:
        return [notice for bot in self.bots.values() for notice in bot.notices()]


def game_names(bots: Mapping[str, KindSettings]) -> list[str]:
    """Every name under which these bots may play."""
    return [*map(game_name, bots), *(name for bot in bots.values() for name in KINDS[bot.kind].accounts(bot))]


def check_names(bots: Mapping[str, object]) -> None:
    """Raises Invalid for a name that the game refuses, or that two bots would share there."""
    taken: dict[str, str] = {}
    for name in bots:
        if not re.fullmatch(GAME_NAME, game_name(name)):
            raise Invalid(f"Minecraft refuses the bot name {name!r}. Use up to 16 letters, digits, - or _.")
        other = taken.setdefault(game_name(name).lower(), name)
        if other != name:
            raise Invalid(f"The bots {other!r} and {name!r} would have one name in the game. Rename one.")
