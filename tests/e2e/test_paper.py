"""The README's Paper command, from an empty cache, against download sites that list versions too new for the bot."""

import re
from pathlib import Path

import pytest

from stacks.node import installed_package
from tests.stacks.minecraft.mirror import Mirror
from tests.support.environments import copy_checkout, environment_with, pinned_packages
from tests.support.panel import ROOT
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
GAME = Path(__file__).with_name("paper_game.js")
PLAYABLE = "1.21.4"  # the newest that flying-squid serves


def test_the_readmes_paper_command_ends_with_a_bot_that_plays(start_panel, tmp_path):
    command = re.search(r"MINECRAFT_FLAVOUR=paper [\w= ]*make run", (ROOT / "README.md").read_text())[0]
    copy_checkout(tmp_path)
    environment_with(tmp_path / ".venv", pinned_packages(local=False))
    (tmp_path / ".venv" / "base").touch()  # so that make leaves out pip
    mirror = Mirror()
    try:
        versions = {"27.1": 25, "26.3": 25, "26.2": 25, PLAYABLE: 21, "1.20.4": 17}
        mirror.serve_paper(versions, unstable=["27.1"], game=GAME)
        mirror.serve_runtime(21)
        # A confined server may read what its command and its variables name.
        packages = {"NODE_PATH": str(installed_package(tmp_path / "cache", ""))}
        config = {"minecraft": {"sources": mirror.sources, "java_arguments": [f"-Dgame={GAME}"], "env": packages}}
        env = {"CRAFTDECK_CACHE": tmp_path / "cache"}
        panel = start_panel(config, folder=tmp_path, env=env, command=["env", *command.split()])
        server = panel.wait_for_state("minecraft", "running", timeout=600)
    finally:
        mirror.close()

    assert server["version"] == PLAYABLE
    assert re.search(r"not the newest, 27\.1, since \w+ supports", panel.log("minecraft"))
    [bot] = wait_for(lambda: panel.status("minecraft")["players"], 120, lambda: panel.log("minecraft"))
    panel.wait_for_state(bot, "running")
    first = wait_for(lambda: panel.status(bot)["player"]["position"])
    wait_for(lambda: panel.status(bot)["player"]["position"] != first, 120, lambda: panel.log(bot))
