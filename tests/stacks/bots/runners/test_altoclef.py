import json
import os
import signal

import pytest

from tests.stacks.bots.runners.rig import NAME, STANDINS
from tests.support.releases import ReleaseHost, install_fake_java
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

CHAT = "print [12:00:00] [Render thread/INFO]: [CHAT] "
FINISHED = "\u00a72\u00a7l\u00a7o[Alto Clef] \u00a7rUser task FINISHED. Took 3.000 seconds."


@pytest.fixture
def start(rig, monkeypatch):
    install_fake_java(rig.context.cache, monkeypatch)
    with ReleaseHost() as host:
        launcher = (STANDINS / "headlessmc.py").read_bytes()
        jars = {"headlessmc-launcher-jfx-2.8.0.jar": b"other", "headlessmc-launcher-2.8.0.jar": launcher}
        host.publish_on_github("headlesshq/headlessmc", "2.8.0", jars)
        mods = {f"altoclef-{version}-0.19.jar": version.encode() for version in ("1.21.1", "1.21", "1.19.4")}
        host.publish_on_github("MiranCZ/altoclef", "0.19", mods)
        yield lambda **entry: rig.apply(kind="altoclef", download_api=host.url, **entry)


@pytest.fixture
def accounts(rig):
    file = rig.workdir / "HeadlessMC/auth/.accounts.json"
    file.parent.mkdir(parents=True)
    file.write_text('{"accounts": [{"session": {}}]}')
    return file


def wait_for_link(rig):
    rig.reaches("starting", "sign in")
    return wait_for(rig.stack.notices)[0].link


def test_from_download_through_sign_in_to_its_task(rig, start):
    start(obeys=["Alex", "Sam"])
    assert wait_for_link(rig) == "https://www.microsoft.com/link?otc=ABCD1234"
    assert "ABCD1234" not in json.dumps(rig.status().as_json())
    rig.type("sign-in")
    pid = rig.reaches("running").pid
    rig.shows(task="<Doing gamer>", iterations=1, successes=0)
    assert "Launching version fabric:1.19.4 -lwjgl -specifics" in rig.log()
    assert f"Connecting to server 127.0.0.1 at port {rig.server.access.port}" in rig.log()
    assert json.loads((rig.workdir / "game/altoclef/configs/butler.json").read_text())["useButlerWhitelist"]
    assert (rig.workdir / "game/altoclef/altoclef_butler_whitelist.txt").read_text() == "Alex\nSam\n"
    assert rig.workdir.stat().st_mode & 0o077 == 0

    assert "plays as Owner_1" in rig.stack.notices()[0].text
    start(obeys=["Alex", "Sam"], account="owner_1")
    assert not rig.stack.notices()
    rig.type(CHAT + FINISHED)
    rig.shows(successes=1)
    assert rig.reaches("running").pid == pid

    rig.supervisor.stop(NAME)
    rig.reaches("stopped")
    assert "Quitting Minecraft" in rig.log()


def test_it_follows_the_servers_version_and_keeps_its_sign_in_and_settings(rig, start, accounts):
    start()
    rig.reaches("running")
    rig.supervisor.stop(NAME)
    rig.reaches("stopped")
    settings = rig.workdir / "game/altoclef/altoclef_settings.json"
    settings.write_text('{"mobDefense": false, "commandPrefix": "!"}')
    rig.server.release = "1.21"
    rig.supervisor.start(NAME)
    rig.reaches("running")
    assert [mod.read_text() for mod in rig.workdir.glob("game/mods/*")] == ["1.21"]
    assert {"mobDefense": False, "commandPrefix": "@"}.items() <= json.loads(settings.read_text()).items()
    assert "temurin-21" in (rig.workdir / "HeadlessMC/config.properties").read_text()
    assert "Go to" not in rig.log()


def test_its_tasks_end_is_a_finish_that_chat_cannot_fake(rig, start, accounts):
    start(task="@get diamond 3")
    rig.reaches("running")
    rig.type(CHAT + "<Eve> " + FINISHED)
    rig.type(CHAT + "[Alto Clef] RESPAWNING... (this is death #1)")
    rig.shows(task="<Doing get diamond 3>", deaths=1, successes=0)
    rig.type(CHAT + FINISHED)
    assert rig.reaches("stopped", "Finished its task").restarts == 0


def test_a_task_that_it_does_not_know_blocks(rig, start, accounts):
    start(task="@gamre")
    rig.reaches("blocked", "no task for @gamre")


@pytest.mark.parametrize(("mishap", "cause"), [("kick", "no longer in the world"), ("freeze", "did not answer")])
def test_a_game_that_is_out_of_the_world_or_wedged_is_replaced(rig, start, accounts, mishap, cause):
    start(check_every=0.05)
    pid = rig.reaches("running").pid
    rig.passes_checks(5)
    assert "CURRENT TASK" not in rig.log()
    if mishap == "kick":
        rig.type("kick")
    else:
        os.kill(pid, signal.SIGSTOP)
    rig.reaches("backoff", cause)


@pytest.mark.parametrize(
    ("lines", "state", "cause"),
    [
        (["print Failed to login with device code: Login timed out"], "backoff", "sign-in failed"),
        (["print This account does not own Minecraft!"], "blocked", "does not own Minecraft"),
        (["print Couldn't launch fabric-loader: No Java", "exit 255"], "backoff", "cannot launch: No Java"),
        (["print [12:00:00] [main/ERROR]: Incompatible mods found!", "exit 1"], "blocked", "Fabric refuses"),
        (["print Terminating due to java.lang.OutOfMemoryError: Java heap space", "exit 3"], "backoff", "heap_mb"),
        (["exit 1"], "backoff", "The game exited with 1"),
    ],
)
def test_faults(rig, start, lines, state, cause):
    start()
    wait_for_link(rig)
    for line in lines:
        rig.type(line)
    rig.reaches(state, cause)
    assert not rig.stack.notices()


def test_an_unusable_sign_in_is_asked_for_again(rig, start, accounts):
    accounts.write_text('{"accounts": [{"from": "another launcher"}]}')
    start()
    rig.reaches("backoff", "saved sign-in")
    rig.supervisor.restart(NAME)
    assert wait_for_link(rig)


@pytest.mark.parametrize("version", ["26.2", "1.18", "1.20.1", "1.20.2", "1.20.4", "1.20.5"])
def test_a_version_with_no_build_of_either_mod_blocks_before_any_download(rig, start, version):
    rig.server.release = version
    start()
    rig.reaches("blocked", f"1.21.1, and the server is {version}.")
    assert not list(rig.context.cache.glob("installs/altoclef*"))
