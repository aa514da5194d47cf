import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacks.minecraft import players
from stacks.minecraft.console import Damage, Event, kind_of, parse
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.log_problems import LogProblems
from stacks.minecraft.log_rules import LineKind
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
    "Starting minecraft server version 26.1-rc-1": Event(LineKind.VERSION, text="26.1-rc-1"),
    'Done (3.500s)! For help, type "help"': Event(LineKind.READY),
    'Done (3,500s)! For help, type "help" or "?"': Event(LineKind.READY),
    "Preparing spawn area: 12%": Event(LineKind.PROGRESS, text="Preparing spawn area: 12%"),
    "Steve[/127.0.0.1:9864] logged in with entity id 131 at (1.5, 64.0, -2.5)": Event(LineKind.JOINED, "Steve"),
    "Steve[/[::1]:9864] logged in with entity id 1 at ([world]1.5, 64.0, -2.5)": Event(LineKind.JOINED, "Steve"),
    ".Bed_Rock[IP hidden] logged in with entity id 1 at (0.0, 0.0, 0.0)": Event(LineKind.JOINED, ".Bed_Rock"),
    "Steve (formerly known as Bob) joined the game": Event(LineKind.JOINED, "Steve"),
    "System chat: Steve joined the game": Event(LineKind.JOINED, "Steve"),
    "Steve lost connection: Disconnected": Event(LineKind.LEFT, "Steve"),
    "Steve left the game": Event(LineKind.LEFT, "Steve"),
    "Steve was slain by Zombie": Event(LineKind.DIED, "Steve", "Steve was slain by Zombie"),
    "System chat: Steve drowned": Event(LineKind.DIED, "Steve", "Steve drowned"),
    "Steve has made the advancement [Stone Age]": None,
    "Villager Villager['Farmer'/1] died, message: 'Farmer drowned'": None,
    "ThreadedAnvilChunkStorage (DIM-1): All chunks are saved": Event(LineKind.SAVE_DETAIL),
    "<Steve> hi": Event(LineKind.CHAT, "Steve", "hi"),
    "[Not Secure] <Steve> hi": Event(LineKind.CHAT, "Steve", "hi"),
    "Automatic saving is now disabled": Event(LineKind.SAVING_OFF),
    "Saving is already turned on": Event(LineKind.SAVING_ON),
    "Saved the world": Event(LineKind.SAVED),
    "System chat: Saved the game": Event(LineKind.SAVED),
    "There are 1 of a max of 20 players online: Steve": Event(LineKind.PLAYER_COUNT),
    "There are 0/20 players online:": Event(LineKind.PLAYER_COUNT),
    "Whitelist is now turned on": Event(LineKind.ALLOWLIST, text="on"),
    "[Al: Whitelist is now turned off]": Event(LineKind.ALLOWLIST, text="off"),
    "Turned off the whitelist": Event(LineKind.ALLOWLIST, text="off"),
    "Disconnecting Al (/127.0.0.1:5): You are not white-listed on this server!": Event(LineKind.TURNED_AWAY, "Al"),
    "Al (/127.0.0.1:5) lost connection: You are not whitelisted on this server!": Event(LineKind.TURNED_AWAY, "Al"),
    "Disconnecting com.mojang.authlib.GameProfile@1f[id=<null>,name=Al,properties={},legacy=false] (/127.0.0.1:5): "
    "You are not white-listed on this server!": Event(LineKind.TURNED_AWAY, "Al"),
    "Couldn't load chunk [1, -2]": Event(LineKind.DAMAGE, text="Couldn't load chunk [1, -2]"),
    "Chunk [1, -2] header is truncated": Event(LineKind.DAMAGE, text="Chunk [1, -2] header is truncated"),
    "Chunk 1,2 in r.0.0.mca is damaged": Event(LineKind.DAMAGE, text="Chunk 1,2 in r.0.0.mca is damaged"),
    "Failed to store chunk [1, -2]": Event(LineKind.WRITE_FAILED, text="Failed to store chunk [1, -2]"),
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
    "ERROR]: [ChunkLoadTask] ",
    "Average time per tick: 900ms",
]
SPEAKERS = [
    "<Eve> ",
    "[Not Secure] <Eve> ",
    "* Eve ",
    "[Eve] ",
    "[ChunkLoadTask] ",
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
    assert kind_of(line) in (None, LineKind.CHAT)
    problems = LogProblems()
    problems.read(line)
    assert problems.found == []


MOONRISE = "[ca.spottedleaf.moonrise.patches.chunk_system."
IO, LOAD = MOONRISE + "io.MoonriseRegionFileIO] ", MOONRISE + "scheduling.task.ChunkLoadTask] "
TASK = "for task: GenericDataLoadTask{class: a.B$C, world: %s, chunk: (14,-19), hashcode: 1, type: CHUNK_DATA}, data"
IO_TASK = "chunk data for task: Task for world: '%s' at (14,-19) type: CHUNK_DATA, hash: 9"


@pytest.mark.parametrize("prefix", ["[12:00:00 ERROR]: ", "[12:00:00] [Paper Common Worker #0/ERROR]: "])
@pytest.mark.parametrize(
    ("message", "chunk", "dimension"),
    [
        (IO + "Failed to decompress " + IO_TASK % "world_the_end", (14, -19), "world_the_end"),
        (IO + "Failed to read " + IO_TASK % "minecraft:the_nether", (14, -19), "minecraft:the_nether"),
        (LOAD + "Failed to load chunk data " + TASK % "minecraft:overworld", (14, -19), "minecraft:overworld"),
        (LOAD + "Failed to run parse poi data " + TASK % "world", (14, -19), "world"),
        (LOAD + "Failed to load entity data " + TASK % "world", (14, -19), "world"),
        ("[ChunkLoadTask] Failed to parse chunk data " + TASK % "My World", (14, -19), "My World"),
        ("Failed to read chunk data for task: Task for world: 'world' at 14,-19 poi: false", (14, -19), "world"),
        ("Couldn't load chunk [14, -19]", (14, -19), None),
        ("Chunk 14,-19 in world/region/r.0.-1.mca is damaged (incorrect header check).", (14, -19), "world"),
        (
            "Data for local chunk (14,13) could not be recovered in regionfile /s/world/DIM-1/region/r.0.-1.mca, it",
            (14, -19),
            "minecraft:the_nether",
        ),
        (
            "Region file ./w/dimensions/minecraft/the_end/poi/r.0.-1.mca has an invalid sector at index: 430; size",
            (14, -19),
            "minecraft:the_end",
        ),
        ("Corrupt regionfile header detected! Attempting for regionfile /s/w/region/r.0.-1.mca", None, "w"),
    ],
    ids=range(12),
)
def test_damage_is_found_with_its_place(prefix, message, chunk, dimension):
    event = parse(prefix + message)
    assert event.kind is LineKind.DAMAGE
    assert Damage.of(event.text) == Damage(event.text, chunk, (0, -1), dimension)


def test_only_the_servers_own_loggers_report_damage_or_a_failed_write():
    kinds = {
        IO + "Failed to write " + IO_TASK % "world": LineKind.WRITE_FAILED,
        "[ChunkHolderManager] Failed to save chunk (1,2) in world 'world'": LineKind.WRITE_FAILED,
        MOONRISE + "scheduling.NewChunkHolder] Failed to save poi data (1,2) in world 'w'": LineKind.WRITE_FAILED,
        "[BlueMap] Failed to load chunk (1,2)": None,
        "[Shop] Failed to save player data for Al": None,
    }
    assert {line: kind_of(f"[12:00:00 ERROR]: {line}") for line in kinds} == kinds


@pytest.mark.slow
def test_papers_reports_of_damage_reach_the_watcher_once_for_each_place(java_rig):
    rig = java_rig.start(flavour="paper")
    for line in ("test-damage 3,-40", "test-damage 3,-40", "test-damage 0,0", "test-fail-write"):
        rig.type(line)
    rig.ask("list", "players online")
    watcher = rig.stack.live.watcher
    assert [(each.chunk, each.dimension) for each in watcher.damage_reports] == [((3, -40), "world"), ((0, 0), "world")]
    assert "Failed to save chunk" in watcher.save_failure


@pytest.mark.slow
def test_joins_deaths_and_leaves_of_people_are_events_once_each(rig):
    rig.start(bots=["scout"])
    joins = ["Al[/127.0.0.1:1] logged in with entity id 1 at (0, 0, 0)", "Al joined the game", "scout joined the game"]
    deaths = ["Al fell from a high place", "Pig was slain by Al", "scout drowned", "<Al> Al drowned"]
    for line in (*joins, *deaths, "Al lost connection: Bye", "Al left the game", "Bo joined the game"):
        rig.type(f"test-log {line}")
    rig.supervisor.stop("minecraft")
    rig.wait("stopped")
    events = [(each.kind, each.actor, each.text) for each in rig.supervisor.events.after() if each.actor]
    assert events == [
        *[("join", "Al", "Al joined."), ("death", "Al", "Al fell from a high place."), ("leave", "Al", "Al left.")],
        *[("join", "Bo", "Bo joined."), ("leave", "Bo", "Bo left.")],
    ]


@pytest.mark.slow
def test_chat_does_not_change_the_player_list(rig):
    rig.start().type("test-log Steve joined the game")
    for spoof in [*SPOOFS, "[Eve: Gave 2 [stick] to andy]", "Alex joined the game"]:
        rig.type(f"test-log {spoof}")
    wait_for(lambda: "Alex" in rig.status.published["players"])
    assert rig.stack.players() == rig.status.published["players"] == ["Alex", "Steve"]
    rig.supervisor.stop("minecraft")
    assert rig.wait("stopped").published["players"] == rig.stack.players() == []


def test_a_failed_write_is_remembered_until_a_whole_save_succeeds(tmp_path):
    watcher = ServerWatcher(None, ServerFolder(tmp_path, "paper"), (), print)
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
    rig.stack.in_force.revoke_op("voyager")
    assert players.listed(rig.folder)["operators"] == ["Eve"]
    rig.supervisor.start("minecraft")
    rig.wait("running")
    rig.stack.in_force.revoke_op("Eve")
    rig.wait_for_log("Did: deop Eve")


@pytest.mark.slow
def test_an_operator_is_made_on_joining(rig):
    rig.start().stack.in_force.grant_op("voyager")
    rig.type("test-log Eve joined the game")
    rig.type("test-log voyager joined the game")
    rig.wait_for_log("Did: op voyager")
    assert rig.log().count("Did: op") == 1


@pytest.mark.parametrize(("name", "reason"), [("@a", ""), ("Eve\nstop", ""), ("a b", ""), ("", ""), ("Eve", "x\nstop")])
@pytest.mark.slow
def test_a_name_or_reason_cannot_add_to_a_command(rig, name, reason):
    with pytest.raises(ValueError, match=r"no player's name|one line"):
        rig.configure(run=False).stack.manage_player("kick", name, reason)
