import json
import shutil

import pytest
from pydantic import ValidationError

from stacks.bots.runners.mindcraft import MindcraftSettings
from tests.stacks.bots.runners.rig import NAME, STANDINS
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "mindcraft"
    for name in ("node_modules", "bots", "src/agent", "src/process"):
        (folder / name).mkdir(parents=True)
    for name in ("main", "settings", "src/agent/mindserver_proxy", "src/process/init_agent"):
        shutil.copy(STANDINS / "mindcraft" / f"{name.rpartition('/')[2]}.mjs", folder / f"{name}.js")
    (folder / "bots" / "execTemplate.js").touch()
    (folder / "package.json").write_text('{"type": "module"}')
    (folder / "keys.json").write_text('{"DEEPSEEK_API_KEY": "the operator\'s own"}')
    return folder


@pytest.fixture
def start(rig, folder):
    return lambda **entry: rig.apply(**{"kind": "mindcraft", "path": folder, **entry})


def settings_seen(rig):
    return json.loads(rig.supervisor.log(NAME, find="settings {").splitlines()[-1].partition("settings ")[2])


def test_it_plays_on_our_server_and_brain_and_leaves_the_installation_alone(rig, brain, start, folder):
    before = sorted(folder.rglob("*"))
    start(default_goal="Build a hut", model="deepseek/v9")
    rig.reaches("running")
    brain.reply("Agent executed: !collectBlocks and got: ok", "Agent executed: !endGoal and got: stopped")
    rig.shows(task="Build a hut", iterations=2, successes=1, last_command="!endGoal")
    assert brain.chats[0] == (f"Bearer token-of-{NAME}", {"model": "deepseek/v9", "messages": ["Build a hut"]})
    expected = {"port": rig.server.access.port, "auto_open_ui": False, "allow_insecure_coding": False, "mine": "kept"}
    assert (expected | {"only_chat_with": ["my_bot"]}).items() <= settings_seen(rig).items()
    wait_for(lambda: f"init_agent.js my_bot -p {settings_seen(rig)['mindserver_port']}" in rig.log())
    assert not rig.stack.notices()

    start(goal="Dig", default_goal="Build a hut", allow_code=True, obeys=["Alex"])
    rig.shows(task="Dig", iterations=0)
    assert {"allow_insecure_coding": True, "only_chat_with": ["Alex"]}.items() <= settings_seen(rig).items()
    assert len(json.loads((rig.memory / "memory.json").read_text())["turns"]) == 2
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize("strips_prefix", [False, True])
def test_every_version_asks_for_the_models_by_our_names(rig, brain, start, folder, strips_prefix):
    if strips_prefix:
        (folder / "src" / "models").mkdir(parents=True)
        (folder / "src" / "models" / "_model_map.js").touch()
    start()
    brain.reply("Hello")
    assert brain.chats[0][1]["model"] == "main"
    wait_for(lambda: "embeds with text-embedding-ada-002" in rig.log())
    start(embedding_model="openai/small")
    wait_for(lambda: "embeds with openai/small" in rig.log(), what=rig.log)


def test_a_model_that_reasons_past_the_probes_token_limit_counts_as_answering(rig, start):
    start(model="thinker")
    rig.reaches("running")


def test_the_console_talks_to_its_agent_and_its_status_has_the_agents_state(rig, start):
    start()
    rig.reaches("running")
    rig.type("Come here")
    rig.shows(last_said="the operator said Come here")
    rig.shows(position="1 64 -4", health=20, food=18, inventory="65 oak_log, 4 stick", action="action:collectBlocks")
    wait_for(lambda: "my_bot says: the operator said Come here" in rig.log())


def test_damaged_memory_is_set_aside(rig, start):
    rig.memory.mkdir(parents=True)
    (rig.memory / "memory.json").write_text('{"memory": "I was')
    start()
    rig.reaches("running")
    assert (rig.memory / "memory.json.damaged").read_text() == '{"memory": "I was'


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Agent process exited with code null and signal SIGINT", "agent exited with code null and signal SIGINT"),
        ("RangeError: no 26.1\n  at raise\nAgent process exited with code 1 and signal null", "“RangeError: no 26.1”"),
        ("Agent did not use command in the last 3 auto-prompts. Stopping auto-prompting.", "dropped its goal"),
    ],
)
def test_a_parent_with_no_working_agent_is_replaced(rig, brain, start, line, cause):
    start()
    rig.reaches("running")
    brain.reply(f"my_bot received message from Eve : {line.splitlines()[-1]}", "Hello")
    rig.shows(iterations=2)
    assert rig.status().state == "running"
    brain.reply(line)
    rig.reaches("backoff", cause)


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'canvas' imported from camera.js", "lacks canvas"),
        ("Error: Unsupported protocol version '776'; try updating your packages", "server's version"),
    ],
)
def test_faults_of_its_agent_block(rig, start, folder, fault, fix):
    with (folder / "settings.js").open("a") as settings:
        settings.write(f"process.env.FAULT = {json.dumps(fault)}\n")
    start()
    rig.reaches("blocked", fix)


def test_a_package_that_its_parent_lacks_blocks(rig, start, folder):
    (folder / "main.js").write_text("import 'yargs-of-mindcraft'")
    start()
    rig.reaches("blocked", "lacks yargs-of-mindcraft")


def test_silence_is_a_wedge_only_while_it_has_a_goal(rig, brain, start):
    start(stall_after=3, check_every=0.1)
    brain.reply("self prompt loop stopped")
    rig.shows(iterations=1)
    rig.passes_checks(45)
    brain.reply("starting self-prompt loop")
    rig.reaches("backoff", "no heartbeat")


def test_it_is_replaced_when_the_server_no_longer_lists_it(rig, start):
    start(check_every=0.05)
    rig.reaches("running")
    rig.passes_checks(8)
    rig.server.in_world = []
    rig.reaches("backoff", "no longer in the world")


def test_it_needs_its_path_offline_mode_and_its_model(rig, brain, start):
    start(path=None)
    rig.reaches("blocked", "set MINDCRAFT_PATH")
    rig.server.online = True
    start()
    rig.reaches("blocked", "minecraft.online_mode")
    rig.server.online, brain.missing = False, {"main"}
    rig.supervisor.start(NAME)
    rig.reaches("waiting", "Waiting for the model main")


def test_a_model_that_it_would_send_to_ollama_is_refused():
    with pytest.raises(ValidationError, match="Ollama"):
        MindcraftSettings(model="my-local-model")
