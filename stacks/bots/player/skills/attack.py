"""Kill monsters or animals."""

import re

from stacks.bots.player.aims import Aim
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
    notes = {"prey": name, "before": list(request.senses.slain), "killed": []}
    is_plural = (word != name and name != _ANY) or word in ("mobs", "monsters")
    if match["all"] or (is_plural and not match["count"]):
        return [request.aim("attack", f"attack each {name} in sight", count=MOST, notes=notes | {"all": True})]
    count = read_count(match["count"], MOST, "creatures")
    return [request.aim("attack", f"attack {count} {name}", count=count, notes=notes)]


def _is_prey(aim: Aim, name: str) -> bool:
    return name == aim.notes["prey"] or (aim.notes["prey"] == _ANY and name not in ANIMALS)


def _killed(bot: Executor, aim: Aim) -> int:
    """What it killed in self-defence since it was asked counts too."""
    counted = (*aim.notes["before"], *aim.notes["killed"])
    aim.notes["killed"] += [one for one, name in bot.senses.slain.items() if one not in counted and _is_prey(aim, name)]
    return len(aim.notes["killed"])


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    prey, killed = aim.notes["prey"], _killed(bot, aim)
    fair = (near for near in bot.senses.creatures if near.kind != "player" and not near.penned)
    target = next((near for near in fair if _is_prey(aim, near.name) and near.name not in NEVER_FOUGHT), None)
    if killed >= aim.count or (killed and not target and aim.notes.get("all")):
        return True
    if not target and (prey not in ANIMALS or aim.notes.get("all")):
        raise GaveUp(f"it sees no {prey}")
    if not target:
        bot.search(aim, prey)
    elif bot.try_step(aim, f"attack the {target.name}", lambda: bot.steps.body.do("attack", 45, id=target.id)):
        bot.steps.collect(None, radius=4)
    return False


SKILL = Skill(
    advance,
    "attack COUNT CREATURE",
    "kill monsters or animals",
    rf"(?:attack|kill|fight|slay|hunt) (?:(?P<all>all (?:the )?|every )|(?P<count>{COUNT}) |th(?:e|at|is|ose|ese) )?"
    r"(?P<prey>\w+(?: \w+)?)",
    read,
    at_night=True,
    measure=lambda bot, aim: f"{_killed(bot, aim)} killed",
)
