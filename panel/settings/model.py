"""The whole configuration as one validated object."""

import re
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from brain.settings import VARIABLES as BRAIN_VARIABLES
from brain.settings import BrainSettings
from common.errors import Invalid
from common.settings import FILE_ONLY, Port, Section
from common.units import DAY
from stacks.minecraft.settings import DEFAULT_SCHEDULES
from stacks.options import ComponentSettings
from stacks.settings import KINDS, StackSettings
from stacks.settings import VARIABLES as STACK_VARIABLES

Document = dict[str, Any]  # the configuration as written: mappings, lists and text
KeyPath = tuple[str, ...]
OVERLAY = "changed in the panel"  # the origin of such a value

VARIABLES = {
    "PORT": "panel.port",
    "CRAFTDECK_HOST": "panel.host",
    "CRAFTDECK_DATA": "panel.data",
    "CRAFTDECK_CACHE": "panel.cache",
    "CRAFTDECK_ALLOWED_HOSTS": "panel.allowed_hosts",
    "PANEL_PASSWORD": "panel.password",
    "PANEL_OPEN": "panel.open",
    "PANEL_INSTALLS": "panel.installs",
    "PANEL_WATCH": "panel.watch",
    "PANEL_WATCH_CHAT": "panel.watch_chat",
    "API_KEY": "panel.api_key",
    "VIEWER_KEY": "panel.viewer_key",
    "CRAFTDECK_SECRET": "panel.secret",
    "ALERT_URLS": "alerts.urls",
    "ALERT_REPORT_AT": "alerts.report_at",
    "ALERT_TIMEZONE": "alerts.timezone",
    "MINECRAFT_HEAP_MB": "minecraft.heap_mb",
    **STACK_VARIABLES,
    **BRAIN_VARIABLES,
}

GAME_DEFAULTS: Document = {
    "relays": {"relay": {"kind": "gate"}},
    "bots": {"scout": {"kind": "player", "asks_first": True}},
    "schedules": DEFAULT_SCHEDULES,
}

# What <NAME>_AUTOSTART creates: name -> (section, entry).
OPTIONAL_COMPONENTS: dict[str, tuple[str, Document]] = {
    "gemini-bot": ("bots", {"kind": "player", "model": "gemini"}),
    **{
        name: (section, {"kind": name})
        for section, kinds in KINDS.items()
        for name, kind in kinds.items()
        if kind.made_by_variable
    },
}

NAMED_SECTIONS = ("relays", "bots", "services", "phones")
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
# The first words of our other routes and of Gradio's, which /<name>/status would hide.
ROUTE_NAMES = (
    *("v1", "health", "status", "events", "metrics", "stacks", "backups", "routes", "models"),
    *("gradio_api", "assets", "static", "svelte", "config", "login", "logout", "monitoring", "pwa_icon"),
)


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _addresses(value: object) -> object:
    # An address may itself hold commas.
    return [word.rstrip(",") for word in value.split()] if isinstance(value, str) else value


class PanelSettings(Section):
    host: str = Field("127.0.0.1", max_length=255, description="Where the panel listens; 0.0.0.0 in a Space.")
    port: Port = Field(7860, description="The port of the page and of every route.")
    data: Path = Field(Path("data"), description="The folder of worlds, bot memory, logs and state.")
    cache: Path | None = Field(None, description="What can be downloaded again; if unset, in the user's cache folder.")
    password: SecretStr | None = Field(None, description="The login of `admin`, and the owner's bearer token.")
    open: bool = Field(False, description="Full control with no password on any address. A public Space refuses it.")
    api_key: SecretStr | None = Field(None, description="A bearer token for /v1 alone.")
    viewer_key: SecretStr | None = Field(None, description="A bearer token that reads status, logs and metrics.")
    installs: bool = Field(False, description="The owner may install plugins, mods and programs from the page.")
    watch: bool = Field(False, description="Anyone may open the watch page.")
    watch_chat: bool = Field(False, description="The watch page shows the players' chat.")
    secret: SecretStr | None = Field(None, description="A further secret that opens the keys typed into the page.")
    allowed_hosts: Annotated[list[str], BeforeValidator(_words)] = Field(
        [], max_length=100, description="Host names that count as the panel's own, as a proxy's with `open`."
    )


class AlertSettings(Section):
    urls: Annotated[list[SecretStr], BeforeValidator(_addresses)] = Field(
        [], max_length=20, description="Apprise addresses, separated by spaces, that are told of trouble."
    )
    repeat_after: float = Field(300, ge=0, le=DAY, description="Seconds before the same problem is sent again.")
    report_at: str = Field("", description="When the daily report is sent, such as 08:00. Empty for never.")
    timezone: str = Field("UTC", description="The time zone of the daily report, such as Europe/Berlin.")

    @field_validator("report_at")
    @classmethod
    def _time_of_day(cls, text: str) -> str:
        if text and not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
            raise ValueError("write a time of day, such as 08:00 or 21:30")
        return text and text.zfill(5)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError("write a time zone, such as Europe/Berlin")
        return name

    @field_validator("urls")
    @classmethod
    def _known_to_apprise(cls, urls: list[SecretStr]) -> list[SecretStr]:
        for number, url in enumerate(urls, 1):
            import apprise  # slow to import, and most panels never alert

            if not apprise.Apprise().add(url.get_secret_value()):
                raise ValueError(f"address {number} is not one that apprise knows; write one like ntfys://my-topic")
        return urls


class BrainSection(BrainSettings, ComponentSettings):
    """The brain's own keys, and those of the local worker as a component."""


class Settings(StackSettings):
    panel: PanelSettings = Field(PanelSettings(), description="The panel itself.", json_schema_extra=FILE_ONLY)
    alerts: AlertSettings = Field(AlertSettings(), description="Messages about crashes and recoveries.")
    brain: BrainSection = Field(BrainSection(), description="Models and routes.")

    @model_validator(mode="after")
    def _check_phones(self) -> Self:
        for name in self.phones:
            if self.brain.is_reserved(name) or name in self.brain.routes:
                raise ValueError(f"the phone {name} would be a route, and the brain has one of that name; rename it")
        for key in ("port", "serial") if len(self.phones) > 1 else ():
            if len({getattr(phone, key) for phone in self.phones.values()} - {None}) < len(self.phones):
                raise ValueError(f"each of several phones needs a {key} of its own")
        return self

    @model_validator(mode="after")
    def _check_ports(self) -> Self:
        listeners = {name: entry for name, entry in (self.relays | self.phones).items() if hasattr(entry, "port")}
        for name, entry in listeners.items():
            if (entry.port or self.minecraft.port) == self.panel.port:
                raise ValueError(f"the port {self.panel.port} of {name} is Craftdeck's own; choose another")
        return self

    @property
    def mode(self) -> str:
        return "server-only" if self.brain.server_only else "local-brain"

    @property
    def needs_llama_cpp(self) -> bool:
        return not self.brain.server_only and self.brain.engine != "llama-server"


class SettingsError(Invalid):
    """Each line names a problem, where it is, and the fix."""
