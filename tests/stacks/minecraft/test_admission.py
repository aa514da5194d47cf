"""Who may join and command, as the server itself answers."""

import json

import pytest

from common.errors import Refused
from stacks.minecraft import players
from stacks.minecraft.files import ServerFiles
from tests.stacks.minecraft.rig import write
from tests.support.sandbox import Client
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
BOT_UUID = "67128b5b-2e6b-3ad1-baa0-1b937b03e5c5"


def files_of(rig):
    return ServerFiles(rig.stack.folder, rig.stack.live.running(), may_run=False)


def edit(rig, name, old, new):
    opened = files_of(rig).read_text(name)
    files_of(rig).write_text(name, opened.text.replace(old, new), opened.digest)


def is_refused(rig, name, why):
    with Client(rig.stack.access.port, name, spawn=False) as client:
        return client.wait_for_event("kicked", why)


def test_a_list_that_is_edited_while_the_server_runs_is_enforced_and_kept(sandbox_rig):
    rig = sandbox_rig.start()
    for title, file in players.LISTS.items():
        add, remove = (players.COMMANDS[verb] for verb in players.VERBS[title])
        rig.ask(f"{add} Former", "Former")
        edit(rig, file, "Former", "Friend")  # which leaves the uuid of Former
        assert players.read(rig.folder, title)[0]["uuid"] == players.offline_uuid("Friend")
        rig.ask(f"{add} Another", "Another")
        assert players.listed(rig.folder)[title] == ["Friend", "Another"]
        assert rig.ask(f"{remove} Former", "Nothing changed", "is not whitelisted")
    assert is_refused(rig, "Friend", "banned")

    files_of(rig).delete("banned-players.json")
    assert rig.ask("pardon Friend", "Nothing changed")
    with pytest.raises(Refused, match="Stop the server"):
        edit(rig, "ops.json", '"level": 4', '"level": 1')
    edit(rig, "server.properties", "online-mode", "white-list=true\nmotd=Hi\nonline-mode")
    wait_for(rig.stack.allowlist_is_on)
    assert is_refused(rig, "Former", "not white-listed")
    assert rig.stack.live.running().pending == ["motd"]

    write(rig.folder, {"server.properties": "white-list=false"})  # behind the panel's back
    assert rig.stack.allowlist_is_on()


def test_a_removed_bots_name_loses_its_rights_whether_the_server_runs_or_not(sandbox_rig):
    rig = sandbox_rig.configure(run=False)
    write(rig.folder, {"server.properties": "white-list=true"})
    rig.start(bots=["bot", "later"])
    assert BOT_UUID in (rig.folder / "whitelist.json").read_text()
    for name in ("bot", "later", "Al"):
        rig.ask(f"op {name}", "Made")
    rig.configure(bots=["later", "new"]).wait_for_log("Reloaded the whitelist")
    assert is_refused(rig, "bot", "not white-listed")
    assert players.listed(rig.folder)["allowed"] == ["later", "new"]

    rig.supervisor.stop("minecraft")
    rig.wait("stopped")
    rig.configure(bots=[]).supervisor.start("minecraft")
    rig.wait("running")
    assert is_refused(rig, "later", "not white-listed")
    assert players.listed(rig.folder) == {"operators": ["Al"], "allowed": [], "banned": []}


@pytest.mark.parametrize("bots", [["bot"], []])
def test_a_new_flavour_gets_the_lists_and_properties_of_the_last(java_rig, bots):
    def entries(*names, **more):
        return json.dumps([{"uuid": players.offline_uuid(name), "name": name, **more} for name in names])

    rig = java_rig.configure(flavour="sandbox", run=False)
    lists = {"ops.json": entries("Al"), "whitelist.json": entries("Al", "bot")}
    lists["banned-players.json"] = entries("Eve", reason="Fire\nstop")
    write(rig.folder, {"server.properties": "online-mode=false\nwhite-list=true\nmotd=Ours\nlevel-seed=1", **lists})
    rig.stack.folder.remember(bots=["bot"])
    values = rig.start(flavour="paper", bots=bots).stack.folder.properties()
    assert (values["motd"], "level-seed" in values, rig.stack.allowlist_is_on()) == ("Ours", False, True)
    if bots:
        assert players.listed(rig.folder) == {"operators": ["Al"], "allowed": ["Al", "bot"], "banned": ["Eve"]}
    else:  # it checks accounts, so it must look the names up
        rig.wait_for_log("Did: ban Eve Fire stop")
        assert rig.log().count("Did: ") == 3 and "Did: op Al" in rig.log() and "Did: whitelist add Al" in rig.log()

    rig.stack.edit_properties({"motd": None})
    pid = rig.status.pid
    rig.supervisor.restart("minecraft")
    rig.wait("running", pid)
    assert "motd" not in rig.stack.folder.properties() and rig.log().count("Did: op Al") == (not bots)
