"""Read a server's console lines by the table of `log_rules`."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from stacks.minecraft.log_rules import RULES, LineKind, Origin, Rule

_MAX_LINE = 1000
_LINE = re.compile(
    r"(?P<prefix>[> \r]*(?:"
    # [12:00:00] [Server thread/INFO]: , with Forge's [logger] before the colon, or Fabric's (logger) in its place
    r"\[[\w:. -]{8,30}\] \[[^\]]{1,100}/[A-Z]{4,7}\](?:(?: \[[^\]]{1,100}\])?:| \([\w.$ -]{1,100}\))"
    r"|\[\d\d:\d\d:\d\d [A-Z]{4,7}\]:"  # Paper
    r"|(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d \[[A-Z]{4,7}\]"  # before 1.7
    r") )?"
    # Paper names each logger that is not Mojang's. Only in a warning or worse, since `say` puts a player's name there.
    r"(?:(?:(?<=WARN\]: )|(?<=(?:ERROR|FATAL)\]: ))\[(?P<logger>[\w.$-]+)\] )?"
    r"(?P<announced>System chat: )?\s*(?P<message>.*)"
)
# Any other is a plugin's, and a map that cannot draw a chunk does not make the world damaged.
_PAPERS_LOGGER = re.compile(
    r"(?:ca\.spottedleaf|io\.papermc|com\.destroystokyo)\..+|Chunk(?:HolderManager|TaskScheduler|LoadTask)"
    r"|NewChunkHolder|PoiChunk|(?:Moonrise)?RegionFile(?:IO(?:Thread)?|Storage)?"
)
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

_CHUNK = re.compile(r"(?:[\[(]|\bat |^Chunk )(-?\d+), ?(-?\d+)\b")
_SECTOR = re.compile(r"at index: (\d+)")
_REGION = re.compile(r"(?:(?:dimensions/([\w.-]+)/)?([^/\s]+)/(?:region|entities|poi)/)?r\.(-?\d+)\.(-?\d+)\.mca")
_WORLD = re.compile(r"world: '?([^',]+)")
_OLD_FOLDERS = {"DIM-1": "minecraft:the_nether", "DIM1": "minecraft:the_end"}


@dataclass(frozen=True)
class Event:
    kind: LineKind
    player: str = ""
    text: str = ""


@dataclass(frozen=True)
class Damage:
    """A report of damage, with as much of its place as the line gives."""

    text: str
    chunk: tuple[int, int] | None = None
    region: tuple[int, int] | None = None
    dimension: str | None = None  # such as minecraft:the_end, or before 26.1 the name of a world's folder

    @property
    def place(self) -> object:
        return (self.chunk, self.region, self.dimension) if self.region else self.text

    @classmethod
    def of(cls, text: str) -> Self:
        pair, sector, file, world = (pattern.search(text) for pattern in (_CHUNK, _SECTOR, _REGION, _WORLD))
        chunk = (int(pair[1]), int(pair[2])) if pair else None
        region = (chunk[0] >> 5, chunk[1] >> 5) if chunk else None
        dimension = world[1] if world else None
        if file:
            region = int(file[3]), int(file[4])
            dimension = f"{file[1]}:{file[2]}" if file[1] else _OLD_FOLDERS.get(file[2], file[2])
            # Beside a file's name, a chunk may be counted from that region's corner.
            if local := ((int(sector[1]), int(sector[1]) >> 5) if sector else chunk):
                chunk = region[0] * 32 + local[0] % 32, region[1] * 32 + local[1] % 32
        return cls(text[:300], chunk, region, dimension)


@functools.lru_cache(256)  # several readers ask about each line
def match(line: str) -> tuple[Rule, Mapping[str, str]] | None:
    """The first rule that fits, with what its groups found."""
    parts = _LINE.match(_COLOURS.sub("", line[:_MAX_LINE]).rstrip("\r\n"))
    if not parts or parts["message"].startswith("at "):  # most of a troubled log is stack traces
        return None
    origins = {Origin.ANY, Origin.ANNOUNCEMENT, Origin.SERVER}
    if not parts["prefix"] or (parts["logger"] and not _PAPERS_LOGGER.fullmatch(parts["logger"])):
        origins = {Origin.ANY}
    elif parts["announced"]:
        origins = {Origin.ANNOUNCEMENT}
    message = re.sub("§.", "", parts["message"])
    for rule in RULES:
        if rule.origin in origins and (found := rule.pattern.match(message)):
            return rule, found.groupdict("")
    return None


def parse(line: str) -> Event | None:
    rule, names = match(line) or (None, {})
    return Event(rule.kind, names.get("player", ""), names.get("text", "")) if rule and rule.kind else None


def kind_of(line: str) -> LineKind | None:
    event = parse(line)
    return event.kind if event else None
