"""Put on armour, after making it if need be."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.inventory import ARMOUR_SLOTS, armour_slot, best_armour
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import NotUnderstood

_SUIT = re.compile(r"(?:(?:a |some |your |the |full |set of |suit of )*)(?:(\w+) )?armou?r", re.IGNORECASE)


def read(match: re.Match[str], request: Request) -> list[Aim]:
    senses, words = request.senses, match[1] or match[2] or match[3]
    if suit := _SUIT.fullmatch(words):
        material = (suit[1] or "iron").lower().replace("gold", "golden").replace("enen", "en")
        owned = [] if suit[1] else best_armour([*senses.inventory, *senses.worn])
        pieces = owned or [request.amount(f"{material} {piece}")[0] for piece in ARMOUR_SLOTS]
    else:
        kinds = request.knowledge.kinds_of(item := request.amount(words)[0])
        pieces = best_armour(filter(senses.count, kinds)) or [item if item in kinds else f"iron_{item}"]
    if not all(map(armour_slot, pieces)):
        raise NotUnderstood(f"“{words}” is not armour.")
    return [
        request.aim("wear", f"wear {piece}", item=piece if piece in senses.worn else request.obtainable(piece))
        for piece in pieces
    ]


def advance(bot: Executor, aim: Aim, outlook: Outlook) -> bool:
    if aim.item not in bot.senses.worn and bot.obtain(aim, outlook, aim.item, 1):
        slot = armour_slot(aim.item)
        bot.try_step(aim, f"put on {aim.item}", lambda: bot.steps.body.do("wear", 10, item=aim.item, slot=slot))
    return aim.item in bot.senses.worn


SKILL = Skill(
    advance,
    "wear ARMOUR",
    "put on armour, or one piece",
    r"(?:wear|put on|equip|don) (.+)|put (.+) on|(?:get|make|craft)(?: yourself)? (.*armou?r)",
    read,
)
