"""The real game data of a version, as the body hands it to the mind."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from stacks.bots.player.component import BODY
from stacks.bots.player.knowledge import Knowledge
from stacks.bots.player.senses import Senses
from stacks.node import node_script
from tests.support.panel import TEST_CACHE


class _Installer:
    def progress(self, text):
        pass

    log = progress

    def run(self, launch, timeout=3600):
        subprocess.run(launch.command, cwd=launch.cwd, env={**os.environ, **launch.env}, check=True, timeout=timeout)


def node_launch(script, *arguments):
    """Runs a script of this folder, which finds the body's modules through BODY_FOLDER."""
    launch = node_script(Path(__file__).with_name(script), *arguments, cache=TEST_CACHE, preparation=_Installer())
    return launch.command, {**os.environ, **launch.env, "BODY_FOLDER": str(BODY.parent)}


@cache
def game_data(version="1.18.2"):
    command, env = node_launch("print_knowledge.js", version)
    return json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)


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
