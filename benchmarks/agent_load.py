"""The traffic that game agents send.

Each bot calls five roles in turn, as Voyager does. A role has a long, fixed system prompt, sized like Voyager's, and a
short observation that is new on every call. A round of decisions is what our own player sends: a short question, whose
answer is held to a JSON schema.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import requests

from stacks.bots.player.aim_question import SYSTEM
from tests.support.lenders import PASSWORD

SYSTEM_CHARACTERS = {"curriculum": 2800, "questions": 4100, "action": 11000, "critic": 4100, "skill": 2100}
ITEMS = ["oak_log", "birch_log", "cobblestone", "coal", "iron_ore", "stick"]
ITEMS += ["torch", "furnace", "bread", "wheat", "sand", "dirt"]
VERBS = ["collect", "craft", "smelt", "place", "store", "carry", "inspect", "count"]
CASES = ["night falls", "health is low", "a tool breaks", "the bag is full", "a path is blocked"]
GOALS = ["none", "get an iron pickaxe", "collect wood for a house", "find coal and make torches"]
ANSWER_TOKENS = 48
DECISIONS = 6
SEED = 0


class Size(NamedTuple):
    prompt_share: float  # of each system prompt's characters
    calls_alone: int  # in a warm round of one bot
    calls_together: int  # for each bot, in a warm round of several
    decisions: int


FULL = Size(1, len(SYSTEM_CHARACTERS), len(SYSTEM_CHARACTERS), DECISIONS)
SHORT = Size(0.4, 3, 2, 4)


class Round(NamedTuple):
    seconds: float
    prompt_tokens: int
    completion_tokens: int
    answers: list[str]


def system_prompt(role, share=1):
    rng = random.Random(f"{SEED}/{role}")
    text = f"Role: {role}. You guide a player through a survival game. Follow these rules.\n"
    while len(text) < share * SYSTEM_CHARACTERS[role]:
        text += (
            f"When {rng.choice(CASES)}, first {rng.choice(VERBS)} some {rng.choice(ITEMS)} "
            f"and only then {rng.choice(VERBS)} the {rng.choice(ITEMS)} that you can reach.\n"
        )
    return text


def observation(rng):
    bag = ", ".join(f"{item}: {rng.randint(1, 64)}" for item in rng.sample(ITEMS, 6))
    place = ", ".join(str(rng.randint(-300, 300)) for _ in range(3))
    return (
        f"Position: {place}\nHealth: {rng.randint(1, 20)}/20\nHunger: {rng.randint(1, 20)}/20\n"
        f"Nearby: {', '.join(rng.sample(ITEMS, 5))}\nInventory: {bag}\n"
        "Write a detailed numbered plan of at least ten steps."
    )


def plan_request(role, rng, share=1):
    system = system_prompt(role, share)
    messages = [{"role": "system", "content": system}, {"role": "user", "content": observation(rng)}]
    return {"messages": messages, "max_tokens": ANSWER_TOKENS}


def decision_request(rng):
    offered = rng.sample(ITEMS, 8)
    question = (
        f"Operator's goal: {rng.choice(GOALS)}\n"
        f"State: health {rng.randint(1, 20)}/20, food {rng.randint(1, 20)}/20, {rng.choice(['day', 'night'])}\n"
        f"Inventory: {', '.join(f'{rng.randint(1, 64)} {item}' for item in rng.sample(ITEMS, 4))}\n"
        f"In sight: {', '.join(rng.sample(ITEMS, 5))}\n"
        "Past outcomes: none\n"
        f"Items to choose from: {', '.join(f'{item} ({rng.randint(2, 90)} s)' for item in offered)}\n"
        'Answer as {"tool": obtain|explore, "item": ..., "count": ..., "reason": ...}'
    )
    properties = {
        "tool": {"type": "string", "enum": ["obtain", "explore"]},
        "item": {"type": "string", "enum": offered},
        "count": {"type": "integer", "minimum": 1, "maximum": 64},
        "reason": {"type": "string", "maxLength": 100},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return {
        "messages": [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}},
        "max_tokens": 1024,
    }


def ask(url, request):
    body = {"model": "main", "temperature": 0, **request}
    headers = {"Authorization": f"Bearer {PASSWORD}"}  # only a split brain's panel asks for it
    response = requests.post(f"{url}/v1/chat/completions", json=body, headers=headers, timeout=900)
    response.raise_for_status()
    return response.json()


def call(url, role, rng):
    """Returns the answer's `usage`."""
    return ask(url, plan_request(role, rng))["usage"]


def calls_of(bot, number):
    """The role and the source of observations for each of a bot's calls in one round."""
    rng = random.Random(f"{SEED}/{number}/{bot}")
    roles = list(SYSTEM_CHARACTERS)
    start = bot % len(roles)  # bots are never in step with each other
    return [(role, rng) for role in roles[start:] + roles[:start]]


def play_round(url, number, bots, share=1, calls=None):
    """`number` chooses the observations, so no server may be given the same one twice."""
    return _timed(url, [[plan_request(*each, share) for each in calls_of(bot, number)[:calls]] for bot in range(bots)])


def decide_round(url, number, decisions=DECISIONS):
    rng = random.Random(f"{SEED}/{number}")
    result = _timed(url, [[decision_request(rng) for _ in range(decisions)]])
    assert all(list(json.loads(answer)) == ["tool", "item", "count", "reason"] for answer in result.answers)
    return result


def _timed(url, requests_by_bot):
    started = time.perf_counter()
    with ThreadPoolExecutor(len(requests_by_bot)) as pool:
        played = pool.map(lambda own: [ask(url, request) for request in own], requests_by_bot)
        answers = [answer for own in played for answer in own]
    tokens = (sum(answer["usage"][key] for answer in answers) for key in ("prompt_tokens", "completion_tokens"))
    texts = [answer["choices"][0]["message"]["content"] for answer in answers]
    return Round(time.perf_counter() - started, *tokens, texts)
