"""The `plugins` section, and the spelling of MODRINTH_PROJECTS, which is that of itzg's image."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from common.errors import Invalid
from common.settings import FILE_ONLY, Section
from stacks.install.releases import Url
from stacks.minecraft.settings import lower_case

VARIABLES = {
    "MODRINTH_PROJECTS": "plugins.projects",
    "MODRINTH_DOWNLOAD_DEPENDENCIES": "plugins.dependencies",
    "MODRINTH_BASE_URL": "plugins.modrinth_api",
}
MAX_PLUGINS = 500
DATA_PACK = "datapack"

_LOADERS = "datapack|fabric|quilt|forge|neoforge|paper|spigot|bukkit|purpur|folia"
_ENTRY = re.compile(
    rf"(?:(?P<loader>{_LOADERS})\s*:\s*)?(?P<project>\w[\w.+'()!-]{{0,63}})\??"
    r"(?:\s*:\s*(?P<version>[^\s:?]{1,64}))?\??",
    re.IGNORECASE,
)
PAGE = re.compile(r"(?:https?://)?(?:www\.)?modrinth\.com/(\w+)/([^/?#]+)(?:/version/([^/?#]+))?.*")


@dataclass(frozen=True)
class Request:
    project: str  # a slug or an id
    version: str | None = None  # an id, a number, or release, beta or alpha. None is the most stable that there is
    loader: str | None = None
    optional: bool = False

    @classmethod
    def parse(cls, text: str) -> "Request":
        """Also takes the address of a project's page. Raises Invalid."""
        if page := PAGE.fullmatch(text.strip()):
            return cls(page[2], page[3], DATA_PACK if page[1] == DATA_PACK else None)
        if not (found := _ENTRY.fullmatch(text.strip())):
            raise Invalid(
                f"{text[:80]!r} names no Modrinth project; write its name as in its address, such as luckperms, "
                "luckperms:beta or datapack:terralith, with commas between projects."
            )
        return cls(found["project"], found["version"], found["loader"] and found["loader"].lower(), "?" in text)


def _entries(text: str) -> list[str]:
    lines = (line.partition("#")[0] for line in text.splitlines())
    return [entry.strip() for line in lines for entry in line.split(",") if entry.strip()]


def _split(value: object) -> object:
    return _entries(value) if isinstance(value, str) else value


def _checked(entry: str) -> str:
    if not entry.startswith("@"):
        Request.parse(entry)
    return entry


class PluginSettings(Section):
    projects: Annotated[list[Annotated[str, AfterValidator(_checked)]], BeforeValidator(_split)] = Field(
        [], max_length=MAX_PLUGINS, description="Modrinth projects to install.", json_schema_extra=FILE_ONLY
    )
    dependencies: Annotated[Literal["required", "optional", "none"], BeforeValidator(lower_case)] = Field(
        "required", description="Which of their dependencies are installed too.", json_schema_extra=FILE_ONLY
    )
    modrinth_api: Url = Field("https://api.modrinth.com", description="Where projects are looked up.")


def expand(projects: Iterable[str], home: Path) -> Iterator[str]:
    """The entries, with each `@file` replaced by those in that file. Raises Invalid."""
    for entry in projects:
        if not entry.startswith("@"):
            yield entry
            continue
        try:
            text = (home / entry[1:]).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise Invalid(f"Cannot read {entry[1:]}, which MODRINTH_PROJECTS names: {why}.") from None
        yield from _entries(text)
