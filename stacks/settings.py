"""The sections of the configuration that describe components."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from common.settings import Section
from stacks.bots.stack import KINDS as BOT_KINDS
from stacks.bots.stack import check_names
from stacks.install.plugins.settings import VARIABLES as PLUGIN_VARIABLES
from stacks.install.plugins.settings import PluginSettings
from stacks.kinds import Kind, entry_type, variable_keys
from stacks.minecraft.settings import VARIABLES as MINECRAFT_VARIABLES
from stacks.minecraft.settings import BackupSettings, MinecraftSettings, Schedules
from stacks.options import RestartSettings
from stacks.phone.settings import PhoneSettings
from stacks.relays.stack import KINDS as RELAY_KINDS
from stacks.services import ServiceSettings

KINDS: Mapping[str, Mapping[str, type[Kind]]] = {"bots": BOT_KINDS, "relays": RELAY_KINDS}
VARIABLES = (
    MINECRAFT_VARIABLES | variable_keys("relays", RELAY_KINDS) | variable_keys("bots", BOT_KINDS) | PLUGIN_VARIABLES
)

if TYPE_CHECKING:
    from stacks.kinds import KindSettings as BotSettings
    from stacks.kinds import KindSettings as RelaySettings
else:
    BotSettings, RelaySettings = entry_type(BOT_KINDS), entry_type(RELAY_KINDS)


class StackSettings(Section):
    minecraft: MinecraftSettings = Field(MinecraftSettings(), description="The server.")
    backups: BackupSettings = Field(BackupSettings(), description="Backups of the server and the bots' memory.")
    schedules: Schedules = Field({}, description="Timed backups, restarts and console commands, by name.")
    plugins: PluginSettings = Field(PluginSettings(), description="Plugins and mods from Modrinth.")
    relays: dict[str, RelaySettings] = Field({}, max_length=50, description="Ways into the server, by name.")
    bots: dict[str, BotSettings] = Field({}, max_length=200, description="Bots, by name.")
    services: dict[str, ServiceSettings] = Field({}, max_length=1000, description="Other programs, by name.")
    phones: dict[str, PhoneSettings] = Field({}, max_length=20, description="Phones that run a model, by name.")
    restart: RestartSettings = Field(RestartSettings(), description="The backoff of every component.")

    @field_validator("bots")
    @classmethod
    def _check_bot_names(cls, bots: dict[str, BotSettings]) -> dict[str, BotSettings]:
        check_names(bots)
        return bots
