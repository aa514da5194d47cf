"""The default bot plays at once in a world that the panel made, and asks in any other."""

import shutil

import pytest

from tests.stacks.bots.game import Game
from tests.support.sandbox import SandboxServer

pytestmark = pytest.mark.slow

DEFAULT = {"scout": {"asks_first": True}}


def question(game):
    (notice,) = game.wait_for("scout", game.stack.notices)
    assert game.supervisor.status("scout").pid is None
    return notice


def test_it_asks_once_for_an_external_server_and_a_bot_that_was_asked_for_does_not(tmp_path):
    with SandboxServer(tmp_path, view_distance=2) as server:
        external = {"flavour": "external", "address": f"localhost:{server.port}"}
        with Game(tmp_path / "data", {**DEFAULT, "miner": {}}, **external) as game:
            game.wait_for_state("miner")
            question(game).action()
            game.wait_for_state("scout")
            assert not game.stack.notices()
        with Game(tmp_path / "data", DEFAULT, **external) as game:
            game.wait_for_state("scout")


@pytest.mark.parametrize("over_the_old_one", [False, True])
def test_it_plays_in_a_new_world_and_asks_for_one_that_is_copied_in(tmp_path, over_the_old_one):
    with SandboxServer(tmp_path, level_seed=2, view_distance=2):
        pass
    with Game(tmp_path / "data", DEFAULT, seed="1") as game:
        game.wait_for_state("scout")
        world = game.server.folder.world
        with game.supervisor.held(["minecraft"], "the world is being replaced"):
            if not over_the_old_one:
                shutil.rmtree(world)
            shutil.copytree(tmp_path / "world", world, dirs_exist_ok=True)
        assert question(game).button == "Let scout play here"
        game.supervisor.stop("scout")
        game.wait_for("scout", lambda: not game.stack.notices())
