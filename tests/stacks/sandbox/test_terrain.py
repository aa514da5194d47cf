"""The land that a seed makes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.sandbox import Client, SandboxServer, node_launch

pytestmark = pytest.mark.slow

VIEW = """
    const hash = require('node:crypto').createHash('sha256')
    for (const [x, z] of [[0, 0], [-1, -1], [1, 0]]) hash.update((await until(() => bot.world.getColumn(x, z))).dump())
    return hash.digest('hex')"""


def survey(*seeds):
    launch = node_launch(Path(__file__).with_name("survey.js"))
    return json.loads(subprocess.check_output([*launch.command, *map(str, seeds)], env={**os.environ, **launch.env}))


def view_of(folder, seed):
    with SandboxServer(folder, level_seed=seed) as server, Client(server.port) as alex:
        server.command("tp Alex 0 200 0", "Teleported")
        return server.command("seed", "Seed"), alex.run(VIEW)


def test_a_seed_makes_one_world_and_a_world_keeps_its_seed(tmp_path):
    seed, land = view_of(tmp_path / "a", "hello")
    assert seed == "Seed: [99162322]"  # Java's hash of the text
    assert view_of(tmp_path / "b", 99162322) == (seed, land)
    assert view_of(tmp_path / "a", 5) == (seed, land)


def test_every_spawn_has_wood_food_and_ore_nearby():
    for seed, found in enumerate(survey(*range(40))):
        blocks = set(found["blocks"])
        assert {"coal_ore", "iron_ore", "melon"} <= blocks, seed
        assert any(name.endswith("_log") for name in blocks), seed


def test_the_land_is_that_of_format_1():
    """Unchanged chunks are not stored, so other land for the same seed would tear seams into existing worlds."""
    assert [found["digest"] for found in survey(1, -(2**63))] == ["38d0ae9f54de8bf0", "32b4d4497171da38"]
