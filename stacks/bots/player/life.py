"""What a bot with no goal works towards: iron, a home and a farm, diamonds, the Nether and enchanting."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stacks.bots.player import inventory
from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Outlook
from stacks.bots.player.knowledge import Knowledge, tool_tier
from stacks.bots.player.memory import NETHER, OVERWORLD, Progress
from stacks.bots.player.needs import expects_monsters
from stacks.bots.player.skills.portal import OBSIDIAN
from stacks.bots.player.ways import TIERS

PLOTS = 6
HOMECOMING_SECONDS = 1200
HANDY_SECONDS = 90
_HOME = {"shape": "hut", "size": [5, 5, 4], "material": "planks", "name": "home"}
# From the home's lowest north-west corner. The door is north of the aisle, which runs down the middle.
_AISLE = (2.5, 0, 2.5)
_FURNITURE: dict[str, tuple[tuple[int, int, int], dict[str, str]]] = {
    "bed": ((1, 0, 2), {"facing": "south"}),
    "crafting_table": ((3, 0, 3), {}),
    "furnace": ((3, 0, 2), {"facing": "west"}),
    "chest": ((3, 0, 1), {"facing": "west"}),
    "torch": ((2, 0, 3), {}),
    "enchanting_table": ((1, 0, 1), {}),
}
_FIELD = (2, 0, -7)
_STOCK = {"iron_ingot": 8, "coal": 48, "diamond": 9, "lapis_lazuli": 8, "redstone": 32}  # mined in idle nights


@dataclass(frozen=True)
class Life:
    knowledge: Knowledge
    progress: Progress
    outlook: Outlook

    def wishes(self) -> Iterator[Aim]:
        """All that is still to do, in order. The agenda takes the first that can be done now."""
        if self.progress.dimension == NETHER:
            yield from self._in_the_nether()
            return
        senses, tier = self.outlook.senses, tool_tier(self.outlook.senses.inventory)
        if tier not in TIERS[2:]:
            yield _get(f"{TIERS[TIERS.index(tier) + 1 if tier else 0]}_pickaxe", "the next tool tier")
        if tier is None or self.progress.dimension != OVERWORLD:
            return
        if self.progress.met_animals and not self._project("bed").get("done") and not self._holds("bed"):
            if not self._holds("shears"):  # with which one sheep is enough, for every bot
                yield _get("shears", "a bed takes wool")
            if self._is_handy("bed"):
                yield Aim("obtain", "curriculum", "sheep are near", "bed", notes={"if_in_sight": True})
        yield from self._home()
        if tier in TIERS[:2]:
            return
        if expects_monsters(senses, self.progress):
            for piece in (*inventory.ARMOUR_SLOTS, "shield"):
                if not any(item.endswith(piece) for item in (*senses.worn, *senses.inventory)):
                    yield _get(piece if piece == "shield" else f"iron_{piece}", "it has no such armour")
        if tier == "iron":
            yield _get("diamond_pickaxe", "the next tool tier")
            return
        yield from self._late_game()

    def stock(self) -> Iterator[Aim]:
        """Work for a night that has no other."""
        for item, count in _STOCK.items():
            if (held := self._holds(item)) < count:
                yield _get(item, "the night is for mining", min(count, held + max(3, count // 3)))

    def more_diamonds(self) -> Aim | None:
        """Work that does not run out."""
        can_mine = tool_tier(self.outlook.senses.inventory) in TIERS[2:]
        return _get("diamond", "the night is for mining", self._holds("diamond") + 3) if can_mine else None

    def _project(self, name: str, /, **notes: Any) -> dict[str, Any]:
        """An aim's notes that outlast it. The agenda marks them `done`, with the seconds played."""
        project = self.progress.projects.setdefault(name, {})
        project |= notes
        return project

    def _holds(self, item: str) -> int:
        return self.knowledge.count(item, self.outlook.senses.inventory)

    def _is_handy(self, item: str) -> bool:
        plan = self.outlook.planner.plan_more(item, 1)
        return plan is not None and plan.seconds < HANDY_SECONDS

    def _at_home(self, offset: tuple[float, float, float]) -> list[float]:
        return [
            base + along for base, along in zip(self.progress.projects["home"]["site"]["corner"], offset, strict=True)
        ]

    def _home(self) -> Iterator[Aim]:
        home = self._project("home", **_HOME)
        if not home.get("done"):
            yield Aim("build", "curriculum", "it has no home", label="build its home", notes=home)
            return
        if self.progress.seconds_played - home["done"] > HOMECOMING_SECONDS:
            yield Aim("build", "curriculum", "it has been away long", label="see to its home", notes=home)
        for item in ("bed", "crafting_table", "furnace", "chest", "torch"):
            if item != "bed" or self._holds("bed"):
                yield from self._furnish(item)
        field, farm = self._at_home(_FIELD), self._project("farm", mode="plant", plots=PLOTS)
        if not farm.get("done"):
            yield Aim("farm", "curriculum", "it has no farm", "wheat", 0, place=field, label="plant a farm", notes=farm)
        if self.progress.met_animals:  # the search for sheep may lead far away, so it comes after the farm
            yield from self._furnish("bed")
        if not farm.get("done"):
            return
        harvest = self._project("harvest", mode="harvest", optional=True)
        if self.progress.seconds_played - harvest.get("done", farm["done"]) > HOMECOMING_SECONDS:
            yield Aim("farm", "curriculum", "it has been away long", "wheat", 0, label="tend its farm", notes=harvest)
        senses, seconds_to = self.outlook.senses, self.outlook.seconds_to
        if senses.free_slots < 16 and seconds_to.get("chest", 99) < 8:
            asked_for = ", ".join(kind for item in self.progress.reserved for kind in self.knowledge.kinds_of(item))
            if len(surplus := inventory.surplus(self.knowledge, senses.inventory, asked_for)) > 3:
                yield Aim("store", "curriculum", "its chest is near", label="unpack", notes={"items": surplus})

    def _furnish(self, item: str) -> Iterator[Aim]:
        """A station that the bot has found gone, or has given up on, is seen to again."""
        offset, state = _FURNITURE[item]
        place, notes = self._at_home(offset), self._project(item, state=state, stand=self._at_home(_AISLE), home=True)
        stands = any(station["position"] == place for station in self.progress.stations)
        if not (notes.get("done") if item == "torch" else stands):
            yield Aim(
                "place", "curriculum", "its home lacks one", item, place=place, label=f"set up its {item}", notes=notes
            )

    def _late_game(self) -> Iterator[Aim]:
        if not self._holds("diamond_sword"):
            yield _get("diamond_sword", "the best weapon")
        yield from self._journey()  # first, since the book for a table may take days to find
        if self.progress.projects["home"].get("done") and self.progress.met_animals:  # a book takes leather
            yield from self._furnish("enchanting_table")
        has_table = any(station["name"] == "enchanting_table" for station in self.progress.stations)
        if has_table and self.outlook.senses.level >= 3 and not (notes := self._project("enchant")).get("done"):
            yield Aim(
                "enchant", "curriculum", "it has a table", "diamond_sword", label="enchant its sword", notes=notes
            )

    def _journey(self) -> Iterator[Aim]:
        """What the portal takes is wished for apart, since that much can be done at night."""
        if (notes := self._project("nether", to=NETHER)).get("done"):
            return
        if "portal" not in self.progress.places and "site" not in self.progress.projects.get("portal", {}):
            for item, count in (("flint_and_steel", 1), ("obsidian", OBSIDIAN)):
                if self._holds(item) < count:
                    yield _get(item, "a portal takes it", count)
        yield Aim("portal", "curriculum", "it has never been there", label="go to the Nether", notes=notes)

    def _in_the_nether(self) -> Iterator[Aim]:
        for item in ("netherrack", "quartz"):
            if item not in self.progress.items and self._is_handy(item):
                yield _get(item, "it is found only here")
        yield Aim("portal", "curriculum", "its home is there", label="leave the Nether", notes={"to": OVERWORLD})


def _get(item: str, reason: str, count: int = 1) -> Aim:
    return Aim("obtain", "curriculum", reason, item, count)
