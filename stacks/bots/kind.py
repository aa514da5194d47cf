"""What a kind of bot gives the stack. docs/architecture.md has a worked example."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Annotated, ClassVar, Generic, TypeVar

from pydantic import Field

from stacks.context import Context
from stacks.kinds import Kind, KindSettings, Server
from stacks.versions import VersionSupport
from supervisor.spec import Component, Confinement, Launch, Preparation

STACK = "bots"
# In a bot's memory, so that it is backed up and restored together with the server's list of operators.
OPERATOR_MARK = "is-operator"
GAME_NAME = r"^[A-Za-z0-9_]{1,16}$"

Model = Annotated[str, Field(min_length=1, max_length=200)]
PlayerName = Annotated[str, Field(pattern=GAME_NAME)]
SettingsT = TypeVar("SettingsT", bound=KindSettings)


def game_name(name: str) -> str:
    """A bot's name in the game."""
    return name.replace("-", "_")


class Bot(Kind, ABC, Generic[SettingsT]):
    is_operator: ClassVar[bool] = False  # whether it calls `become_operator`

    # What is in force, for use when the bot is launched. `describe` has only its arguments.
    settings: SettingsT
    server: Server

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.game_name = game_name(name)
        self.memory = context.bot_memory.absolute() / name

    def describe(self, settings: SettingsT, server: Server) -> Component:
        """A kind adds its checks. It runs for every plan, so it must be quick and change nothing."""
        access = server.access
        component = Component(self.name, STACK, self.launch, (access.component,), fingerprint=(settings, access))
        return replace(component, confinement=self.confinement(settings))

    def confinement(self, settings: SettingsT) -> Confinement:
        """It writes its memory and its work folder, and reads the bots' memory with its schematics."""
        own = self.context.confinement(self.name, self.memory, self.context.workdir(self.name))
        return replace(own, reads=(self.context.bot_memory,))

    @abstractmethod
    def launch(self, preparation: Preparation) -> Launch:
        """Install and configure it, on a thread of its own."""

    def configure(self, settings: SettingsT, server: Server) -> Component:
        """Put the settings in force. A kind extends this to pass a change to its running process."""
        self.settings, self.server = settings, server
        return self.describe(settings, server)

    def become_operator(self) -> None:
        """The stack takes the rights away again once the bot is removed."""
        self.memory.mkdir(parents=True, exist_ok=True)
        (self.memory / OPERATOR_MARK).touch()
        self.server.grant_op(self.game_name)

    def versions(self, settings: SettingsT) -> VersionSupport | None:
        """The game versions that it can play, which the server chooses its own from. None means any."""
        return None

    @staticmethod
    def memory_mb(settings: SettingsT) -> int:
        """What it typically uses, which the server's heap leaves free."""
        return 400

    @staticmethod
    def accounts(settings: SettingsT) -> list[str]:
        """Names, other than `game_name`, under which it may play."""
        return []
