"""What the bot should get or do ahead of danger: food, a weapon, torches, wood and shelter. It only decides."""

from stacks.bots.player.aims import STARVING, Aim
from stacks.bots.player.inventory import planks_in
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.memory import Progress
from stacks.bots.player.planner import Planner
from stacks.bots.player.senses import Senses
from stacks.bots.player.survival import BOWSHOT, HEALING_FOOD, WEAK, WOUNDED

# Ticks of the day. Monsters appear at about 13,200, and those that burn in the sun take a while to die.
MORNING, AFTERNOON, EVENING, DUSK = 2500, 7000, 10_500, 12_300
WEAPON_SECONDS, TORCH_SECONDS, WOOD_SECONDS = 90, 8, 50
PLANKS_FOR_A_NIGHT = 24


def is_night(senses: Senses) -> bool:
    return senses.time is not None and senses.time >= DUSK


def expects_monsters(senses: Senses, progress: Progress) -> bool:
    return not senses.peaceful and (senses.mobs_spawn or progress.met_monsters)


def fears_the_night(senses: Senses, progress: Progress) -> bool:
    return is_night(senses) and expects_monsters(senses, progress)


def why_hide(senses: Senses) -> str | None:
    if is_night(senses) and not (senses.covered or senses.sheltered):
        return "night is falling"
    if not (monster := senses.nearest("hostile")) or monster.distance > BOWSHOT:
        return None
    if senses.food >= HEALING_FOOD and senses.health <= (WOUNDED if senses.sheltered else WEAK):
        return "it must heal"
    is_early = senses.time is not None and senses.time < MORNING
    return f"a {monster.name} waits outside" if senses.sheltered and is_early and monster.distance < 12 else None


def supply(knowledge: Knowledge, progress: Progress, senses: Senses, planner: Planner, paused: set[str]) -> Aim | None:
    if meal := _meal(knowledge, progress, senses, planner, paused):
        return meal
    due = senses.nearest("hostile") or (senses.time or 0) >= AFTERNOON or senses.count("stone_pickaxe")
    if due and expects_monsters(senses, progress) and (sword := weapon(senses, planner)) and sword not in paused:
        return Aim("obtain", "survival", "it has no weapon", sword)
    if senses.dark and expects_monsters(senses, progress) and not senses.count("torch") and "torch" not in paused:
        plan = planner.plan("torch", 4)
        if plan and plan.seconds < TORCH_SECONDS:
            return Aim("obtain", "survival", "it is dark here", "torch", 4)
    short_of_wood = planks_in(knowledge, senses.inventory) < PLANKS_FOR_A_NIGHT and "log" not in paused
    if short_of_wood and EVENING <= (senses.time or 0) < DUSK and expects_monsters(senses, progress):
        plan = planner.plan_more("log", PLANKS_FOR_A_NIGHT // 4)
        if plan and plan.seconds < WOOD_SECONDS:
            return Aim("obtain", "survival", "it will need wood in the mine tonight", "log", PLANKS_FOR_A_NIGHT // 4)
    return None


def weapon(senses: Senses, planner: Planner) -> str | None:
    """The best sword that is soon made, if it has none."""
    for sword, seconds in (("stone_sword", WEAPON_SECONDS / 3), ("wooden_sword", WEAPON_SECONDS)):
        if not senses.armed and (plan := planner.plan(sword, 1)) and plan.seconds < seconds:
            return sword
    return None


def _meal(knowledge: Knowledge, progress: Progress, senses: Senses, planner: Planner, paused: set[str]) -> Aim | None:
    foods = knowledge.foods
    known = [food for food in foods if food in planner.costs and food not in paused]
    if senses.food > STARVING and not progress.projects.get("bed", {}).get("done"):
        known = [food for food in known if not food.endswith("mutton")]  # it needs the sheep for their wool
    food = min(known, key=lambda food: planner.costs[food] / foods[food], default=None)
    if food is None or not foods.keys().isdisjoint(senses.inventory):
        return None
    handy = planner.costs[food] < 30
    # Below HEALING_FOOD a wound does not heal, so food that is at hand is worth having before it is needed.
    peckish = senses.food < HEALING_FOOD
    is_early = senses.time is not None and senses.time < AFTERNOON  # tools come first
    stocks_up = senses.armed and expects_monsters(senses, progress) and not is_early
    worth_it = (peckish or stocks_up) if handy else (peckish and senses.health <= 10)
    if senses.food > STARVING and not worth_it:
        return None
    count = min(knowledge.stack_sizes[food], round(16 / foods[food]))
    reason = "it is hungry" if peckish else "it carries no food"
    # Food that was at hand and is gone is not worth a search.
    return Aim("obtain", "survival", reason, food, count if handy else 1, notes={"if_in_sight": handy})
