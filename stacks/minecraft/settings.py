"""The `minecraft`, `backups` and `schedules` sections."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from common.settings import AS_TYPED, FILE_ONLY, Port, Section
from common.units import DAY
from stacks.minecraft import timing
from stacks.minecraft.flavours import flavour_of
from stacks.minecraft.makers import Sources
from stacks.options import ComponentSettings

DEFAULT_PORT = 25565
VERSION_PATTERN = r"^[0-9A-Za-z][0-9A-Za-z._+ -]{0,39}$"
SCHEDULE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"

VARIABLES = {
    "MINECRAFT_FLAVOUR": "minecraft.flavour",
    "MINECRAFT_VERSION": "minecraft.version",
    "MINECRAFT_EULA": "minecraft.eula",
    "MINECRAFT_SEED": "minecraft.seed",
    "MINECRAFT_PORT": "minecraft.port",
    "BACKUP_DIR": "backups.folder",
    "CHECKPOINT_EVERY": "backups.checkpoint_every",
}


def lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


FlavourName = Annotated[
    Literal["sandbox", "vanilla", "paper", "fabric", "jar", "external"], BeforeValidator(lower_case)
]
ConsoleLine = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=1000)]


class MinecraftSettings(ComponentSettings):
    enabled: bool = Field(True, description="Off leaves the server out, for a panel that holds only brains.")
    flavour: FlavourName = Field("sandbox", description="sandbox, vanilla, paper, fabric, jar or external.")
    version: str | None = Field(
        None,
        pattern=VERSION_PATTERN,
        description="The game version; if unset, a new world gets the newest that its bots and relays support.",
    )
    eula: bool = Field(False, description="You accept https://aka.ms/MinecraftEULA, which Java servers require.")
    seed: str | None = Field(None, max_length=200, description="The seed of a new world.")
    port: Port = Field(DEFAULT_PORT, description="The port that players use: the gate's.")
    online_mode: bool | None = Field(
        None, description="Check players' accounts; if unset, as server.properties has it, and off for bots if new."
    )
    address: str | None = Field(None, max_length=300, description="The host:port of an external server.")
    folder: Path | None = Field(None, description="An existing server folder; if unset, one in the data folder.")
    jar: Path | None = Field(
        None,
        description="The jar flavour's file, from the server folder; server.jar if unset.",
        json_schema_extra=AS_TYPED,
    )
    java: Path | None = Field(None, description="The path of the java program; if unset, one is found or downloaded.")
    java_version: int | None = Field(
        None, ge=8, le=99, description="The Java version to find or download, in place of the one the server names."
    )
    java_arguments: list[Annotated[str, Field(pattern=r"^[^\x00]+$")]] = Field(
        [], max_length=200, description="Further options for Java.", json_schema_extra=FILE_ONLY
    )
    heap_mb: int | None = Field(
        None, ge=16, le=1 << 20, description="Java's heap; if unset, what the bots and the brain leave, up to 8 GB."
    )
    sources: Sources = Field(Sources(), description="Mirrors of the download sites.")

    @field_validator("version")
    @classmethod
    def _latest_is_unset(cls, version: str | None) -> str | None:
        return None if lower_case(version) == "latest" else version

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is not None:
            split_address(address)
        return address

    @model_validator(mode="after")
    def _external_needs_address(self) -> Self:
        if flavour_of(self.flavour).external and self.address is None:
            raise ValueError("the external flavour needs an address, such as `address: play.example.org:25565`")
        return self


def split_address(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.netloc == address and parts.port != 0 and not re.search(r"[\s@]", address):
            return parts.hostname, parts.port or DEFAULT_PORT
    except ValueError:
        pass
    raise ValueError("write the address as host or host:port, with an IPv6 host in brackets")


class BackupSettings(Section):
    folder: Path | str | None = Field(
        None, description="A folder, s3://bucket/path or hf://buckets/owner/name/path; if unset, in the data folder."
    )
    checkpoint_every: float | None = Field(
        None, ge=0, le=DAY, description="Seconds between automatic backups, 60 if unset; 0 is off."
    )
    keep: int = Field(24, ge=1, le=10_000, description="How many backups are kept for each reason to take one.")
    keep_daily: int = Field(7, ge=0, le=3650, description="For how many days the last backup of each is kept too.")
    max_size_gb: float = Field(50, gt=0, le=10_000, description="The most that an import may unpack to.")
    drill_days: float = Field(7, ge=0, le=365, description="Days between drills of the newest backup; 0 is off.")
    at_shutdown: bool = Field(True, description="Try a last backup when the panel stops.")

    @field_validator("folder")
    @classmethod
    def _check_folder(cls, folder: Path | str | None) -> Path | str | None:
        if not isinstance(folder, str) or "://" not in folder:
            return None if folder is None else Path(folder).expanduser().absolute()
        scheme, _, path = folder.strip().rstrip("/").partition("://")
        if not re.fullmatch(r"(s3://[\w.-]+|hf://buckets/[\w.-]+/[\w.-]+)(/.+)?", url := f"{scheme.lower()}://{path}"):
            raise ValueError("write a folder, s3://bucket/path or hf://buckets/owner/name/path, with no key in it")
        return url

    @property
    def checkpoint_seconds(self) -> float:
        """0 if automatic backups are off."""
        return 60 if self.checkpoint_every is None else self.checkpoint_every


class Schedule(Section):
    action: Literal["backup", "restart", "command"] = Field("backup", description="backup, restart or command.")
    every: str | None = Field(None, max_length=40, description="An interval, such as 30m, 6h or 1d.")
    cron: str | None = Field(None, max_length=200, description="Five cron fields; weekday 0 or 7 is Sunday.")
    timezone: str = Field("UTC", max_length=64, description="The time zone of `cron`, such as Europe/Berlin.")
    line: ConsoleLine | None = Field(None, description="The console line that the command action sends.")
    countdown: int = Field(60, ge=0, le=3600, description="Seconds of warning that players get before a restart.")
    enabled: bool = Field(True, description="Off keeps the schedule without running it.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError("give either `every`, such as 6h, or `cron`, such as '0 4 * * *'")
        if (self.action == "command") != (self.line is not None):
            raise ValueError("`action: command` and `line` go together")
        if self.every is not None:
            timing.interval_seconds(self.every)
        if self.cron is not None:
            timing.cron_trigger(self.cron, self.timezone)
        return self


Schedules = Annotated[dict[Annotated[str, Field(pattern=SCHEDULE_NAME)], Schedule], Field(max_length=100)]
DEFAULT_SCHEDULES = {"backup": {"action": "backup", "every": "1h"}}
