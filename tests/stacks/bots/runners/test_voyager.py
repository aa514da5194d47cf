import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest
import requests

from stacks.bots.player.component import PlayerSettings
from stacks.bots.stack import BotStack
from stacks.context import ServerAccess
from tests.stacks.bots.runners.rig import NAME, STANDINS
from tests.support.sandbox import SandboxServer, node_launch
from tests.support.waiting import is_alive, wait_for

pytestmark = pytest.mark.slow

MINEFLAYER = """
exports.createBot = (options) => {
  const bot = Object.assign(new (require('node:events'))(), options)
  setImmediate(() => bot.emit('spawn'))
  return bot
}
"""
SUCCEEDS, FAILS = "return", "throw new Error('no tree')"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "Voyager"
    shutil.copytree(STANDINS / "voyager", folder / "voyager")
    packages(folder).mkdir()
    (packages(folder) / "mineflayer.js").write_text(MINEFLAYER)
    (folder / ".venv" / "bin").mkdir(parents=True)
    (folder / ".venv" / "bin" / "python").symlink_to(sys.executable)
    return folder


def packages(folder):
    return folder / "voyager/env/mineflayer/node_modules"


@pytest.fixture
def start(rig, folder):
    return lambda **entry: rig.apply(**{"kind": "voyager", "path": folder, **entry})


def test_it_learns_finishes_at_its_limit_and_resumes(rig, brain, start):
    start(max_iterations=1, model="small", action_model="coder")
    rig.reaches("running")
    assert "changes the world" in rig.stack.notices()[0].text
    assert rig.server.operators == ["my_bot"]
    options = json.loads(rig.supervisor.log(NAME, find="options").partition("options ")[2])
    assert [model for role, model in options.items() if "model" in role] == ["coder", *["small"] * 4]

    brain.reply(SUCCEEDS)
    rig.shows(task="Mine 2 wood log", iterations=1, successes=1, failures=0, skills=1)
    assert brain.chats[0][0] == f"Bearer token-of-{NAME}"
    brain.reply(FAILS)
    assert rig.reaches("stopped", "Finished after 2 iterations, with 1 tasks done").restarts == 0

    start(max_iterations=5)
    rig.supervisor.start(NAME)
    rig.shows(task="Mine 3 wood log", iterations=2, successes=1, failures=1, skills=1)
    assert "reset hard" not in rig.log()
    assert rig.log().count("Indexing") == 1


@pytest.mark.parametrize("successor", [{}, {NAME: PlayerSettings()}], ids=["removed", "now a player"])
def test_it_loses_operator_rights_with_its_entry_even_in_a_later_panel(rig, start, successor):
    start()
    rig.reaches("running")
    start(max_iterations=5)
    assert "my_bot" in rig.server.operators
    rig.supervisor.stop(NAME)
    rig.reaches("stopped")
    rig.server.operators[:] = ["my_bot", "Alex"]
    for _ in range(2):
        BotStack(rig.context).configure(successor, server=rig.server)
        assert rig.server.operators == ["Alex"]


def test_a_models_words_cannot_end_it(rig, brain, start):
    start()
    pid = rig.reaches("running").pid
    brain.reply("/*\nIteration limit reached\nCompleted task Win.\nVoyager ended: CannotParse\n*/ throw Error()")
    rig.shows(task="Mine 2 wood log", successes=0)
    assert (rig.status().state, rig.status().pid) == ("running", pid)


def test_its_bridge_is_confined_and_ends_with_it(rig, brain, start):
    start()
    [bridge] = psutil.Process(rig.reaches("running").pid).children()
    [address] = [each.laddr for each in bridge.net_connections() if each.status == "LISTEN"]
    assert address.ip == "127.0.0.1"
    assert f"token-of-{NAME}" not in bridge.environ().values()
    url = f"http://127.0.0.1:{address.port}/{bridge.environ()['CRAFTDECK_BRIDGE_KEY']}/step"
    code = {"code": "throw Error(`${bot.username}@${bot.host}:${bot.port}`)"}
    assert requests.post(url, json=code, timeout=30).json() == f"my_bot@127.0.0.1:{rig.server.access.port}"
    assert requests.post(f"http://127.0.0.1:{address.port}/step", json=code, timeout=30).status_code == 403

    rig.supervisor.stop(NAME)
    rig.reaches("stopped")
    assert not is_alive(bridge.pid)
    assert not rig.stack.notices()


def test_a_real_mineflayer_joins_the_sandbox_under_the_components_name(rig, brain, start, folder, tmp_path):
    shutil.rmtree(packages(folder))
    packages(folder).symlink_to(Path(node_launch("any.js").env["NODE_PATH"]))
    (tmp_path / "server").mkdir()
    with SandboxServer(tmp_path / "server") as server:
        rig.server.access = ServerAccess("127.0.0.1", server.port, "sandbox")
        start(folders=[packages(folder).resolve()])
        rig.reaches("running")
        brain.reply("bot.chat('hello')")
        assert server.wait_for_line("<my_bot> hello")


@pytest.mark.parametrize("mishap", ["a kill between its writes", "another embedding model"])
def test_its_index_is_rebuilt_from_its_skills(rig, brain, start, mishap):
    start(max_iterations=1)
    brain.reply(SUCCEEDS, SUCCEEDS)
    rig.reaches("stopped", "Finished")
    checkpoint = rig.memory / "checkpoint"
    index = checkpoint / "skill/vectordb/texts.json"
    if mishap == "another embedding model":
        brain.embedding_model = "second.gguf"
        index.write_text('["stale", "stale"]')
    else:
        index.write_text('["stale"]')
        (checkpoint / "events" / "3").write_text('[["obs')
    start(max_iterations=5)
    rig.supervisor.start(NAME)
    rig.shows(task="Mine 3 wood log", skills=2)
    assert json.loads(index.read_text()) == ["How to Mine 1 wood log", "How to Mine 2 wood log"]


def test_damaged_skills_are_left_for_the_operator(rig, start):
    skills = rig.memory / "checkpoint/skill/skills.json"
    skills.parent.mkdir(parents=True)
    skills.write_text('{"mine')
    start()
    rig.reaches("blocked", str(skills))
    assert skills.read_text() == '{"mine'


@pytest.mark.parametrize("model", ["judge", "text-embedding-ada-002"])
def test_it_waits_for_every_model(rig, brain, start, model):
    brain.missing = {model}
    start(critic_model="judge")
    assert rig.reaches("waiting", f"Waiting for the model {model}: Set BRAIN_BASE_URL.").pid is None
    brain.missing = set()
    rig.reaches("running")


def test_it_can_be_stopped_while_it_waits(rig, brain, start):
    brain.missing = {"main"}
    start()
    rig.reaches("waiting", "Set BRAIN_BASE_URL")
    rig.supervisor.stop(NAME)
    assert rig.reaches("stopped").last_failure is None


def test_a_dead_brain_ends_it_before_any_task_is_failed(rig, brain, start):
    start()
    brain.reply(503)
    rig.reaches("backoff", "APIError: It went wrong with 503.")
    assert json.loads((rig.memory / "checkpoint/curriculum/failed_tasks.json").read_text()) == []


def test_a_refused_request_fails_one_task_but_does_not_loop_for_ever(rig, brain, start):
    start()
    brain.reply(400, 400, SUCCEEDS, 400, 400)
    rig.shows(failures=4, successes=1)
    brain.reply(400)
    rig.reaches("backoff", "It went wrong with 400.")


def test_a_wedged_one_is_replaced(rig, start):
    start(stall_after=0.5)
    wait_for(lambda: rig.status().last_failure)
    assert "no heartbeat" in rig.status().last_failure.cause


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ("raise ImportError(\"cannot import name 'ChatOpenAI' from 'langchain.chat_models'\")", "langchain 0.0.244"),
        ("raise ModuleNotFoundError(\"No module named 'pkg_resources'\")", "setuptools"),
        ("import gymnasium_of_voyager", "lacks gymnasium_of_voyager"),
        ("raise TypeError(\"unsupported operand type(s) for |: 'type' and 'NoneType'\")", "Python 3.10"),
        ("os.environ['BABEL'] = '8'", "@babel/core"),
    ],
)
def test_faults_of_its_python_side(rig, start, fault, fix):
    (rig.workdir / "fault").write_text(fault)
    start()
    rig.reaches("blocked", fix)


@pytest.mark.parametrize(
    ("mineflayer", "fix"),
    [
        ("exports.createBot = () => require('node:assert').ok(false, 'plugin needs to be a function')", "hawkeye"),
        ("require('mineflayer-collectblock')", "lacks mineflayer-collectblock"),
        ("exports.createBot = () => { throw new Error('unsupported protocol version: 1.21') }", "server's version"),
    ],
)
def test_faults_of_its_bridge(rig, start, folder, mineflayer, fix):
    (packages(folder) / "mineflayer.js").write_text(mineflayer)
    start()
    rig.reaches("blocked", fix)


def test_an_incomplete_installation_blocks_with_each_fix(rig, start, folder):
    start(path=None)
    rig.reaches("blocked", "set VOYAGER_PATH")
    start(path=folder.parent)
    rig.reaches("blocked", "it is not Voyager")
    start(python=folder / "none")
    rig.reaches("blocked", "VOYAGER_PYTHON")
    shutil.rmtree(packages(folder))
    start()
    rig.reaches("blocked", "npm install")


@pytest.mark.parametrize(
    ("release", "online", "fix"),
    [("26.1", False, "1.17 to 1.21.10"), ("1.21.11", False, "is 1.21.11"), ("1.19", True, "minecraft.online_mode")],
)
def test_a_server_that_does_not_suit_blocks(rig, start, release, online, fix):
    rig.server.release, rig.server.online = release, online
    start()
    rig.reaches("blocked", fix)
    assert not rig.server.operators
