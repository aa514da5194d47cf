"""Changing the settings of a running deck."""

import os

import pytest
from pydantic import SecretStr

from common.errors import Question
from panel.actions import settings
from panel.callers import ADMIN
from panel.deck import Deck
from panel.settings.configuration import Configuration
from panel.settings.model import SettingsError
from tests.support.folders import contents_under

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


KEYED = {"brain.remote.url": "http://127.0.0.1:9/v1", "brain.remote.api_key": SecretStr("sk-typed-key")}


def key_of(deck):
    key = deck.settings.brain.remote.api_key
    return key and key.get_secret_value()


def notices(deck):
    return " ".join(notice.text for notice in deck.notices())


def test_a_typed_key_outlives_a_restart_and_is_nowhere_in_the_clear(open_deck, tmp_path):
    settings.change_many(open_deck(PANEL_PASSWORD="word"), ADMIN, KEYED)
    deck = open_deck(PANEL_PASSWORD="word", CRAFTDECK_SECRET="added later")
    assert (key_of(deck), notices(deck)) == ("sk-typed-key", "")
    shown = deck.configuration.editable_text(str) + str(deck.configuration.values_in_force(str))
    files = b"".join(contents_under(tmp_path / "data").values())
    assert "sk-typed" not in shown + files.decode(errors="replace") + deck.supervisor.masked("sk-typed-key")
    (event,) = [event for event in deck.supervisor.events.after() if event.kind == "settings"]
    assert (event.actor, "API key" in event.text) == ("admin", True)


@pytest.mark.parametrize(
    "changes",
    [{"brain.remote.url": "http://127.0.0.1:8/v1"}, {"brain.remote.url": None, "brain.remote.preset": "openai"}],
)
def test_a_typed_key_is_sent_to_no_other_address(open_deck, changes):
    deck = open_deck(PANEL_PASSWORD="word")
    settings.change_many(deck, ADMIN, KEYED)
    settings.change_many(deck, ADMIN, changes)
    assert (key_of(deck), "typed for another address" in notices(deck)) == (None, True)
    settings.undo(deck, ADMIN, deck.last_change.id)
    assert key_of(deck) == "sk-typed-key"
    assert key_of(open_deck(PANEL_PASSWORD="word", BRAIN_BASE_URL="http://127.0.0.1:8")) is None


def test_a_typed_key_outlives_a_new_password_until_it_is_forgotten(open_deck):
    settings.change_many(open_deck(), ADMIN, KEYED)
    for variables in ({}, {"PANEL_PASSWORD": "old"}, {"PANEL_PASSWORD": "new"}):
        deck = open_deck(**variables)
        assert (key_of(deck), notices(deck)) == ("sk-typed-key", "")
    settings.change(deck, ADMIN, "brain.remote.api_key", None)
    assert key_of(open_deck()) is None


@pytest.mark.parametrize("key", ["panel.password", "panel.viewer_key", "services.map.env.TOKEN", "minecraft.java"])
def test_only_the_keys_of_endpoints_and_alerts_can_be_typed(open_deck, key):
    with pytest.raises(SettingsError, match="only in the file on disk"):
        settings.change_many(open_deck(), ADMIN, {key: SecretStr("x")})


def test_changes_are_undone_last_first_and_once_each(open_deck):
    deck = open_deck()
    deck.change("services.map", None)
    removal = deck.last_change
    deck.change("restart.factor", 3)
    factor = deck.last_change
    with pytest.raises(SettingsError, match="another has followed"):
        deck.undo(removal.id)
    deck.undo(factor.id)
    with pytest.raises(SettingsError, match="has been undone"):
        deck.undo(factor.id)
    deck.undo(removal.id)
    assert ("map" in deck.supervisor.statuses(), open_deck().configuration.overlay) == (True, {})


@pytest.mark.parametrize("needs", ["[nothing]", "[web]"])
def test_a_problem_between_sections_is_laid_to_the_line_that_was_edited(open_deck, needs):
    deck = open_deck()
    deck.change("services.web.needs", ["map"])
    text = deck.configuration.editable_text(str)
    edited = text.replace("  map:\n", f"  map:\n    needs: {needs}\n")
    with pytest.raises(SettingsError, match=f"line {edited.splitlines().index(f'    needs: {needs}') + 1}:"):
        settings.edit(deck, ADMIN, text, edited)


def test_a_service_of_the_file_that_was_removed_can_be_brought_back(open_deck):
    open_deck().change("services.map", None)
    deck = open_deck()
    deck.adopt(lambda current: current.without_change(("services", "map")))
    assert ("map" in deck.supervisor.statuses(), deck.configuration.overlay) == (True, {})


def test_a_component_that_returns_is_started_or_stopped_as_it_was(open_deck, tmp_path):
    (tmp_path / "craftdeck.yaml").write_text(FILE.replace(", autostart: off", ""))
    deck = open_deck()
    deck.supervisor.stop("map")
    for bring_back in (
        lambda: deck.undo(deck.last_change.id),
        lambda: settings.revert(deck, ADMIN, "services"),
    ):
        deck.change("services", None)
        bring_back()
        assert {name: status.wanted for name, status in deck.supervisor.statuses().items()} == {
            "map": False,
            "web": True,
        }


def test_a_changed_folder_of_backups_is_refused_until_a_restart(open_deck, tmp_path):
    deck = open_deck()
    (tmp_path / "craftdeck.yaml").write_text(FILE + "backups: {folder: bucket}\n")
    with pytest.raises(SettingsError, match="takes a restart"):
        deck.reload()


def test_every_way_to_a_real_server_in_a_space_with_no_store_asks_first(open_deck, tmp_path):
    def asks(action, *arguments):
        with pytest.raises(Question, match="loses the world of Paper") as asked:
            action(deck, ADMIN, *arguments)
        assert deck.settings.minecraft.flavour == "sandbox"
        asked.value.go_ahead()
        assert deck.settings.minecraft.flavour == "paper"
        settings.change(deck, ADMIN, "minecraft.flavour", "sandbox")

    (tmp_path / "craftdeck.yaml").write_text("{minecraft: {flavour: paper, autostart: off}, relays: {}, bots: {}}")
    deck = open_deck(SPACE_ID="me/deck", CRAFTDECK_HOST="127.0.0.1")
    settings.change(deck, ADMIN, "minecraft.seed", "1")  # one who runs Paper is not asked again
    settings.change(deck, ADMIN, "minecraft.flavour", "sandbox")
    asks(settings.undo, deck.last_change.id)
    asks(settings.change, "minecraft.flavour", "paper")
    asks(settings.revert, "minecraft.flavour")
    asks(settings.edit, "minecraft: {flavour: sandbox}", "minecraft: {flavour: paper}")
