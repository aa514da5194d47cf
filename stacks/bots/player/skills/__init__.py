"""What the bot can do. A skill is a module of this package with a `SKILL`, and its name in the table below."""

import contextlib
import re
from dataclasses import replace
from importlib import import_module

from stacks.bots.player.aims import Aim
from stacks.bots.player.executor import Elsewhere, Executor, Outlook
from stacks.bots.player.skills import portal
from stacks.bots.player.skills.building_words import mark_schematics
from stacks.bots.player.skills.skill import Request, Skill
from stacks.bots.player.words import Impossible, NotUnderstood, Refusal, plain

# Words are offered to the skills in this order.
_NAMES = (
    *("build", "light", "place", "drop", "give", "keep", "fetch", "store", "wear", "hold", "eat", "dig", "fell"),
    *("sapling", "farm", "sleep", "obtain", "attack", "breed", "enchant", "remember", "portal", "go", "visit"),
    *("follow", "guard", "explore", "wait", "recover", "shelter"),
)
SKILLS: dict[str, Skill] = {name: import_module(f"{__name__}.{name}").SKILL for name in _NAMES}
VERBS = [form.split()[0] for skill in SKILLS.values() for form in skill.usage.split("; ") if form]
MOST_CALLS = 8

_JOINT = re.compile(r"( *[,;.] +(?:and )?(?:then )?| *[,;](?=\D)| and then | and | then | & )", re.IGNORECASE)
_LONGEST_CLAUSE = 4  # in parts between joints, as in `go to 1, 2, 3` or `flint and steel`


def advance(executor: Executor, aim: Aim, outlook: Outlook) -> bool:
    try:
        return SKILLS[aim.tool].advance(executor, aim, outlook)
    except Elsewhere as elsewhere:
        portal.travel(executor, aim, outlook, elsewhere.dimension)
        return False


def is_order(words: str) -> bool:
    return any(skill.pattern and re.fullmatch(skill.pattern, words, re.IGNORECASE) for skill in SKILLS.values())


def read(text: str, request: Request) -> list[Aim]:
    """The aims that plain words ask for, in order. Raises Refusal."""
    parts = _JOINT.split(plain(mark_schematics(text, request)))
    while parts:
        aims, used = _read_first_clause(parts, request)
        request, parts = replace(request, earlier=(*request.earlier, *aims)), parts[used + 1 :]
        if len(request.earlier) > MOST_CALLS:
            raise Impossible(f"That is more than {MOST_CALLS} steps. Ask for some of them first.")
    for aim in request.earlier[:-1]:
        if SKILLS[aim.tool].endless:
            raise Impossible(f"“{aim.call}” has no end, so the steps after it would never begin. Put it last.")
    return list(request.earlier)


def read_call(verb: str, arguments: str, request: Request) -> list[Aim]:
    """A model's call. It may fill in arguments for a skill that takes none, repeat the verb, or `build` an item."""
    takes_none = any(skill.usage == verb for skill in SKILLS.values())
    words = f"{verb} {'' if takes_none else arguments.removeprefix(f'{verb} ')}"
    try:
        return _read_clause(plain(mark_schematics(words, request)), request)
    except NotUnderstood:
        if verb == "build":
            with contextlib.suppress(NotUnderstood):
                return read_call("get", arguments, request)
        raise


def _read_first_clause(parts: list[str], request: Request) -> tuple[list[Aim], int]:
    for used in range(min(len(parts), 2 * _LONGEST_CLAUSE - 1), 1, -2):
        words = "".join(parts[:used])
        if not any(is_order(plain(part)) for part in parts[2:used:2]):
            with contextlib.suppress(Refusal):
                return _read_clause(words, request), used
    return _read_clause(plain(parts[0]), request), 1


def _read_clause(words: str, request: Request) -> list[Aim]:
    if not is_order(words):
        return _read_bare_amount(words, request)
    refusals: list[Refusal] = []
    for name, skill in SKILLS.items():
        if skill.pattern and (match := re.fullmatch(skill.pattern, words, re.IGNORECASE)):
            try:
                return skill.read(match, request) if skill.read else [request.aim(name, name)]
            except Impossible:
                raise
            except Refusal as why:  # another skill may read all of the words
                refusals.append(why)
    raise min(refusals, key=lambda why: isinstance(why, NotUnderstood))


def _read_bare_amount(words: str, request: Request) -> list[Aim]:
    """`8 torches` asks for them. After `give Alex a log and`, it goes to Alex too."""
    last = request.earlier[-1] if request.earlier else None
    forms = {"give": f"give {words} to {last and last.player}", "store": f"store {words}", "fetch": f"withdraw {words}"}
    forms |= {tool: f"{tool} {words}" for tool in ("build", "place", "drop", "wear", "eat", "attack")}
    forms |= {"light": f"place {words}", "sapling": f"plant {words}"}
    if last and last.tool == "obtain" and request.speaker and words.endswith(" for me"):
        raise NotUnderstood("It is not sure which of those are for you. Begin with: get me.")
    try:
        return _read_clause(forms.get(last.tool if last else "", f"get {words or 'nothing'}"), request)
    except NotUnderstood:
        raise NotUnderstood(f"“{words}” is no item, and no order that it knows. `help` lists those.") from None
