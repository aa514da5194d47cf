"""An entry of the section `phones`."""

from pathlib import Path

from pydantic import Field

from common.settings import FILE_ONLY, Port
from stacks.options import Command, ComponentSettings


class PhoneSettings(ComponentSettings):
    program: Path = Field(description="A llama-server that was built for Android, with its libraries nearby.")
    model: Path = Field(description="The GGUF file that it serves.")
    serial: str | None = Field(
        None, pattern=r"^[!-~]{1,200}$", description="Its serial in `adb devices`; needed if several are connected."
    )
    adb: Command = Field(["adb"], description="The adb command, as a list of words.", json_schema_extra=FILE_ONLY)
    port: Port = Field(8089, description="The loopback port of this machine that leads to it.")
    device_port: Port = Field(8089, description="The loopback port that llama-server takes on the phone.")
    context: int = Field(4096, ge=64, le=1 << 20, description="Tokens that a request may hold.")
    threads: int = Field(4, ge=1, le=64, description="Threads; the number of its fast cores suits best.")
    rank: int = Field(10, ge=0, le=1000, description="Its rank among the brain's routes.")
    arguments: Command | None = Field(
        None, description="Further arguments for llama-server.", json_schema_extra=FILE_ONLY
    )
