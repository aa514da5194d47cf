"""Follows "Adding a bot" in docs/architecture.md, on a copy of the package."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.panel import ROOT, TEST_CACHE
from tests.support.waiting import free_port

RUN_A_DECK = """
import os
from panel.deck import Deck
from panel.settings.configuration import Configuration
from tests.support.waiting import wait_for

deck = Deck(Configuration.load(os.environ))
try:
    said = lambda: "<greeter> Good morning" in deck.supervisor.log("minecraft")
    wait_for(lambda: said() and deck.supervisor.status("greeter").state == "running", 180, deck.supervisor.statuses)
finally:
    deck.close()
"""


@pytest.mark.slow
def test_the_manuals_example_joins_the_server(tmp_path, monkeypatch):
    example = (ROOT / "docs" / "architecture.md").read_text().partition("## Adding a bot")[2].partition("\n## ")[0]
    shutil.copytree(ROOT / "stacks", tmp_path / "stacks")
    for file, code in re.findall(r"`(stacks/\S+)`:\n\n```\w+\n(.*?)```", example, re.DOTALL):
        (tmp_path / file).write_text(code)
    table = tmp_path / "stacks" / "bots" / "stack.py"
    text = table.read_text().replace("kind_table(Player,", "kind_table(Player, Greeter,")
    table.write_text(f"from stacks.bots.greeter import Greeter\n{text}")

    variables = {"GREETER_AUTOSTART": 1, "GREETER_TEXT": "Good morning", "SCOUT_AUTOSTART": 0, "RELAY_AUTOSTART": 0}
    variables |= {"MINECRAFT_SERVER_ONLY": 1, "CRAFTDECK_CACHE": TEST_CACHE, "PORT": free_port(), "PYTHONPATH": ROOT}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    subprocess.run([sys.executable, "-c", RUN_A_DECK], cwd=tmp_path, check=True, timeout=300)
