"""Who gets in, what they may do, and what they see of each other."""

import socket

import pytest

from tests.support.sandbox import Client

pytestmark = pytest.mark.slow


def refusal_of(server, name):
    with Client(server.port, name, spawn=False) as client:
        return client.wait_for_event("kicked")


def test_players_see_each_other_come_move_and_go(stage):
    alex = stage.player
    with Client(stage.server.port, "Steve") as steve:
        assert steve.run("return Object.keys(bot.players).sort()") == ["Alex", "Steve"]
        stage.bring(steve, (2, 0, 0))
        for viewer, name, x in [(alex, "Steve", 2), (steve, "Alex", 0)]:
            viewer.run(
                f"await until(() => bot.players.{name}?.entity?.position.floored().equals({stage.vector(x, 0, 0)}))"
            )
        steve.chat("hello")
        assert alex.wait_for_event("message", "hello") == "<Steve> hello"
    alex.run("await until(() => !bot.players.Steve && !bot.nearestEntity(entity => entity.type === 'player'))")


def test_a_newcomer_sees_a_player_who_stands_still(stage):
    stage.respawn()
    with Client(stage.server.port, "Newcomer") as newcomer:
        assert newcomer.run("return (await until(() => bot.players.Alex?.entity)).type") == "player"


@pytest.mark.parametrize(("name", "why"), [("ALEX", "already taken"), ("a b", "Invalid")])
def test_a_taken_or_invalid_name_is_refused_and_its_holder_stays(shared_server, alex, name, why):
    assert why in refusal_of(shared_server, name)
    assert "Alex" in shared_server.command("list", "There are")
    assert alex.events("end") == []


def test_only_operators_may_kill(shared_server, alex):
    deaths = len(alex.events("death"))
    with Client(shared_server.port, "Rival") as rival:
        rival.chat("/kill Alex")
        rival.wait_for_event("message", "Unknown or incomplete command")
        shared_server.command("say nobody died", r"\[Server\]")
        alex.wait_for_event("message", "nobody died")
        assert len(alex.events("death")) == deaths
        shared_server.command("op Rival", "Made")
        # mineflayer confirms its respawn late, which must not undo what the next test does.
        alex.run("bot.once('forcedMove', () => (bot.deathConfirmed = true))")
        rival.chat("/kill Alex")
        assert rival.wait_for_event("message", "Killed Alex")
        assert shared_server.wait_for_line(r"\[Rival: Killed Alex\]")
    alex.run("await until(() => bot.deathConfirmed)")


def test_a_ban_lasts_until_the_pardon(shared_server):
    with Client(shared_server.port, "Vandal") as vandal:
        shared_server.command("ban Vandal dug up the spawn", "Banned")
        vandal.wait_for_event("kicked", "banned")
    assert "dug up the spawn" in refusal_of(shared_server, "Vandal")
    shared_server.command("pardon Vandal", "Unbanned")
    assert "Vandal" not in (shared_server.folder / "banned-players.json").read_text()


def test_the_whitelist_admits_only_those_on_it(shared_server):
    shared_server.command("whitelist add Friend", "Added")
    shared_server.command("whitelist on", "Whitelist")
    try:
        with Client(shared_server.port, "Friend"):
            assert "not white-listed" in refusal_of(shared_server, "Stranger")
    finally:
        shared_server.command("whitelist off", "Whitelist")


def test_a_flood_of_chat_costs_the_connection(shared_server):
    with Client(shared_server.port, "Chatty") as chatty:
        chatty.run("for (let i = 0; i < 30; i++) bot.chat('spam')")
        assert chatty.wait_for_event("kicked", "Kicked for spamming")


@pytest.mark.parametrize("data", [b"\xff" * 64, b"\x03\x7f\x01\x02", b"\xff\xff\x7f" + bytes(200_000)], ids=len)
def test_bytes_that_are_no_packets_disturb_nobody(stage, data):
    with socket.create_connection(("127.0.0.1", stage.server.port), timeout=30) as connection:
        try:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass
        except OSError as error:  # being hung up on is as good an answer
            assert not isinstance(error, TimeoutError)
    stage.settle()
    assert stage.player.events("end") == []
