"""Who is asking, and what each role may do."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from common.errors import Refused

_F = TypeVar("_F", bound=Callable[..., object])


class Role(IntEnum):
    """Each role may do all that the roles before it may."""

    VISITOR = 0
    VIEWER = 1  # reads status, logs, probes, events, history and metrics
    OPERATOR = 2  # starts, stops, uses the console, directs bots, takes backups
    OWNER = 3  # settings, keys, accounts, files, restoring, deleting and installing

    def __str__(self) -> str:
        return self.name.lower()


class NotAllowed(Refused):
    status = 403


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    def require(self, role: Role) -> None:
        if self.role < role:
            who = "the owner" if role is Role.OWNER else f"{role}s and the owner"
            raise NotAllowed(f"This is for {who}, and {self.name} has the role {self.role}.")


ADMIN = Caller("admin", Role.OWNER)
VIEWER_KEY = Caller("viewer-key", Role.VIEWER)
VISITOR = Caller("anonymous", Role.VISITOR)


def open_to(role: Role) -> Callable[[_F], _F]:
    """Marks a route or a Gradio handler with the least role that may call it. One with no mark is the owner's."""

    def mark(function: _F) -> _F:
        vars(function)["role"] = role
        return function

    return mark


def role_for(function: object) -> Role:
    return getattr(function, "role", Role.OWNER)
