"""A change of settings is planned before it is applied, on a real deck with a stand-in server."""

import contextlib
import os
import socket
import sys

import pytest
import yaml

from panel.deck import Deck
from panel.settings.configuration import Configuration
from panel.settings.model import SettingsError
from stacks.plan import Plan
from tests.stacks.relays.rig import Player
from tests.support.waiting import NOWHERE, free_port, wait_for

IDLE = [sys.executable, "-S", "-c", "import signal; signal.pause()"]


def start_deck(tmp_path, config):
    (tmp_path / "craftdeck.yaml").write_text(yaml.safe_dump(config))
    variables = {"CRAFTDECK_CONFIG": tmp_path / "craftdeck.yaml", "CRAFTDECK_DATA": tmp_path / "data"}
    variables |= {"MINECRAFT_SERVER_ONLY": 1, "PATH": os.environ["PATH"]}
    return Deck(Configuration.load({name: str(value) for name, value in variables.items()}))


@pytest.fixture
def deck(tmp_path):
    config = {
        "minecraft": {"flavour": "external", "address": NOWHERE, "port": free_port()},
        "bots": {"scout": {"autostart": False}},
        "relays": {"relay": {}, "spare": {"port": free_port(), "autostart": False}},
        "services": {
            "map": {"command": IDLE, "needs": ["relay"]},
            "tiles": {"command": IDLE, "needs": ["map"]},
        },
    }
    deck = start_deck(tmp_path, config)
    wait_for(lambda: deck.supervisor.status("tiles").state == "running", what=deck.supervisor.statuses)
    yield deck
    deck.close()


def plan(deck, key, value):
    return deck.plan(deck.configuration.with_change(key, value))


def pids(deck):
    return {name: status.pid for name, status in deck.supervisor.statuses().items() if status.pid}


def test_a_plan_names_what_a_change_would_do_and_does_none_of_it(deck):
    before, port = pids(deck), free_port()
    assert deck.plan(deck.configuration).sentences() == ["Changes nothing."]
    assert plan(deck, "bots.miner", {"kind": "player"}) == Plan(added=("miner",))
    assert plan(deck, "services.tiles", None) == Plan(removed=("tiles",))
    assert plan(deck, "relays.relay.banned_addresses", ["127.0.0.9"]) == Plan(live=("relay",))
    assert plan(deck, "alerts.repeat_after", 5) == Plan(live=("alerts",))
    assert plan(deck, "relays.spare.port", port) == Plan(live=("spare",))  # it is stopped, so nothing restarts
    assert plan(deck, "relays.spare.autostart", True) == Plan(started=("spare",))
    assert plan(deck, "services.map.autostart", False) == Plan(stopped=("map", "tiles"))
    moved = plan(deck, "relays.relay.port", port)
    assert moved.sentences() == ["Restarts relay, map, tiles."]
    assert pids(deck) == before and not deck.context.overlay_file.exists()

    deck.change("relays.relay.port", port)
    wait_for(lambda: all(pids(deck).get(name) not in (None, before[name]) for name in moved.restarted))


def test_the_server_allows_for_bots_and_relays_and_a_pair_that_cannot_work_is_named(deck, monkeypatch):
    planned, real = [], deck.stacks.minecraft.plan
    monkeypatch.setattr(deck.stacks.minecraft, "plan", lambda *given: planned.append(real(*given)) or planned[-1])
    proposed = deck.configuration.with_change("relays.via", {"kind": "viaproxy", "heap_mb": 800})
    proposed = proposed.with_change("bots", {"v": {"kind": "voyager"}, "off": {"kind": "altoclef", "autostart": False}})
    assert not deck.plan(proposed).problems
    [server] = planned
    assert {name: str(each) for name, each in server.compatibility.support.items()} == {
        "v": "1.17 to 1.21.10",
        "via": "up to 26.3",
    }
    assert server.reserved_memory >> 20 == 1024 + 1000 + 50  # Voyager, ViaProxy and the gate
    [problem] = deck.plan(proposed.with_change("minecraft.version", "26.1")).problems
    assert problem == "v cannot run. It supports Minecraft 1.17 to 1.21.10, and the server is 26.1."


def test_a_ban_reaches_the_gate_after_a_refused_change(deck):
    with pytest.raises(SettingsError, match="map needs relay"):
        deck.change("relays.relay", None)
    deck.change("relays.relay.banned_addresses", ["127.0.0.9"])

    def answer():
        address = ("127.0.0.1", deck.settings.minecraft.port)
        return Player(socket.create_connection(address, 30, ("127.0.0.9", 0)), "Alex", b"").answer

    wait_for(lambda: "banned" in (answer() or ""))


def test_a_setup_command_runs_once_and_again_by_its_button(tmp_path):
    service = {"command": ["./made"], "setup": ["sh", "-c", "echo ran >> runs"], "restart": {"initial": 100}}
    config = {"minecraft": {"enabled": False}, "bots": {}, "relays": {}, "services": {"map": service}}
    with contextlib.closing(start_deck(tmp_path, config)) as deck:

        def button():
            return wait_for(lambda: [each for each in deck.notices() if each.button == "Run setup again"])[0]

        again = button()
        deck.supervisor.retry("map")
        button()
        assert (tmp_path / "runs").read_text() == "ran\n"
        again.action()
        wait_for(lambda: (tmp_path / "runs").read_text() == "ran\nran\n")
