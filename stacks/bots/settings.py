"""The `bots` section of the configuration."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from common.errors import Invalid
from stacks.bots.kind import GAME_NAME, game_name
from stacks.bots.stack import KINDS
from stacks.kinds import KindSettings, entry_type, variable_keys

if TYPE_CHECKING:
    BotSettings = KindSettings
else:
    BotSettings = entry_type(KINDS)

VARIABLES = variable_keys("bots", KINDS)


def game_names(bots: Mapping[str, BotSettings]) -> list[str]:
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
