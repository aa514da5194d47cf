"""Reading what is to be built: a shape with its size and material, or a schematic by its name."""

import re
from typing import Any

from stacks.bots.player import sizes
from stacks.bots.player.blueprints import SHAPES
from stacks.bots.player.schematics import load, name_for
from stacks.bots.player.skills.skill import Request
from stacks.bots.player.words import Impossible, NotUnderstood, Refusal, closest, plural, read_item

VERBS = r"build|construct|erect|put up|raise|make|create|(?:i|we) (?:need|want)"

_NOUNS = {
    **dict.fromkeys(("hut", "house", "home", "shelter", "cabin", "shack", "cottage", "shed", "base"), "hut"),
    **dict.fromkeys(("tower", "watchtower", "lookout"), "tower"),
    **dict.fromkeys(("pen", "enclosure", "corral", "paddock"), "pen"),
    "wall": "wall",
    "fence": "fence",
}
_ANIMALS = r"animals?|sheep|cows?|pigs?|chickens?"
# Words that ask for nothing beyond what the shape always has.
_BEFORE = r"an?|the|another|1|my|our|yourself|nice|simple|basic|new|cosy|cozy|proper"
_AFTER = r"and|that is|which is|blocks?|here|nearby|for me"
_FEATURES = {
    "hut": r"with an? (door|roof)( and an? (door|roof))?",
    "pen": rf"with a gate|for (the |my |our )?({_ANIMALS})|{_ANIMALS}",
}
_MATERIAL = re.compile(
    r"(?:(?:made )?(?:out )?(?:of|from)|using|in|with(?= (?:wood|stone|cobble|dirt|\w+ planks))) (.+)"
)
_MATERIALS = {"wood": "planks", "wooden": "planks", "stone": "cobblestone", "brick": "bricks"}
_END_OF_A_NAME = re.compile(r"[,;.!?]| (?:and|then|please|here|now|for me)\b|$", re.IGNORECASE)


def mark_schematics(text: str, request: Request) -> str:
    """Puts a mark in place of each schematic's name, which may hold any words, before the rest is read."""
    names = request.schematics
    for verb in reversed(list(re.finditer(rf"\b(?:{VERBS})(?: me| us)? ", text, re.IGNORECASE)) if names else []):
        for end in reversed(list(_END_OF_A_NAME.finditer(text, verb.end()))):
            words = text[verb.end() : end.start()]
            bare = re.sub(r"^(the|an?|my) ", "", words, flags=re.IGNORECASE)
            spellings = (words, bare, re.sub(r"^schematic | schematic$", "", bare, flags=re.IGNORECASE))
            if name := next((name for name in map(name_for, spellings) if name in names), None):
                text = f"{text[: verb.end()]}schematic#{names.index(name)}{text[end.start() :]}"
                break
    return text


def read_building(verb: str, text: str, request: Request) -> tuple[str, dict[str, Any]]:
    """The call in words, and the notes that describe the building. Raises Refusal."""
    for index, name in enumerate(request.schematics):
        if re.fullmatch(rf"schematic#{index}( here| for me)?", text):
            return _schematic(name, request)
    nouns = [match for match in re.finditer(r"[a-z]+", text) if match[0] in _NOUNS]
    unknown = NotUnderstood(
        f"It has no blueprint for “{text}”. It builds: {', '.join([*SHAPES, *request.schematics])}."
    )
    if not nouns:
        close = closest(text.split()[-1], [*_NOUNS, *request.schematics]) if verb != "make" else None
        if close and len(text.split()) <= 2 and not request.knowledge.find_item(text.split()[-1]):
            raise Refusal(f"It has no blueprint for “{text}”. Did you mean {close}?")
        raise unknown
    kind, (start, end) = _NOUNS[nouns[0][0]], nouns[0].span()
    shape, is_line = SHAPES[kind], kind in ("wall", "fence")
    axes = {"high": 2, "tall": 2, "height": 2, "wide": 0, "width": 0, "deep": 1, "depth": 1}
    axes |= dict.fromkeys(("long", "length"), 0 if is_line else 1)
    order = (0, 2) if is_line and len(re.findall(r"\d ?(?:x|by)", text)) < 2 else (0, 1, 2)
    adjective, given, rest = sizes.read(f"{text[:start]}|{text[end:]}".replace(",", " "), axes, order)
    rest = re.sub(rf"\b(?:{_FEATURES.get(kind, '$^')})\b", "", rest)
    before, after = (
        " ".join(re.sub(rf"\b(?:{filler})\b", "", part).split())
        for part, filler in zip(rest.split("|", 1), (_BEFORE, _AFTER), strict=True)
    )
    material = _MATERIAL.fullmatch(after)
    is_an_item = kind == "fence" and verb != "build" and not given
    if len(nouns) > 1 or is_an_item or (after and (before or not material)):
        raise unknown
    size = list(shape.sizes["usual" if adjective == "tall" else adjective])
    if adjective == "tall":
        size[2] = min(shape.largest[2], max(shape.sizes["large"][2], size[2] + 2))
    size = [given.get(axis, usual) for axis, usual in enumerate(size)]
    if not all(least <= at <= most for least, at, most in zip(shape.smallest, size, shape.largest, strict=True)):
        limits = (*shape.smallest, *shape.largest)
        raise Impossible("A {} may be from {} by {} and {} high to {} by {} and {} high.".format(kind, *limits))
    made_of = _material(request, kind, material[1] if material else before)
    measures = f"{size[0]} long and {size[2]} high" if is_line else "{} by {} and {} high".format(*size)
    return f"build a {kind} of {made_of}, {measures}", {"shape": kind, "size": size, "material": made_of}


def _material(request: Request, kind: str, words: str) -> str:
    knowledge, usual = request.knowledge, SHAPES[kind].material
    wood = re.sub(r" wood(en)?$", "", words).replace(" ", "_")
    if not words or _MATERIALS.get(words) == "planks":
        return usual
    material = f"{wood}_{usual}" if f"{wood}_{usual}" in knowledge.items else _MATERIALS.get(words)
    material = material or read_item(knowledge, words)
    refusal = f"A {kind} cannot be built of {material}, which is not a solid block that stays in place."
    if re.search(r"sand$|gravel|powder|leaves", material):
        raise Impossible(refusal)
    # As in `a clock tower`, the word may not be meant as the material.
    if not knowledge.solid.issuperset(knowledge.kinds_of(material)) or re.search(
        r"chest|door|bed$|bell|cake", material
    ):
        raise NotUnderstood(refusal)
    return request.obtainable(material)


def _schematic(name: str, request: Request) -> tuple[str, dict[str, Any]]:
    knowledge, schematic = request.knowledge, load(request.memory.schematics, name)
    obtainable = knowledge.obtainable(request.senses.inventory)
    blocks = set(schematic.blocks.values())
    left_out = {block.name for block in blocks if block.name not in knowledge.blocks or block.item not in obtainable}
    if all(block.name in left_out for block in blocks):
        raise Impossible(f"It can get none of the blocks of {name}: {', '.join(map(plural, sorted(left_out)))}.")
    return f"build the schematic {name}", {"schematic": name, "left_out": sorted({*left_out, *schematic.left_out})}
