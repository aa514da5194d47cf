"""The traffic that game agents send.

Each bot calls five roles in turn, as Voyager does. A role has a long, fixed system prompt, sized like Voyager's, and a
short observation that is new on every call.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import requests

SYSTEM_CHARACTERS = {"curriculum": 2800, "questions": 4100, "action": 11000, "critic": 4100, "skill": 2100}
ITEMS = ["oak_log", "birch_log", "cobblestone", "coal", "iron_ore", "stick"]
ITEMS += ["torch", "furnace", "bread", "wheat", "sand", "dirt"]
VERBS = ["collect", "craft", "smelt", "place", "store", "carry", "inspect", "count"]
CASES = ["night falls", "health is low", "a tool breaks", "the bag is full", "a path is blocked"]
ANSWER_TOKENS = 48
SEED = 0


class Round(NamedTuple):
    seconds: float
    prompt_tokens: int
    completion_tokens: int


def system_prompt(role):
    rng = random.Random(f"{SEED}/{role}")
    text = f"Role: {role}. You guide a player through a survival game. Follow these rules.\n"
    while len(text) < SYSTEM_CHARACTERS[role]:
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


def call(url, role, rng):
    """Returns the answer's `usage`."""
    messages = [{"role": "system", "content": system_prompt(role)}, {"role": "user", "content": observation(rng)}]
    body = {"model": "main", "messages": messages, "temperature": 0, "max_tokens": ANSWER_TOKENS}
    response = requests.post(f"{url}/v1/chat/completions", json=body, timeout=900)
    response.raise_for_status()
    return response.json()["usage"]


def calls_of(bot, number):
    """The role and the source of observations for each of a bot's calls in one round."""
    rng = random.Random(f"{SEED}/{number}/{bot}")
    roles = list(SYSTEM_CHARACTERS)
    start = bot % len(roles)  # bots are never in step with each other
    return [(role, rng) for role in roles[start:] + roles[:start]]


def play_round(url, number, bots):
    """`number` chooses the observations, so no server may be given the same one twice."""

    def play(bot):
        return [call(url, role, rng) for role, rng in calls_of(bot, number)]

    started = time.perf_counter()
    with ThreadPoolExecutor(bots) as pool:
        usages = [usage for played in pool.map(play, range(bots)) for usage in played]
    tokens = (sum(usage[key] for usage in usages) for key in ("prompt_tokens", "completion_tokens"))
    return Round(time.perf_counter() - started, *tokens)
