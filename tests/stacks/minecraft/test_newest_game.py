"""The version that a new Paper server really gets is newer than any that flying-squid or the sandbox serves."""

import re
from pathlib import Path

import pytest

from stacks.node import mineflayer_versions
from tests.stacks.bots.game import Game
from tests.support.panel import TEST_CACHE
from tests.support.sandbox import Child, DirectPreparation, node_launch
from tests.support.waiting import free_port


class BareGame(Child):
    def __init__(self, version):
        self.port = free_port()
        self._spawn(node_launch(Path(__file__).with_name("bare_game.js")), str(self.port), version)
        self._wait(lambda: self.said("listening"), "its port", 120)

    def said(self, pattern):
        return re.search(pattern, "\n".join(self.output))


@pytest.mark.slow
def test_the_bot_joins_walks_and_digs_in_the_newest_version_that_it_is_said_to_support(tmp_path):
    newest = mineflayer_versions(TEST_CACHE, DirectPreparation()).only[-1]
    with (
        BareGame(newest) as server,
        Game(tmp_path, {"scout": {"goal": "sand"}}, flavour="external", address=f"127.0.0.1:{server.port}") as game,
    ):
        dug = game.wait_for("scout", lambda: server.said(r"dug the sand from x=([\d.]+)"))
        assert float(dug[1]) > 7  # it started at 4.5
        assert game.supervisor.status("scout").restarts == 0
