"""The settings that every component has, and the building blocks of each stack's own settings."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from common.settings import FILE_ONLY, Seconds, Section
from common.units import DAY

GoalText = Annotated[str, Field(max_length=500, pattern=r"^[^\x00-\x1f]*$")]


def _refuse_shell_string(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("write the command as a list of words, such as [python3, map.py]; no shell reads it")
    return value


def _absolute(folder: Path) -> Path:
    if not folder.expanduser().is_absolute():
        raise ValueError("write the folder's whole path, such as /var/www/map")
    return folder.expanduser()


Command = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00]*$")]],
    BeforeValidator(_refuse_shell_string),
    Field(min_length=1, max_length=1000),
]


class RestartSettings(Section):
    initial: Seconds = Field(0.5, description="Seconds before the first retry of a crash loop.")
    factor: float = Field(2, ge=1, le=10, description="What each further crash multiplies the wait by.")
    maximum: Seconds = Field(120, description="The longest wait, in seconds.")
    jitter: float = Field(0.1, ge=0, le=1, description="The largest share by which chance shortens a wait.")
    steady: float = Field(10, ge=0, le=DAY, description="Seconds of readiness after which crashes are forgotten.")


class StopSettings(Section):
    command: str | None = Field(
        None,
        pattern=r"^[^\x00-\x1f]+$",
        description="A console line that asks it to stop.",
        json_schema_extra=FILE_ONLY,
    )
    timeout: Seconds | None = Field(None, description="Seconds it gets to stop: 60 for a server, else 10.")


class ComponentSettings(Section):
    """`stacks.assembly` applies these to each component, so a stack need not."""

    autostart: bool = Field(True, description="Start it with the panel.")
    needs: list[str] = Field([], max_length=200, description="Components that must be ready first.")
    setup: Command | None = Field(
        None, description="A command that runs once, before the first start.", json_schema_extra=FILE_ONLY
    )
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Annotated[str, Field(pattern=r"^[^\x00]*$")]] = Field(
        {}, description="Further environment variables.", json_schema_extra=FILE_ONLY
    )
    folders: list[Annotated[Path, AfterValidator(_absolute)]] = Field(
        [], max_length=50, description="Further folders that it may read and write.", json_schema_extra=FILE_ONLY
    )
    start_timeout: Seconds | None = Field(None, description="Seconds it gets to become ready.")
    memory_limit_mb: float | None = Field(None, gt=0, description="Restart it when its processes use more.")
    restart: RestartSettings = Field(RestartSettings(), description="Overrides of the top-level `restart`.")
    stop: StopSettings = StopSettings()
