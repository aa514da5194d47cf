"""Kill monsters or animals."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.body_link import ActionFailed
from stacks.bots.player.executor import Executor, GaveUp, Outlook
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.survival import NEVER_FOUGHT
from stacks.bots.player.ways import ANIMALS, MONSTERS
from stacks.bots.player.words import COUNT, Impossible, NotUnderstood, Refusal, read_count

MOST = 16
_ANY = "monster"


def read(match: re.Match[str], request: Request) -> list[Aim]:
    word = match["prey"].lower().replace(" ", "_")
    if request.senses.nearest("player", word) or word in ("me", "player"):
        raise Refusal("It attacks no player.")
    seen = [creature.name for creature in request.senses.creatures]
    names = (word, word.removesuffix("s"), word.removesuffix("es"), _ANY if word.removesuffix("s") == "mob" else "")
    if not (name := next((name for name in names if name in (*ANIMALS, *MONSTERS, *NEVER_FOUGHT, *seen, _ANY)), None)):
        raise NotUnderstood(f"It sees no {match['prey']}. It attacks monsters, and hunts: {', '.join(ANIMALS)}.")
    if name in NEVER_FOUGHT:
        raise Impossible(f"It would not live through a fight with a {name}.")
    all_of_them = match["all"] or (word != name and name != _ANY and not match["count"]) or word in ("mobs", "monsters")
    if all_of_them and not match["count"]:
        return [request.aim("attack", f"attack each {name} in sight", count=MOST, notes={"prey": name, "all": True})]
    count = read_count(match["count"], MOST, "creatures")
    return [request.aim("attack", f"attack {count} {name}", count=count, notes={"prey": name})]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    notes, prey = aim.notes, aim.notes["prey"]
    killed = notes.setdefault("killed", 0)
    targets = [
        near
        for near in bot.senses.creatures
        if near.kind != "player"
        and not near.penned
        and near.name not in NEVER_FOUGHT
        and (near.name == prey or (prey, near.kind) == (_ANY, "hostile"))
    ]
    # One that came close and is gone was killed in self-defence.
    if killed >= aim.count or (not targets and notes.get("engaged") and (notes.get("all") or aim.count == 1)):
        return True
    if not targets and (prey not in ANIMALS or notes.get("all")):
        raise GaveUp(f"it sees no {prey}")
    if not targets:
        bot.search(aim, prey)
        return False

    def fight() -> str:
        notes["engaged"] = True
        if not bot.steps.body.do("attack", 45, id=targets[0].id):
            notes["engaged"] = bool(killed)
            raise ActionFailed("it got away")
        notes["killed"] += 1
        bot.steps.collect(None, radius=4)
        return "killed"

    bot.try_step(aim, f"attack the {targets[0].name}", fight)
    return bool(notes["killed"] >= aim.count)


SKILL = Skill(
    advance,
    "attack COUNT CREATURE",
    "kill monsters or animals",
    rf"(?:attack|kill|fight|slay|hunt) (?:(?P<all>all (?:the )?|every )|(?P<count>{COUNT}) |th(?:e|at|is|ose|ese) )?"
    r"(?P<prey>\w+(?: \w+)?)",
    read,
    at_night=True,
    measure=lambda _, aim: f"{aim.notes.get('killed', 0)} killed",
)
