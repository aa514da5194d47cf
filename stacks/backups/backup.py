"""A backup, whatever holds it: what it says about itself, and how it is read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, Protocol

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from stacks.minecraft.settings import VERSION_PATTERN
from stacks.minecraft.world import WORLD_ID_PATTERN
from storage.errors import BackupError, Damaged
from storage.lineage import UNSTAMPED, Health, Stamp
from storage.packs import Hole

MAX_SPARED = 50
_CLOCK_SLIP = timedelta(days=2)

Reason = Literal["plain", "automatic", "scheduled", "shutdown", "restored", "manual", "safety", "upgrade", "import"]


class UnknownBackup(BackupError):
    status = 404


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    world_id: str = Field(pattern=WORLD_ID_PATTERN)
    flavour: str = Field(pattern=r"^[a-z]{1,20}$")
    version: str | None = Field(pattern=VERSION_PATTERN)
    created: AwareDatetime
    reason: Reason
    files: int = 0  # how many it holds
    stamp: Stamp | None = None  # its place in the lineage; the first release wrote none
    health: Health = "good"
    label: str | None = Field(None, max_length=300)  # the name of an imported file, or why it was taken
    left_out: list[str] = Field([], max_length=20)  # files of which no whole copy could be made
    folder: str = Field("world", pattern=r"^[^./\x00][^/\x00]*$")  # the main world's, in the server's folder
    ticks: int = 0  # for how long the world had run
    # These outlive a wipe by passing from each backup to the next.
    damage: str | None = Field(None, max_length=1000)  # what the server had reported
    loss: str | None = Field(None, max_length=4000)  # what could not be brought back from the store
    spared: list[str] = Field([], max_length=MAX_SPARED)  # backups that were passed over, and are never pruned
    # Of an import
    world_name: str | None = Field(None, max_length=300)
    online_mode: bool | None = None


class File(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def executable(self) -> bool: ...

    @property
    def content(self) -> object:
        """Equal for two files that have the same bytes."""


class Backup(ABC):
    """Whatever reads it raises Damaged or StoreError. A part that is lost is read as a Hole."""

    def __init__(self, backup_id: str, manifest: Manifest, size: int, added: int, objects: Mapping[str, int]) -> None:
        self.id, self.manifest, self.objects = backup_id, manifest, objects
        self.size, self.added = size, added  # the latter is what it added to the store
        self.has_plugins = False  # whether it holds the server's folder beyond its worlds
        self.reason, self.created, self.health = manifest.reason, manifest.created, manifest.health

    @abstractmethod
    def files(self, under: str = "") -> Mapping[str, File]:
        """Those whose names begin with `under`. The name of an empty folder ends with a slash."""

    @abstractmethod
    def read(self, files: Mapping[str, File]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each with its content, which must be used up before the next."""

    @abstractmethod
    def spans(self, name: str, file: File, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """Parts of one file, each by its start and end."""

    @abstractmethod
    def read_back(self) -> Iterator[int]:
        """Reads all of it, and yields the bytes of each step. Raises Damaged unless it is whole."""

    @abstractmethod
    def download(self) -> Iterable[bytes]:
        """As a zip file without credentials."""

    def contents(self, files: Mapping[str, File]) -> dict[str, bytes]:
        """Of small files."""
        return {name: b"".join(whole(name, parts)) for name, parts in self.read(files)}

    @cached_property
    def stamp(self) -> Stamp:
        """One with none is ordered by its time. If that lies in the future it is wrong, and counts as oldest."""
        believable = self.created - datetime.now(UTC) < _CLOCK_SLIP
        by_time = Stamp.from_time(self.created.timestamp()) if believable else Stamp(writer=UNSTAMPED)
        return self.manifest.stamp or by_time

    @property
    def title(self) -> str:
        return f"the backup of {self.created.astimezone(UTC):%-d %b %H:%M:%S} UTC"

    def as_json(self) -> dict[str, Any]:
        shown = self.manifest.model_dump(mode="json", exclude={"stamp", "ticks", "spared"})
        return {"id": self.id, "size": self.size, "added": self.added, **shown}


def whole(name: str, parts: Iterable[bytes]) -> Iterator[bytes]:
    for part in parts:
        if isinstance(part, Hole):
            raise Damaged(f"Its copy of {name[:200]} is damaged.")
        yield part
