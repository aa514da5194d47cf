"""The real game data of a version, as the body hands it to the mind."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses
from tests.support.sandbox import node_launch


def run_node(script):
    """The value of a JavaScript function body, in which `body(name)` gives a module of the bot's body."""
    launch = node_launch(Path(__file__).with_name("body_call.js"))
    env = {**os.environ, **launch.env}
    return json.loads(subprocess.run([*launch.command, script], env=env, stdout=subprocess.PIPE, check=True).stdout)


@cache
def game_data(version="1.18.2"):
    return run_node(f"return body('knowledge').knowledge(require('minecraft-data')('{version}'))")


@cache
def knowledge(version="1.18.2"):
    return Knowledge(game_data(version))


def sensed(**changes):
    """A message of senses: a healthy bot on dry land, but for `changes`."""
    calm = {"position": [0, 64, 0], "yaw": 0, "health": 20, "food": 20, "inventory": {}, "free_slots": 36}
    return {**calm, "swimming": False, "submerged": False, "creatures": [], **changes}


def senses(**changes):
    return Senses.parse(sensed(**changes))


def creature(kind, name, distance=3):
    return {"id": 7, "kind": kind, "name": name, "position": [distance, 64, 0], "distance": distance}
