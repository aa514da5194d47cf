"""Give a name to the place where it stands."""

import re

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Executor, Outlook
from stacks.bots.player.skills.go import place_name
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import NotUnderstood

_HERE = r"(?:here|this (?:place|spot|location|position)|where you are)"


def read(match: re.Match[str], request: Request) -> list[Aim]:
    if not re.fullmatch(
        r"(?!to |that |(me|it|this|that|here|a)\b)\w{1,20}( \w{1,20})?",
        name := place_name(match[1] or match[2] or match[3]),
    ):
        raise NotUnderstood("Name the place in one or two words, as in: remember this place as home.")
    return [request.aim("remember", f"remember this place as {name}", notes={"name": name})]


def advance(bot: Executor, aim: Aim, _: Outlook) -> bool:
    bot.steps.memory.add_place(aim.notes["name"], bot.senses.position)
    aim.notes["remark"] = "It is at {:.0f} {:.0f} {:.0f}.".format(*bot.senses.position)
    bot.journal.save()
    return True


SKILL = Skill(
    advance,
    "remember NAME",
    "name the place where it stands",
    rf"(?:remember|mark|call|name|save) (?:{_HERE}(?: as| is)? (.+)|this as (.+))|"
    r"remember ((?:the |my |our )?\w+)",
    read,
)
