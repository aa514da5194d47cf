"""The worlds in which a bot that asks first may play: those that the panel made, and those that the owner allowed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from common.files import load_json, save_json
from stacks.context import Context
from stacks.kinds import Server
from stacks.minecraft import world
from stacks.minecraft.flavours import flavour_of

FORMAT = 1


class Consent:
    """For the world that the server has now. It is kept in the bot's memory, and so in each backup of that world."""

    def __init__(self, context: Context, server: Server, memory: Path) -> None:
        self._file = memory / "worlds.json"
        self._allowed = load_json(self._file, FORMAT).get("seeds", {})
        access = server.access
        if flavour_of(access.flavour).external:
            self._world, self._seed, is_ours = f"{access.host}:{access.port}", None, False
        else:
            self._world, self._seed = world.identify(server.folder.world), _seed_of(server.folder.world)
            made_here = (context.workdir(access.component) / "made" / self._world).exists()
            played_before_it_asked = not self._file.exists() and (memory / "progress.json").exists()
            is_ours = made_here or played_before_it_asked
        if is_ours and self._world not in self._allowed:
            self.give()

    @property
    def is_given(self) -> bool:
        """A world that was copied over another keeps that one's id, but has a seed of its own."""
        seeds = {self._allowed.get(self._world), self._seed} - {None}
        return self._world in self._allowed and len(seeds) <= 1

    def give(self) -> None:
        allowed = self._allowed | {self._world: self._seed}
        save_json(self._file, FORMAT, {"seeds": allowed})
        self._allowed = allowed


def _seed_of(folder: Path) -> int | None:
    level: Mapping[str, Any] = world.level_of(folder)
    seed = level.get("WorldGenSettings", {}).get("seed", level.get("RandomSeed"))
    return None if seed is None else int(seed)
