"""Feed two animals, and wait for their young."""

import math
import re
from itertools import combinations

from stacks.bots.player.aims import Aim
from stacks.bots.player.body_link import ActionFailed
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.senses import Creature
from stacks.bots.player.skills import farm
from stacks.bots.player.skills.skill import Request, Skill

FODDER = {"cow": "wheat", "sheep": "wheat", "pig": "carrot", "chicken": "wheat_seeds", "rabbit": "dandelion"}
COURTING_DISTANCE, COURTING_SECONDS = 8, 30


def read(match: re.Match[str], request: Request) -> list[Aim]:
    animal = match[1].lower()
    fodder = FODDER[animal]
    first = farm.aims_for_ingredient(request, fodder, 2) if request.senses.count(fodder) < 2 else []
    return [
        *first,
        request.aim(
            "breed",
            f"breed two {animal}",
            item=fodder if first else request.obtainable(fodder),
            count=2,
            notes={"animal": animal},
        ),
    ]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    animal, fed = aim.notes["animal"], aim.notes.setdefault("fed", [])

    def young() -> set[int]:
        return {near.id for near in bot.senses.creatures if near.name == animal and near.young}

    def gap(pair: tuple[Creature, Creature]) -> float:
        return math.dist(pair[0].position, pair[1].position)

    if not bot.obtain(aim, outlook, aim.item, 2):
        return False
    grown = [near for near in bot.senses.creatures if near.name == animal and not near.young and near.id not in fed]
    pair = min(combinations(grown, 2), key=gap, default=None)
    if not pair or gap(pair) > 2 * COURTING_DISTANCE:  # the second follows the fodder part of the way
        bot.search(aim, animal)
        return False

    def feed() -> str:
        before = young()
        for parent in pair:
            bot.steps.body.do("touch", 45, id=parent.id, item=aim.item)
            fed.append(parent.id)
        bot.idle("waiting for the young", lambda: young() - before, seconds=COURTING_SECONDS)
        if not young() - before:
            raise ActionFailed("no young was born")
        return "a young one was born"

    return bot.try_step(aim, f"feed two {animal}", feed)


SKILL = Skill(advance, "breed ANIMAL", "breed two animals", rf"breed (?:the |2 |some )?({'|'.join(FODDER)})s?", read)
