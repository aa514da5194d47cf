"""Choose a game version that the server, the bots and the relays all support, and refuse one that they cannot share."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from common.errors import InstallFailed
from stacks.minecraft import releases
from stacks.minecraft.settings import MinecraftSettings
from stacks.versions import GameVersions, VersionSupport, identifier
from supervisor.spec import Blocked, Preparation

Supported = Mapping[str, GameVersions]  # by the name of a bot or relay


class Unsupported(Blocked):
    def __init__(self, text: str, version: str) -> None:
        super().__init__(text)
        self.version = version


@dataclass(frozen=True)
class Compatibility:
    support: Mapping[str, VersionSupport] = field(default_factory=dict)
    forced: Callable[[], str | None] = lambda: None  # a version that the operator wants whoever it shuts out

    def ask(self, preparation: Preparation) -> Supported:
        """Installs what must be installed to be asked."""
        return {name: each(preparation) if callable(each) else each for name, each in self.support.items()}

    def known(self) -> Supported:
        """What can be told at once. A program that is not installed yet is left out."""
        supported = {}
        for name, each in self.support.items():
            with contextlib.suppress(InstallFailed, Blocked):
                supported[name] = each(_NoInstalling()) if callable(each) else each
        return supported

    def choose(self, settings: MinecraftSettings, pinned: str | None, preparation: Preparation) -> tuple[str, str]:
        """The version for a new world, and why it is not the very newest, if it is not."""
        supported = self.ask(preparation)
        if pinned and not objections(pinned, supported):
            return pinned, ""
        preparation.progress(f"Looking up the versions of {settings.flavour}")
        offered = releases.offered(settings.flavour, settings.sources)
        shared = [version for version in offered if not objections(version, supported)]
        if not shared:
            raise Blocked(
                f"No version of {settings.flavour} suits every bot and relay: {_list(supported)}. Remove one of them."
            )
        chosen = releases.first_stable(settings.flavour, shared, settings.sources)
        if chosen == offered[0]:
            return chosen, ""
        why = objections(offered[0], supported) or f"{offered[0]} has no stable build yet"
        return chosen, f"Version {chosen} was chosen, and not the newest, {offered[0]}, since {why}."

    def successor(self, saved: str, settings: MinecraftSettings, preparation: Preparation) -> tuple[str, str]:
        """The release for a world of a version that this flavour lacks, such as a snapshot or a test build, and why."""
        flavour, sources, supported = settings.flavour, settings.sources, self.ask(preparation)
        offered = releases.offered(flavour, sources)
        newer = releases.newer_than(saved, offered, sources)
        if newer == []:
            raise Blocked(
                f"The world was saved by {saved}, and {flavour} has no release that new. "
                "Choose the vanilla flavour and import the world there, or wait for the release."
            )
        # The nearest changes the world least. If the version cannot be placed, only the newest is safe.
        candidates = newer[::-1] if newer else offered
        shared = [version for version in candidates if not objections(version, supported)]
        chosen = releases.first_stable(flavour, shared or candidates, sources)
        return chosen, f"Version {chosen} was chosen, since there is no {flavour} server for the world's {saved}."

    def require(self, version: str, saved: str | None, preparation: Preparation) -> None:
        """Refuse to make a world in `version`, or move one there from `saved`, if that shuts a bot or relay out."""
        if version in (saved and identifier(saved), self.forced()):
            return
        present = {name: each for name, each in self.ask(preparation).items() if not saved or saved in each}
        if why := objections(version, present):
            step = f"The world stays at {saved}" if saved else "No world has been made"
            raise Unsupported(
                f"Minecraft {version} would shut out a bot or relay: {why}. {step}, since a world cannot go back to "
                "an older version. Choose a version that they support, or remove them.",
                version,
            )


def objections(version: str, supported: Supported) -> str:
    """Who cannot work with a version, in words. Empty if all can."""
    return _list({name: each for name, each in supported.items() if version not in each})


def _list(supported: Supported) -> str:
    names: dict[GameVersions, list[str]] = {}
    for name, each in supported.items():
        names.setdefault(each, []).append(name)
    return "; ".join(f"{', '.join(who)} support{'s' * (len(who) == 1)} {each}" for each, who in names.items())


class _NoInstalling:
    """A Preparation that gives up at the first step that would take time."""

    def _give_up(self, *_: object, **__: object) -> NoReturn:
        raise InstallFailed("It is not installed yet.")

    progress = wait = run = read = _give_up

    def log(self, text: str) -> None:
        pass
