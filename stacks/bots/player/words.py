"""Reading counts and items as people write them."""

import difflib
import re
from collections.abc import Collection
from typing import Literal

from stacks.bots.player.knowledge import Knowledge

MOST_COUNT = 36 * 64  # a full inventory
COUNT = r"\d{1,6}|an?|some|a few"

_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNITS = {word: number for number, word in enumerate(_SMALL.split(), 1)}
_NUMBERS = _UNITS | {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_NUMBER = re.compile(rf"\b(?:({_TENS.replace(' ', '|')})[- ])?({'|'.join(_NUMBERS)})\b", re.IGNORECASE)
_OPENING = (
    r"please|pls|kindly|hey|hi|buddy|bot|ok(ay)?|now|first|next|then|finally|also|just|and|after that|"
    r"try to|let'?s|go and|"
    r"go(?= (get|mine|chop|build|find|fetch|make|gather|collect)\b)|(can|could|would|will) you|"
    r"i('d| would)? (like|need|want) you to|you (should|must)"
)
_CLOSING = r"please|pls|thanks|thank you|now|too|as well|for (us|yourself)|buddy|bot|mate|friend|pal|dude"
_COURTESY = re.compile(rf"^(({_OPENING})[, ]+)+|([, ]+({_CLOSING}))*[ .!?,]*$", re.IGNORECASE)
_MEASURES = {"dozen": 12, "couple": 2, "pair": 2, "few": 3, "stack": 64, "hundred": 100}
_AMOUNT = re.compile(
    r"(?:(?:me|us|yourself|all|of|the|your|my|its|at least|about|another) )*"
    r"(?:(?P<half>half )?(?:(?P<count>-?\d+)(?: ?x)?|an?|(?P<some>some|several)) )?"
    rf"(?:(?P<measure>{'|'.join(_MEASURES)})s? )?(?:(?:more|new|of|pieces? of|bits? of|loaf of|loaves of) )*"
    r"(?P<item>.+?)(?: ?[x*] ?(?P<times>\d+))?"
)
_SYNONYMS = {
    r"(^| )(wood|timber|lumber)$": r"\1log",
    r"^wood(en)? (?=(log|plank|door|fence|boat|slab|stair|button|sign))": "",
    r"\bwood (?=(log|plank))": "",
    r"\bwood ": "wooden ",
    r"\bgold (?!ingot|nugget|ore|block)": "golden ",
    r"\bpick( axe)?(s?)$": "pickaxe",
    r"^(iron|gold|copper)( bars?)?$": r"\1 ingot",
    r"^(cobble|cobble stones?|rocks?)$": "cobblestone",
    r"^work ?bench(es)?$": "crafting table",
    r"^steaks?$": "cooked beef",
    r"^seeds?$": "wheat seeds",
    r"^berries$": "sweet berries",
    r"^lapis$": "lapis lazuli",
    r"^(?:buckets? of )?(water|lava|milk)$": r"\1 bucket",
    r"^something to eat$": "food",
    r"^blocks? of (.+)": r"\1 block",
}


class Refusal(Exception):
    """The bot will not take a request. The message is for whoever wrote it."""

    state: Literal["impossible", "not_understood"] = "not_understood"


class NotUnderstood(Refusal):
    """A model may make more of the words."""


class Impossible(Refusal):
    state = "impossible"


def plain(text: str) -> str:
    """The request without its courtesies, and with its numbers in digits."""
    text = _COURTESY.sub("", " ".join(text.split()))
    return _NUMBER.sub(lambda match: str(sum(_NUMBERS[word.lower()] for word in match.groups() if word)), text)


def read_item(knowledge: Knowledge, words: str) -> str:
    """An item's name, or a kind such as `log`. Raises Refusal, with a suggestion if the words are nearly a name."""
    name = words = words.lower().removeprefix("minecraft:").replace("_", " ")
    for pattern, replacement in _SYNONYMS.items():
        name = re.sub(pattern, replacement, name)
    for spelling in (words, name, re.sub(r" blocks?$", "", name)):
        if item := knowledge.find_item(spelling) or knowledge.find_kind(spelling):
            return item
    singular = re.sub(r"(?<=[hs])es$|s$", "", name).replace(" ", "_")
    close = difflib.get_close_matches(singular, sorted(knowledge.items), n=1, cutoff=0.86)
    if close and close[0].count("_") == singular.count("_"):  # a further word is no slip of the finger
        raise Refusal(f"There is no item called “{words}”. Did you mean {plural(close[0])}?")
    raise NotUnderstood(f"There is no item called “{words}”. Use the game's name, such as oak log.")


def read_amount(knowledge: Knowledge, words: str) -> tuple[str, int | None]:
    """The item, and the count if one is given. Raises Refusal."""
    if not (match := _AMOUNT.fullmatch(words.lower().strip())):
        raise NotUnderstood("Name an item, such as oak log.")
    item = read_item(knowledge, match["item"])
    if not any(match[part] for part in ("count", "times", "measure", "some")):
        return item, 1 if re.search(r"\ban? ", words[: match.start("item")], re.IGNORECASE) else None
    several = 4 if match["some"] and knowledge.stack_sizes.get(item) != 1 else 1
    count = int(match["count"] or match["times"] or several) * _MEASURES.get(match["measure"], 1)
    count //= 2 if match["half"] or (match["measure"] == "pair" and re.search("boots|leggings|shears", item)) else 1
    most = MOST_COUNT * knowledge.stack_sizes.get(item, 64) // 64
    if not 1 <= count <= most:
        raise Impossible(f"Ask for 1 to {most} {plural(item)}, which is all that a bot can carry.")
    return item, count


def read_count(words: str | None, most: int, what: str) -> int:
    """From what COUNT matches. Raises Impossible."""
    count = 3 if words in ("some", "a few") else int(words) if words and words.isdecimal() else 1
    if not 1 <= count <= most:
        raise Impossible(f"Ask for 1 to {most} {what} at a time.")
    return count


def plural(item: str) -> str:
    name = item.replace("_", " ")
    uncounted = r"(s|stone|dirt|sand|gravel|coal|wheat|bread|food|wool|iron|gold|copper|beef|mutton|clay|paper|flint)$"
    return name if re.search(uncounted, name) else name + ("es" if name.endswith(("ch", "sh", "x", "to")) else "s")


def closest(word: str, choices: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), sorted(choices), n=1, cutoff=0.75)), None)
