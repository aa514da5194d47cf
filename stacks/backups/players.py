"""One player, as a part that is restored alone: inventory, ender chest, position, advancements and statistics."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from common.errors import Invalid
from common.units import MB
from stacks.backups import swap
from stacks.backups.backup import Backup
from stacks.backups.parts import Look
from stacks.backups.vault import Vault
from stacks.minecraft import players, world
from storage.errors import BackupError, Damaged

# Each file by its place before 26.1, and since.
_FILES = (
    ("playerdata/{}.dat", "players/data/{}.dat"),
    ("playerdata/{}.dat_old", "players/data/{}.dat_old"),
    ("advancements/{}.json", "players/advancements/{}.json"),
    ("stats/{}.json", "players/stats/{}.json"),
)
_MAX_BYTES = 16 * MB
_OLD_DIMENSIONS = {-1: "the_nether", 1: "the_end"}


@dataclass(frozen=True)
class Player:
    name: str
    uuid: str

    @classmethod
    def named(cls, vault: Vault, name: str, *, online: bool) -> Self:
        """An offline id is made from the name, in which case matters. An account's is known from the server's lists."""
        name, known = players.checked_name(name.strip()), list[Any]()
        for file in ("usercache.json", "whitelist.json", "ops.json"):
            with contextlib.suppress(OSError, ValueError, RecursionError):
                known += players.parse_list((vault.folder.path / file).read_bytes())
        same = [each for each in known if players.name_of(each).casefold() == name.casefold()]
        ids = [str(each.get("uuid")) for each in same if re.fullmatch(r"[0-9a-f-]{36}", str(each.get("uuid")))]
        offline = map(players.offline_uuid, (name, *map(players.name_of, same)))
        ids = [each for each in ids if each[14] != "3"] if online else [*offline, *ids]
        main = vault.position.world
        played = (each for each in ids if any((main / path.format(each)).exists() for path in _FILES[0]))
        if not (uuid := next(played, next(iter(ids), None))):
            raise Invalid(f"The server knows no player named {name}. Check the spelling, or have them join once.")
        return cls(name, uuid)

    @property
    def title(self) -> str:
        return f"the player {self.name}"

    def look(self, backup: Backup) -> Look:
        """Their belongings. Empty if the backup does not have them."""
        record = self.record(backup)
        carried = [*record.get("Inventory", ()), *record.get("equipment", {}).values()]  # apart since 1.21.5
        held = {"inventory": _counted(carried), "ender_chest": _counted(record.get("EnderItems", ()))}
        return held | {"level": int(record.get("XpLevel", 0))} if record else {}

    def compare(self, then: Look, now: Look) -> dict[str, Any]:
        counts = [sum(sum(one.get(part, {}).values()) for part in ("inventory", "ender_chest")) for one in (then, now)]
        summary = f"{self.name} held {counts[0]} items then, and holds {counts[1]} now."
        return {"summary": summary if then else f"{self.name} had not played yet.", "then": then, "now": now}

    def whereabouts(self, backup: Backup) -> tuple[float, float, str]:
        """x, z and the dimension."""
        if not (record := self.record(backup)):
            raise Invalid(f"{self.name} has not been in this world. Check the spelling, and the capitals.")
        said = record.get("Dimension", 0)  # a number before 1.16
        dimension = "".join(said) if isinstance(said, str) else _OLD_DIMENSIONS.get(int(said), "")
        return float(record["Pos"][0]), float(record["Pos"][2]), dimension

    def record(self, backup: Backup) -> Mapping[str, Any]:
        return world.tags_in(self._read(backup, _FILES[0]) or b"") or {}

    def fetch(self, vault: Vault, backup: Backup, stage: swap.Stage) -> Callable[[], None]:
        if not self.record(backup) and backup.reason != "safety":  # which undoes a restore, whatever was there
            raise BackupError(f"In {backup.title}, {self.name} has no data that can be read. Choose another.")
        wanted = {places: self._read(backup, places) for places in _FILES}

        def put() -> None:
            main = vault.position.world
            is_new_layout = (main / "players/data").is_dir() or (main / "dimensions/minecraft/overworld").is_dir()
            for places, data in wanted.items():
                path = vault.layout(main).place(f"world/{places[is_new_layout].format(self.uuid)}")
                assert path
                stage.write(path, data)

        return put

    def restored(self, vault: Vault) -> None:
        """A bot reads its inventory from the game, so it has nothing to forget."""

    def _read(self, backup: Backup, places: Iterable[str]) -> bytes | None:
        for name in (f"world/{place.format(self.uuid)}" for place in places):
            if file := backup.files(name).get(name):
                if file.size > _MAX_BYTES:
                    raise Damaged(f"Its {name} is too large to be a player's.")
                return backup.contents({name: file})[name]
        return None


def _counted(items: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    counts = Counter[str]()
    for item in items:
        counts[str(item.get("id", "?")).removeprefix("minecraft:")] += int(item.get("count", item.get("Count", 1)))
    return dict(sorted(counts.items()))
