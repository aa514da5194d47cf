"""The console speaks vanilla's words, so that the panel's one parser understands it."""

import json
import random

import pytest
from mcstatus import JavaServer

from stacks.minecraft.console import Event, kind_of, parse
from stacks.minecraft.log_rules import LineKind
from tests.support.sandbox import PREFIX, Client

pytestmark = pytest.mark.slow


def events(server):
    return [event for event in map(parse, server.output) if event]


def test_the_panel_understands_start_join_chat_and_leave(shared_server):
    with Client(shared_server.port, "Guest") as guest:
        guest.chat("Bob joined the game")
        shared_server.wait_for_line("<Guest>")
    shared_server.wait_for_line("Guest left")
    seen = events(shared_server)
    assert seen[:2] == [Event(LineKind.VERSION, text="1.18.2"), Event(LineKind.READY)]
    assert [event.kind for event in seen if event.player == "Guest"] == [
        *[LineKind.JOINED] * 2,
        LineKind.CHAT,
        *[LineKind.LEFT] * 2,
    ]
    assert not [event for event in seen if event.player == "Bob"]


def test_the_saving_commands_answer_in_order(shared_server):
    before = len(shared_server.output)
    shared_server.send("save-off\nsave-off\nsave-all flush\nsave-on\nsave-on")
    shared_server.wait_for_line("Saving is already turned on", before)
    assert [kind_of(line) for line in shared_server.output[before:]] == [
        *[LineKind.SAVING_OFF] * 2,
        LineKind.SAVING,
        LineKind.SAVED,
        *[LineKind.SAVING_ON] * 2,
    ]


def test_list_and_the_status_ping_name_the_players(shared_server, alex):
    assert shared_server.command("list", "There") == "There are 1 of a max of 20 players online: Alex"
    status = JavaServer("127.0.0.1", shared_server.port, timeout=30).status()
    assert (status.version.name, [player.name for player in status.players.sample]) == ("1.18.2", ["Alex"])


def test_say_reaches_the_players_as_text(shared_server, alex):
    shared_server.command('say back in {"5"} s', r"\[Server\] back in")
    assert alex.wait_for_event("message", "back in") == '[Server] back in {"5"} s'


def test_op_works_on_absent_players_and_is_kept_as_vanilla_keeps_it(shared_server):
    assert shared_server.command("op Notch", "Made") == "Made Notch a server operator"
    entry = json.loads((shared_server.folder / "ops.json").read_text())[-1]
    assert (entry["name"], entry["uuid"]) == ("Notch", "b50ad385-829d-3141-a216-7e7d7539ba7f")
    shared_server.command("op Notch", "Nothing changed")
    shared_server.command("deop Notch", "Made Notch no longer")
    assert "Notch" not in (shared_server.folder / "ops.json").read_text()


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("dance", "Unknown or incomplete command"),
        ("constructor", "Unknown or incomplete command"),
        (b"\xff\x00\xfe", "Unknown or incomplete command"),
        ("say", "Incorrect argument for command. Usage: say <message>"),
        pytest.param("say " + "a" * 1_000_000, "A command may have up to 4096 characters", id="long"),
        ("setblock 1 1 1 not_a_block", "Unknown block type"),
        ("setblock 1 1 1 oak_log[axis=w]", "Block minecraft:oak_log does not accept"),
        ("setblock 1 999 1 stone", "That position is out of this world"),
        ("tp Alex NaN 0 0", "Expected a coordinate"),
        ("tp Alex 99999999999 0 0", "That position is out of this world"),
        ("give Alex __proto__", "Unknown item"),
        ("give Alex dirt 0", "Incorrect argument"),
        ("give Alex dirt 6401", "Can't give more than 6400"),
        ("kill Nobody", "No player was found"),
        ("op ../../etc", "That player does not exist"),
    ],
)
def test_bad_input_is_explained(shared_server, alex, line, answer):
    assert shared_server.command(line, answer)


def test_random_commands_neither_fail_nor_forge_a_line(shared_server, alex):
    commands = ["give", "setblock", "tp", "say", "msg", "list", "seed", "help", "pardon", "deop", "/", ""]
    words = [
        "Alex",
        "@a",
        "@s",
        "~",
        "~-1",
        "0",
        "-1",
        "1e9",
        ".5",
        "air",
        "chest",
        "chest[",
        "toString",
        "§",
        "\u2028",
    ]
    dice = random.Random(1)
    for _ in range(1500):
        shared_server.send(" ".join([dice.choice(commands), *dice.choices(words, k=dice.randrange(5))]))
    shared_server.command("say the end", r"\[Server\] the end")
    assert not [line for line in shared_server.output if "/ERROR]" in line or not PREFIX.match(line)]
    assert alex.wait_for_event("message", "the end")
