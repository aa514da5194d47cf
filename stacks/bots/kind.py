"""What a kind of bot gives the stack."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic, TypeVar

from stacks.bots.settings import game_name
from stacks.context import Context, Notice
from stacks.options import ComponentSettings
from supervisor.spec import Component

if TYPE_CHECKING:
    from stacks.minecraft.stack import MinecraftStack

STACK = "bots"

SettingsT = TypeVar("SettingsT", bound=ComponentSettings)


class Bot(ABC, Generic[SettingsT]):
    """One named bot. It lasts through changes of configuration for as long as its name and kind stay."""

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.game_name = game_name(name)
        self.context = context

    @abstractmethod
    def configure(self, settings: SettingsT, server: "MinecraftStack") -> Component:
        """Describe the bot. Runs at each change of configuration, so it must be quick."""

    def notices(self) -> list[Notice]:
        return []
