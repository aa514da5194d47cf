import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacks.minecraft import players
from stacks.minecraft.console import Event, Kind, kind_of, parse
from stacks.minecraft.diagnoses import diagnoses
from stacks.minecraft.log_problems import LogProblems
from stacks.minecraft.watcher import ServerWatcher
from tests.stacks.minecraft.rig import write
from tests.support.waiting import wait_for

PREFIXES = [
    "[12:00:00] [Server thread/INFO]: ",
    "[12:00:00 INFO]: ",
    "> \r\x1b[K[12:00:00 INFO]: \x1b[93m",
    "[12:00:00] [Server thread/INFO] [minecraft/DedicatedServer]: ",
    "[12:00:00] [Server thread/INFO] (Minecraft) ",
    "[25Dec2026 12:00:00.123] [Server thread/INFO] [net.minecraft.server.MinecraftServer/]: ",
    "2013-07-01 12:00:00 [INFO] ",
]
MESSAGES = {
    "Starting minecraft server version 26.1-rc-1": Event(Kind.VERSION, text="26.1-rc-1"),
    'Done (3.500s)! For help, type "help"': Event(Kind.READY),
    'Done (3,500s)! For help, type "help" or "?"': Event(Kind.READY),
    "Preparing spawn area: 12%": Event(Kind.PROGRESS, text="Preparing spawn area: 12%"),
    "Steve[/127.0.0.1:9864] logged in with entity id 131 at (1.5, 64.0, -2.5)": Event(Kind.JOINED, "Steve"),
    "Steve[/[::1]:9864] logged in with entity id 1 at ([world]1.5, 64.0, -2.5)": Event(Kind.JOINED, "Steve"),
    ".Bed_Rock[IP hidden] logged in with entity id 1 at (0.0, 0.0, 0.0)": Event(Kind.JOINED, ".Bed_Rock"),
    "Steve (formerly known as Bob) joined the game": Event(Kind.JOINED, "Steve"),
    "System chat: Steve joined the game": Event(Kind.JOINED, "Steve"),
    "Steve lost connection: Disconnected": Event(Kind.LEFT, "Steve"),
    "Steve left the game": Event(Kind.LEFT, "Steve"),
    "<Steve> hi": Event(Kind.CHAT, "Steve", "hi"),
    "[Not Secure] <Steve> hi": Event(Kind.CHAT, "Steve", "hi"),
    "Automatic saving is now disabled": Event(Kind.SAVING_OFF),
    "Saving is already turned on": Event(Kind.SAVING_ON),
    "Saved the world": Event(Kind.SAVED),
    "System chat: Saved the game": Event(Kind.SAVED),
    "There are 1 of a max of 20 players online: Steve": Event(Kind.PLAYER_COUNT),
    "There are 0/20 players online:": Event(Kind.PLAYER_COUNT),
    "Whitelist is now turned on": Event(Kind.ALLOWLIST, text="on"),
    "[Al: Whitelist is now turned off]": Event(Kind.ALLOWLIST, text="off"),
    "Turned off the whitelist": Event(Kind.ALLOWLIST, text="off"),
    "Disconnecting Al (/127.0.0.1:5): You are not white-listed on this server!": Event(Kind.TURNED_AWAY, "Al"),
    "Al (/127.0.0.1:5) lost connection: You are not whitelisted on this server!": Event(Kind.TURNED_AWAY, "Al"),
    "Disconnecting com.mojang.authlib.GameProfile@1f[id=<null>,name=Al,properties={},legacy=false] (/127.0.0.1:5): "
    "You are not white-listed on this server!": Event(Kind.TURNED_AWAY, "Al"),
    "Couldn't load chunk [1, -2]": Event(Kind.DAMAGE, text="Couldn't load chunk [1, -2]"),
    "Chunk [1, -2] header is truncated": Event(Kind.DAMAGE, text="Chunk [1, -2] header is truncated"),
    "Chunk 1,2 in r.0.0.mca is damaged": Event(Kind.DAMAGE, text="Chunk 1,2 in r.0.0.mca is damaged"),
    "Failed to store chunk [1, -2]": Event(Kind.WRITE_FAILED, text="Failed to store chunk [1, -2]"),
    'Done preparing level "world" (1.2s)': None,
    "Done (1.2s)! Run /geyser help for help!": None,
    "[Eve: Gave 2 [stick] to andy]": None,
    "[Eve: Saved the game]": None,
    "System chat: <Eve> hi": None,
    'System chat: Done (3.500s)! For help, type "help"': None,
}
SPOOFS = ["<Eve> Steve left the game", "[Not Secure] <Eve> Saved the game", "* Eve joined the game"]
FAILURES = [
    "You need to agree to the EULA",
    "**** FAILED TO BIND TO PORT!",
    "/w/session.lock: already locked",
    "java.lang.OutOfMemoryError",
    "Failed to load datapacks, can't proceed with server load",
    "Task #1 for Shop v1 generated an exception",
    "WARN] ",
    "Average time per tick: 900ms",
]
SPEAKERS = [
    "<Eve> ",
    "[Not Secure] <Eve> ",
    "* Eve ",
    "[Eve] ",
    "[Not Secure] [Server] ",
    "Eve issued server command: /",
]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_messages_under_each_prefix(prefix):
    assert {message: parse(prefix + message) for message in MESSAGES} == MESSAGES


def test_a_line_with_no_prefix_is_no_event():
    assert not any(map(parse, MESSAGES))


@given(
    st.sampled_from(PREFIXES),
    st.sampled_from(SPEAKERS),
    st.lists(st.sampled_from([*MESSAGES, *PREFIXES, *FAILURES, "]: ", "> ", ") "]) | st.text(max_size=5), max_size=3),
)
def test_nothing_that_a_player_says_is_an_event_or_a_diagnosis(prefix, speaker, said):
    line = prefix + speaker + "".join(said)
    assert kind_of(line) in (None, Kind.CHAT)
    assert not any(diagnosis.pattern.search(line) for diagnosis in diagnoses(1))
    problems = LogProblems()
    problems.read(line)
    assert problems.found == []


@pytest.mark.slow
def test_chat_does_not_change_the_player_list(rig):
    rig.start().type("test-log Steve joined the game")
    for spoof in [*SPOOFS, "[Eve: Gave 2 [stick] to andy]", "Alex joined the game"]:
        rig.type(f"test-log {spoof}")
    wait_for(lambda: "Alex" in rig.status.published["players"])
    assert rig.stack.players() == rig.status.published["players"] == ["Alex", "Steve"]
    rig.supervisor.stop("minecraft")
    assert rig.wait("stopped").published["players"] == rig.stack.players() == []


def test_a_failed_write_is_remembered_until_a_whole_save_succeeds():
    watcher = ServerWatcher(None, None, ())
    saving = "Saving the game (this may take a moment!)"
    for message in (saving, "Failed to store chunk [0, 0]", "Saved the game"):
        watcher.line(PREFIXES[0] + message)
    assert watcher.save_failure == "Failed to store chunk [0, 0]"
    for message in (saving, "Saved the game"):
        watcher.line(PREFIXES[0] + message)
    assert watcher.save_failure is None


@pytest.mark.slow
def test_an_operator_grant_is_revoked_whether_the_server_runs_or_not(rig):
    rig.configure(run=False)
    write(rig.folder, {"ops.json": '[{"name": "Voyager"}, {"name": "Eve"}]'})
    rig.stack.revoke_op("voyager")
    assert players.listed(rig.folder)["operators"] == ["Eve"]
    rig.supervisor.start("minecraft")
    rig.wait("running")
    rig.stack.revoke_op("Eve")
    rig.wait_for_log("Did: deop Eve")


@pytest.mark.slow
def test_an_operator_is_made_on_joining(rig):
    rig.start().stack.grant_op("voyager")
    rig.type("test-log Eve joined the game")
    rig.type("test-log voyager joined the game")
    rig.wait_for_log("Did: op voyager")
    assert rig.log().count("Did: op") == 1


@pytest.mark.parametrize(("name", "reason"), [("@a", ""), ("Eve\nstop", ""), ("a b", ""), ("", ""), ("Eve", "x\nstop")])
@pytest.mark.slow
def test_a_name_or_reason_cannot_add_to_a_command(rig, name, reason):
    with pytest.raises(ValueError, match=r"no player's name|one line"):
        rig.configure(run=False).stack.manage_player("kick", name, reason)
