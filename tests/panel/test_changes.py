"""Changing the settings of a running deck."""

import os

import pytest

from panel.deck import Deck
from panel.settings.configuration import Configuration
from panel.settings.model import SettingsError

FILE = """\
minecraft: {enabled: off}
services:
  map: {command: [sleep, 600], autostart: off}
  web: {command: [sleep, 600], autostart: off}
"""


@pytest.fixture
def open_deck(tmp_path):
    """Closes the deck that is open, as a restart of the panel would."""
    decks = []
    (tmp_path / "craftdeck.yaml").write_text(FILE)

    def open_deck(**variables):
        while decks:
            decks.pop().close()
        paths = {"CRAFTDECK_CONFIG": str(tmp_path / "craftdeck.yaml"), "CRAFTDECK_DATA": str(tmp_path / "data")}
        decks.append(Deck(Configuration.load({"PATH": os.environ["PATH"], **paths, **variables})))
        return decks[0]

    yield open_deck
    decks.pop().close()


def test_a_file_that_conflicts_with_the_panels_changes_loses_none_of_them(open_deck, tmp_path):
    deck = open_deck()
    deck.change("services.web.needs", ["map"])
    (tmp_path / "craftdeck.yaml").write_text(FILE.replace("map:", "atlas:"))
    for _ in ("while they are in force", "after a start without them"):
        with pytest.raises(SettingsError, match=r"(?s)conflicts.*web needs map"):
            deck.reload()
        deck = open_deck()
    assert "not in force" in deck.notices()[0].text
    (tmp_path / "craftdeck.yaml").write_text(FILE)
    deck.reload()
    assert (deck.settings.services["web"].needs, deck.notices()) == (["map"], [])
