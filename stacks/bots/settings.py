"""The `bots` section of the configuration."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from common.settings import Seconds
from stacks.bots.runners import settings as runners
from stacks.options import ComponentSettings, GoalText

_GAME_NAME = r"^[A-Za-z0-9_]{1,16}$"


class PlayerSettings(ComponentSettings):
    kind: Literal["player"] = Field("player", description="The built-in player.")
    goal: GoalText | None = Field(
        None, description="An item's name with an optional count, such as `8 torch`, or free text for the brain."
    )
    default_goal: GoalText | None = Field(None, description="The goal to use when `goal` is not set.")
    model: str = Field("main", min_length=1, max_length=200, description="The model that chooses its aims.")
    embedding_model: str = Field(
        "text-embedding-ada-002", min_length=1, max_length=200, description="The model that recalls past outcomes."
    )
    think_every: Seconds = Field(20, description="The fewest seconds between two requests for an aim.")
    obeys: list[Annotated[str, Field(pattern=_GAME_NAME)]] = Field(
        [], max_length=200, description="The players whose orders it takes in chat."
    )


def _default_kind(value: object) -> object:
    if value is None:
        return {"kind": "player"}
    return {"kind": "player", **value} if isinstance(value, Mapping) else value


BotSettings = Annotated[
    PlayerSettings | runners.VoyagerSettings | runners.AltoClefSettings | runners.MindcraftSettings,
    Field(discriminator="kind"),
    BeforeValidator(_default_kind),
]

VARIABLES: dict[str, str] = {"MINECRAFT_GAME_GOAL": "bots.*player|mindcraft.default_goal", **runners.VARIABLES}


def game_name(name: str) -> str:
    """A bot's name in the game."""
    return name.replace("-", "_")


def game_names(bots: Mapping[str, object]) -> list[str]:
    """AltoClef plays under the name of its Microsoft account."""
    accounts = [bot.account for bot in bots.values() if isinstance(bot, runners.AltoClefSettings) and bot.account]
    return [*map(game_name, bots), *accounts]


def check_names(bots: Mapping[str, object]) -> None:
    """Raises ValueError for a name that the game refuses, or that two bots would share there."""
    taken: dict[str, str] = {}
    for name in bots:
        if not re.fullmatch(_GAME_NAME, game_name(name)):
            raise ValueError(f"Minecraft refuses the bot name {name!r}. Use up to 16 letters, digits, - or _.")
        other = taken.setdefault(game_name(name).lower(), name)
        if other != name:
            raise ValueError(f"The bots {other!r} and {name!r} would have one name in the game. Rename one.")
