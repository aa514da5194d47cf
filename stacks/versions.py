"""The order of Minecraft's versions, and how a bot or a relay says which of them it supports."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from supervisor.spec import Preparation

_STAGES = ("experimental", "snapshot", "pre", "rc", None, "combat")
# Both a version's id, such as 26.1-rc-1, and its name in a world, such as 1.19 Deep Dark Experimental Snapshot 1.
_VERSION = re.compile(
    r"(\d+(?:\.\d+)+)"
    r"(?:[-_ ]+(?:deep.dark.)?(experimental|snapshot|pre|rc|combat)(?:.snapshot|-release|.test)?[- ]?(\d*))?"
    r"(?:.unobfuscated)?"
)


def rank(version: str) -> tuple[tuple[int, ...], int, int] | None:
    """A key that sorts older versions first. None for a name that has no order, such as the snapshot 24w14a."""
    found = _VERSION.fullmatch(version.lower().replace("release candidate", "rc"))
    if not found:
        return None
    numbers = (*map(int, found[1].split(".")), 0)[:3]
    return numbers, _STAGES.index(found[2]), int(found[3] or 0)


def identifier(name: str) -> str:
    """The id in the makers' lists for the name that a world gives its version, as 1.21-pre1 for 1.21 Pre-Release 1."""
    name = re.sub(r"(?i)[ _]unobfuscated$", "", name)
    found = re.fullmatch(r"(?i)([\d.]+) (snapshot|pre-release|release candidate) (\d+)", name)
    if not found or found[1] in ("1.14", "1.14.1", "1.14.2"):  # their previews have such names for ids
        return name
    stage = {"s": "snapshot", "p": "pre", "r": "rc"}[found[2][0].lower()]
    return f"{found[1]}-{stage}{'' if name.startswith('1.') else '-'}{found[3]}"


@dataclass(frozen=True)
class GameVersions:
    """The server versions that a program works with: a range with both ends included, or else the list `only`."""

    oldest: str | None = None
    newest: str | None = None
    only: tuple[str, ...] = ()  # oldest first

    def __contains__(self, version: str) -> bool:
        if self.only:
            return version in self.only
        place, oldest, newest = rank(version), rank(self.oldest or ""), rank(self.newest or "")
        # A version that cannot be placed is given the benefit of the doubt.
        return place is None or (oldest or place) <= place <= (newest or place)

    def ends_before(self, version: str) -> bool:
        place, newest = rank(version), rank(self.only[-1] if self.only else self.newest or "")
        return bool(place and newest and newest < place)

    def __str__(self) -> str:
        if 0 < len(self.only) <= 12:
            return ", ".join(self.only)
        if self.only:
            return f"most versions from {self.only[0]} to {self.only[-1]}"
        if self.oldest and self.newest:
            return f"{self.oldest} to {self.newest}"
        return f"{self.oldest} and newer" if self.oldest else f"up to {self.newest}"


# A function is for a program that must be installed before it can be asked. It runs before the server starts.
VersionSupport = GameVersions | Callable[[Preparation], GameVersions]
