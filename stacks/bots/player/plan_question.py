"""The part of the question for a plan that is the same each time."""

from stacks.bots.player import skills
from stacks.bots.player.brain_client import record

# A small model learns more from these, as earlier turns of the chat, than from the list of skills.
_EXAMPLES = {
    "we are out of fuel": [("get", "8 coal")],
    "you have no tool for chopping trees": [("get", "1 wooden_axe")],
    "Sam needs 3 planks": [("give", "3 planks to Sam")],
    "Kim would like a torch": [("give", "1 torch to Kim")],
    "a roof would be nice, and some light": [("build", "hut"), ("light", "4 torches")],
    "your feet are bare": [("wear", "iron_boots")],
    "that dirt should be tidied away": [("store", "dirt")],
    "there are 2 apples for you in the chest": [("withdraw", "2 apple")],
    "the field is ripe": [("harvest", "")],
    "stick with Sam": [("follow", "Sam")],
    "Sam wants to see you": [("come", "Sam")],
    "monsters are after Sam": [("guard", "Sam")],
    "it is late, have a rest": [("sleep", "")],
}
SYSTEM = "\n".join(
    [
        "You turn a request to a Minecraft bot into the fewest skill calls that fulfil it. Each skill gathers and "
        "crafts what it needs by itself. If the request is small talk, or no skill fits, the plan is empty and `say` "
        "answers in one sentence. Answer in JSON. The skills:",
        *(f"- {skill.usage}: {skill.summary}" for skill in skills.SKILLS.values() if skill.usage),
    ]
)
EXCHANGES = [
    (f"Request: {text}", {"plan": [{"skill": verb, "arguments": words} for verb, words in calls], "say": ""})
    for text, calls in _EXAMPLES.items()
] + [("Request: what a lovely day", {"plan": [], "say": "It is!"})]

_CALL = record(skill={"type": "string", "enum": skills.VERBS}, arguments={"type": "string", "maxLength": 60})
SCHEMA = record(
    plan={"type": "array", "items": _CALL, "maxItems": skills.MOST_CALLS}, say={"type": "string", "maxLength": 120}
)
