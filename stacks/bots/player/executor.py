"""Takes the steps that skills ask for, notices when that keeps failing, and tries another way."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from stacks.bots.player import inventory
from stacks.bots.player.aims import Aim, Pauses
from stacks.bots.player.body_link import ActionFailed, Interrupted
from stacks.bots.player.journal import Journal
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.memory import NETHER, OVERWORLD
from stacks.bots.player.planner import Planner, Procedure, Situation, Step
from stacks.bots.player.senses import Creature, Senses
from stacks.bots.player.steps import SIGHT, Steps
from stacks.bots.player.stuck import StuckWatch
from stacks.bots.player.team import Team
from stacks.bots.player.ways import MONSTERS, Way, is_in_the_nether, is_underground

FAILURES_OF_A_WAY = 3
FAILURES_OF_AN_AIM = 8
MOST_SEARCHES = 12
MOST_LEGS = 75  # over land, for what it was asked for: the next desert may be far
STAY_SECONDS = 8  # from a source this near, it comes back to its table
REGROWTH_SECONDS, REGROWTH_WAITS = 60, 2
NIGHTFALL = 13_200  # the tick of the day at which monsters come out
DUSK_WATCH_SECONDS = 20
SECONDS_FOR = {"brain": 180, "survival": 300, "curriculum": 900}


class GaveUp(Exception):
    """The aim is out of reach for now. The message says why."""


class Later(Exception):
    """The aim must wait for something, such as its crops, so the bot may do other work for some seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Elsewhere(Exception):
    """The next step is in another dimension."""

    def __init__(self, dimension: str) -> None:
        self.dimension = dimension


@dataclass(frozen=True)
class Outlook:
    """What one turn is decided from."""

    senses: Senses
    seconds_to: dict[str, float]
    planner: Planner


def _told(result: object) -> str:
    """An action that places something returns where."""
    return "at {} {} {}".format(*result) if isinstance(result, list) else result if isinstance(result, str) else "done"


class Executor:
    """What every skill works with."""

    def __init__(self, name: str, knowledge: Knowledge, steps: Steps, journal: Journal) -> None:
        self.knowledge = knowledge
        self.steps = steps
        self.journal = journal
        self.team = Team(name)
        self.watch = StuckWatch()
        self.is_resting = False
        self._avoided = Pauses()
        self._failures: Counter[str] = Counter()

    @property
    def senses(self) -> Senses:
        return self.steps.senses()

    def held(self, item: str) -> int:
        return self.knowledge.count(item, self.senses.inventory)

    def carried(self, kind: str) -> str:
        """The item of a kind of which it has most."""
        return max(self.knowledge.kinds_of(kind), key=self.senses.count)

    def player(self, aim: Aim, name: str = "") -> Creature:
        if not (player := self.senses.nearest("player", name or aim.player)):
            raise GaveUp(f"{name or aim.player} is out of sight")
        return player

    def look(self, reserved: Mapping[str, int] | None, *, underground: bool) -> Outlook:
        """For its own work, plans leave alone what is `reserved`, and do not go looking for danger."""
        self.steps.stays_underground = underground
        seconds_to = self.steps.look_around()
        senses = self.senses
        spare = Counter(senses.inventory)
        for item, count in (reserved or {}).items():
            kinds = self.knowledge.kinds_of(item)
            spare -= Counter({kind: count for kind in kinds if self.knowledge.stack_sizes.get(kind) != 1})

        def is_unsafe(way: Way) -> bool:
            if not way.source or way.source in seconds_to:
                return False
            is_risky = way.source in MONSTERS or is_in_the_nether(way.source)
            return (underground and not is_underground(way.source)) or (is_risky and reserved is not None)

        unsafe = {way.key for ways in self.knowledge.ways.values() for way in ways if is_unsafe(way)}
        situation = Situation(
            dict(spare), seconds_to, self._avoided.active() | unsafe, senses.dimension == NETHER, underground
        )
        return Outlook(senses, seconds_to, Planner(self.knowledge, situation))

    @contextlib.contextmanager
    def resting(self) -> Iterator[None]:
        """Standing still in this block does not count as being stuck."""
        self.is_resting = True
        try:
            yield
        finally:
            self.is_resting = False

    def idle(
        self, task: str, until: Callable[[], object] = lambda: False, *, seconds: float = 5, excused: bool = True
    ) -> bool:
        """Stands still for a while. Returns False, for a skill to pass on as "not reached". Raises Interrupted."""
        self.journal.task, body = task, self.steps.body
        with self.resting() if excused else contextlib.nullcontext():
            body.wait(seconds, until=lambda: until() or body.interruption())
        if why := body.interruption():
            raise Interrupted(why)
        return False

    def meet_team(self, aim: Aim, **facts: object) -> None:
        """Announces a step that can be shared, and gives the other bots time to do the same."""
        team = self.team
        team.tell(aim, **facts)
        if aim.source == "operator":
            self.idle("looking for teammates", seconds=2)
            self.idle("waiting for its teammates", lambda: len(team.mates(aim)) == len(team.notes), seconds=10)

    def attempt(self, source: str, decision: str, action: str, work: Callable[[], object]) -> bool:
        """Does one thing and records it as a step. Returns whether it worked."""
        self.journal.task = action
        seen = self.senses.describe()
        try:
            result, ok = _told(work()), True
        except ActionFailed as failure:
            result, ok = f"failed: {failure}", False
        except Interrupted as cause:
            self.journal.step(source, decision, action, f"interrupted: {cause}", seen=seen)
            raise
        self.journal.step(source, decision, action, result, ok=ok, seen=seen)
        return ok

    def try_step(self, aim: Aim, action: str, work: Callable[[], object]) -> bool:
        """Like `attempt`, but raises GaveUp once the aim has had its share of failures or time."""
        if aim.failures >= FAILURES_OF_AN_AIM:
            raise GaveUp(f"{aim.failures} steps went wrong")
        if time.monotonic() - aim.started > SECONDS_FOR.get(aim.source, float("inf")):
            raise GaveUp("it took too long")
        ok = self.attempt(aim.source, f"{aim}: {aim.reason}", action, work)
        aim.failures += not ok
        return ok

    def obtain(self, aim: Aim, outlook: Outlook, item: str, count: int) -> bool:
        """Takes one step towards holding `count` of an item or a kind of item, and returns whether it holds them."""
        if (lacking := count - self.held(item)) <= 0:
            return True
        if self.steps.has_loaded_furnace():
            self.try_step(aim, "empty its furnace", self.steps.unload_furnace)
            return False
        if not (plan := outlook.planner.plan_more(item, lacking)):
            raise GaveUp(f"it knows no way to get {item} now")
        self._follow(aim, plan, outlook)
        return self.held(item) >= count

    def tidy(self, aim: Aim) -> None:
        """Takes down the pillars that it climbed on."""
        with contextlib.suppress(ActionFailed, Interrupted):
            if dug := self.steps.body.do("tidy", 90):
                self.journal.step(aim.source, "it has no more need of it", "take its scaffolding down", f"{dug} blocks")

    def pack_up(self, aim: Aim) -> None:
        """Before it moves on, it takes back the table and furnace that it put up in a mine."""
        for station in self.steps.portable_stations()[: self.senses.free_slots]:
            work = partial(self.steps.take_back, station)
            self.attempt(aim.source, "it is moving on", f"take its {station['name']} back", work)

    def has_station(self, aim: Aim, outlook: Outlook, station: str) -> bool:
        """If it has none near enough, it takes one step towards making one."""
        if not (plan := outlook.planner.plan_station(station)):
            raise GaveUp(f"it knows no way to make a {station}")
        if plan.steps:
            self._take(aim, plan.first_step(), outlook)
        return not plan.steps

    def _follow(self, aim: Aim, plan: Procedure, outlook: Outlook) -> None:
        aim.notes["nocturnal"] = any(step.way.source in MONSTERS for step in plan.steps)
        if outlook.senses.free_slots < inventory.FEWEST_FREE_SLOTS and self._make_room(aim, plan, outlook):
            return
        step = plan.first_step()
        stock = step.way.tools and inventory.wood_to_stock(self.knowledge, outlook.senses.inventory, outlook.seconds_to)
        self._take(aim, stock if stock and stock.way.key not in self._avoided.active() else step, outlook)

    def _take(self, aim: Aim, step: Step, outlook: Outlook) -> None:
        way, before = step.way, self.senses.count(step.way.item)
        if way.source and way.source not in outlook.seconds_to:
            self.search(aim, way.source)
            return
        if way.source and outlook.seconds_to[way.source] > STAY_SECONDS:
            self.pack_up(aim)
        worked = self.try_step(aim, str(step), lambda: self.steps.perform(step))
        # A server may lack the recipes of many odd items, which says nothing of the bot's inventory.
        is_untried = aim.notes.get("novelty") and way.item not in self.steps.memory.progress.items
        if way.kind == "craft" and (worked or not is_untried):
            self.watch.crafted(way.item, worked=worked)
        if worked:
            del self._failures[way.key]
            if self.senses.count(way.item) > before:
                self.watch.gained()
                aim.searches = 0
                aim.failures *= way.item != aim.item and aim.tool == "obtain"
        else:
            self._failures[way.key] += 1
            if self._failures[way.key] >= FAILURES_OF_A_WAY:
                self._avoided.pause(way.key, longest=300)
            if self._failures[way.key] > 1 or way.kind == "place":
                self.attempt(aim.source, "it seems stuck", "try from elsewhere", lambda: self.steps.explore(8))

    def search(self, aim: Aim, source: str) -> None:
        """For a block or creature that is out of sight. Raises Elsewhere, Later or GaveUp."""
        senses = self.senses
        if (dimension := NETHER if is_in_the_nether(source) else OVERWORLD) != senses.dimension:
            raise Elsewhere(dimension)
        if source in MONSTERS and senses.mobs_spawn and not senses.peaceful and 0 < (senses.time or 0) < NIGHTFALL:
            raise Later(DUSK_WATCH_SECONDS)
        aim.searches += 1
        if source.endswith("_sheep") and aim.searches <= REGROWTH_WAITS and (shorn := self._shorn_sheep()):
            self.idle("waiting for wool to grow", lambda: self._shorn_sheep() < shorn, seconds=REGROWTH_SECONDS)
            return
        is_far = aim.source in ("order", "operator") and dimension == OVERWORLD and not is_underground(source)
        legs = MOST_LEGS if is_far else MOST_SEARCHES
        if aim.searches > legs or aim.notes.get("if_in_sight"):
            raise GaveUp(f"it found no {source}")
        lowest_level = -64 if "deepslate" in self.knowledge.items else 0
        self.pack_up(aim)
        self.try_step(aim, f"search for {source}", lambda: self.steps.search(source, lowest_level, legs))

    def _shorn_sheep(self) -> int:
        """Their wool is back sooner than another flock is found."""
        return sum(sheep.distance < SIGHT and not sheep.wool for sheep in self.senses.giving("sheep"))

    def _make_room(self, aim: Aim, plan: Procedure, outlook: Outlook) -> bool:
        """Puts things in a chest, or drops them if that cannot be done. Returns whether there was anything."""
        progress = self.steps.memory.progress
        asked_for = [kind for item in (aim.item, *progress.reserved) for kind in self.knowledge.kinds_of(item)]
        surplus = inventory.surplus(self.knowledge, plan.spare, ", ".join([progress.goal or "", *asked_for]))
        if not surplus:
            return False
        chest = outlook.planner.plan_station("chest")
        if chest and not chest.steps and aim.failures < 3:
            self.try_step(aim, f"store {len(surplus)} kinds of item", lambda: self.steps.store(surplus))
        elif chest and chest.seconds < 120 and outlook.senses.free_slots and aim.failures < 3:
            self._take(aim, chest.first_step(), outlook)
        else:
            self.try_step(aim, f"drop {len(surplus)} kinds of item", lambda: self.steps.discard(surplus))
        return True
