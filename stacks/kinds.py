"""What bots and relays have in common: each kind is one class, and its stack lists the classes in one table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any, ClassVar, Protocol, TypeVar

from pydantic import BeforeValidator, Field

from stacks.context import Context, Notice, ServerAccess
from stacks.minecraft.folder import ServerFolder
from stacks.options import ComponentSettings
from stacks.versions import VersionSupport


class Server(Protocol):
    """What bots and relays may ask of the server. In `describe` it may be a server that is only planned."""

    @property
    def access(self) -> ServerAccess: ...

    @property
    def folder(self) -> ServerFolder: ...

    def online_mode(self) -> bool: ...

    def version(self) -> str | None: ...

    def players(self) -> list[str]: ...

    def grant_op(self, name: str) -> None: ...

    def revoke_op(self, name: str) -> None: ...


class KindSettings(ComponentSettings):
    """Each kind narrows `kind` to a Literal of its name, with a description for the page and the manual."""

    kind: str


@dataclass(frozen=True)
class Demands:
    """What the server must allow for, so that a bot or relay can run beside it."""

    memory_mb: int
    versions: VersionSupport | None
    obstacle: str | None = None  # why it cannot run with these settings, whatever the server does


class Kind:
    """One named bot or relay. The object lasts through changes of settings while its name and kind stay."""

    settings_model: ClassVar[type[KindSettings]]
    variables: ClassVar[Mapping[str, str]] = {}  # an environment variable -> the key of `settings_model` that it sets
    made_by_variable: ClassVar[bool] = True  # whether <KIND>_AUTOSTART adds one, named after the kind

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.context = context

    def warnings(self) -> list[str]:
        """Shown at the top of the page unless the operator has stopped it."""
        return []

    def notices(self) -> list[Notice]:
        status = self.context.supervisor.statuses().get(self.name)
        return [Notice(self.name, text) for text in self.warnings()] if status and status.wanted else []


KindT = TypeVar("KindT", bound=type[Kind])


def kind_table(*kinds: KindT) -> dict[str, KindT]:
    """The classes by the name of their kind. An entry that names no kind gets the first."""
    return {kind.settings_model.model_fields["kind"].default: kind for kind in kinds}


def entry_type(kinds: Mapping[str, type[Kind]]) -> Any:
    """The type of one entry of a section, which its `kind` chooses."""

    def with_default_kind(entry: object) -> object:
        return {"kind": next(iter(kinds)), **(entry or {})} if isinstance(entry, Mapping | None) else entry

    models = reduce(or_, (kind.settings_model for kind in kinds.values()))
    return Annotated[models, Field(discriminator="kind"), BeforeValidator(with_default_kind)]


def variable_keys(section: str, kinds: Mapping[str, type[Kind]]) -> dict[str, str]:
    """Each variable's key, such as `bots.*player|mindcraft.default_goal` for every bot of those two kinds."""
    keys = {variable: key for kind in kinds.values() for variable, key in kind.variables.items()}
    return {
        variable: f"{section}.*{'|'.join(name for name, kind in kinds.items() if variable in kind.variables)}.{key}"
        for variable, key in keys.items()
    }
