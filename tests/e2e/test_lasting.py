"""For every action: do it, wait for "Safe", kill the panel, wipe its disk, and compare all that it shows."""

import contextlib
import gzip
import inspect
import io
import os
import re
import shutil
import signal
import sys
import zipfile
from concurrent.futures import Future
from pathlib import Path

import pytest

from brain.hub_search import GgufFile
from brain.settings import RouteSettings
from common.errors import Refused
from common.files import files_under, load_json, save_json
from panel.actions import all_actions
from panel.api.arguments import as_json
from panel.callers import ADMIN
from stacks import lasting
from storage import lease, service, versions
from storage.errors import Damaged
from tests.brain.provider import Provider
from tests.stacks.bots.test_schematics import DATA, PALETTE, SIZE, saved
from tests.stacks.minecraft.conftest import QUICK_JAVA
from tests.stacks.minecraft.mirror import NEWEST, Mirror
from tests.supervisor.test_alerts import webhook
from tests.support.deck import Host
from tests.support.modrinth import Modrinth, jar_of
from tests.support.panel import NO_GAME
from tests.support.waiting import NOWHERE, wait_for
from tests.support.wiping import kill_and_wipe

ACTIONS = {f"{one.area}.{one.name}": one for one in all_actions()}
IDLE = {"command": [sys.executable, "-S", "-c", "import time; time.sleep(600)"]}
# These change nothing that should outlive the panel, apart from their events.
PASSING = {
    *("alerts.send_test", "backups.verify", "bots.order", "settings.reload"),
    *("components.console", "components.press_notice", "components.restart"),
    *("brain.act_on_model", "brain.join", "brain.leave", "brain.lend", "brain.try_endpoint", "brain.try_now"),
    "backups.mend",  # it is `restore_part` of the damaged chunks, which needs a real region
    "history.dismiss_report",  # a visit is stored at a pace, and test_report.py takes it through a wipe
}
# What a server writes as it starts or runs.
REWRITTEN = re.compile(r"(server\.properties|level\.dat|session\.lock|is-operator)$|sandbox/world/")
LOCKED = ("plugins.show", "blobs/")
# What these show changes by itself.
RESTLESS = {"brain.status", "components.events", "components.status", "history.report"}


class Walk:
    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        self.lost = []

    def do(self, name, /, *arguments, **options):
        result = ACTIONS[name](self.host.deck, ADMIN, *arguments, **options)
        return result.result(120) if isinstance(result, Future) else result

    def start(self):
        deck = self.host.start()
        wait_for(lambda: deck.storage.tenure is not None and not deck.storage.is_arriving)
        if deck.settings.minecraft.enabled:
            self.host.reaches("minecraft", "running")

    def lasts(self, name, /, *arguments, **options):
        before = self.shown()
        result, host = self.do(name, *arguments, **options), self.host
        if host.deck.settings.minecraft.enabled:
            host.reaches("minecraft", "running")
        wait_for(lambda: self.shown() != before, 30, f"{name} changes something that is compared")
        backups, storage = host.deck.stacks.minecraft.backups, host.deck.storage
        wait_for(lambda: safety.is_safe if (safety := backups.safety()) else storage.is_stored(), 60, backups.safety)
        # To the store, a kill is the moment after which nothing more arrives.
        at_the_kill = self.folder / "at the kill"
        with storage._state._pushing, contextlib.suppress(shutil.Error):  # what is pruned meanwhile is not needed
            shutil.copytree(host.store, at_the_kill, ignore=shutil.ignore_patterns(lease.FOLDER.split("/")[-1]))
        expected = self.shown()
        assert [path for path in self.paths() if not lasting.of(path)] == []
        host.wipe()
        shutil.rmtree(host.store)
        at_the_kill.rename(host.store)
        self.start()
        found = self.shown()
        if name.startswith("plugins."):  # the next start installs the change, and takes a backup before it
            found, expected = ({key: one[key] for key in one if key.startswith(LOCKED)} for one in (found, expected))
        for key in {*expected, *found}:
            if expected.get(key) != found.get(key):
                self.lost.append(f"After {name}, {key} is {found.get(key)!r:.200} and not {expected.get(key)!r:.200}")
        return result

    def paths(self):
        return [str(path.relative_to(self.host.data)) for path in files_under(self.host.data)]

    def shown(self):
        deck, shown = self.host.deck, {}
        for name, one in ACTIONS.items():
            _, _, *parameters = inspect.signature(one.function).parameters.values()
            if one.reads and one.served and name not in RESTLESS and all(p.default is not p.empty for p in parameters):
                with contextlib.suppress(Refused):
                    shown[name] = as_json(self.do(name))
        shown["settings.show"] = shown["settings.show"]["yaml"], deck.configuration.keys
        shown["backups.show"] = [one["id"] for one in shown.get("backups.show", ())]
        shown["files.listing"] = None  # it gives times, so the files themselves are compared below
        shown.get("server.properties", {}).pop("server-port", None)
        shown["wanted"] = {name: status.wanted for name, status in deck.supervisor.statuses().items()}
        for path in self.paths():
            row = lasting.TABLE.row_of(path)
            if row and row.lasting is not lasting.SCRATCH and not row.pace and not REWRITTEN.search(path):
                with contextlib.suppress(FileNotFoundError):
                    shown[path] = (self.host.data / path).read_bytes()
        return shown

    def upload(self, name, content):
        (self.folder / name).write_bytes(content)
        return self.folder / name


def zip_of(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(service, "_POLL_SECONDS", 0.1)


def test_every_action_is_walked():
    walked = set(re.findall(r'walk\.lasts\(\s*"([\w.]+)"', Path(__file__).read_text()))
    assert walked | PASSING == {name for name, one in ACTIONS.items() if not one.reads}


@pytest.mark.slow
def test_what_is_done_to_the_panel_lasts(tmp_path):
    config = {**NO_GAME, "services": {"idle": IDLE}, "brain": {"autostart": False}}
    variables = {"PANEL_PASSWORD": "a long password", "PANEL_INSTALLS": 1}
    with Host(tmp_path, config, **variables) as host, webhook() as hook, contextlib.closing(Provider("a")) as provider:
        del host._variables["MINECRAFT_SERVER_ONLY"]  # a variable would win over the page
        (walk := Walk(host, tmp_path)).start()
        walk.lasts("accounts.add_user", "olga", "viewer", "her first password")
        walk.lasts("accounts.add_token", "monitor", "viewer")
        walk.lasts("accounts.set_role", "olga", "operator")
        walk.lasts("accounts.set_password", "olga", "her second password")
        walk.lasts("accounts.remove", "monitor")
        walk.lasts("alerts.send_to", hook.url)
        walk.lasts("overview.hide_first_steps")
        walk.lasts("check.run")
        walk.lasts("components.stop", "idle")
        walk.lasts("components.start", "idle")
        walk.lasts("components.control", "kill", "idle")
        walk.lasts("settings.change", "restart.factor", 3)
        walk.lasts("settings.change_many", {"restart.maximum": 77, "alerts.repeat_after": 5})
        text = walk.do("settings.show")["yaml"]
        walk.lasts("settings.edit", text, text.replace("77", "78"))
        walk.lasts("settings.revert", "restart.factor")
        walk.lasts("settings.adopt", lambda current: current.with_change("restart.factor", 4))
        walk.do("settings.change_many", {"restart.factor": 5})
        walk.lasts("settings.undo", walk.do("settings.show")["last_change"]["id"])
        route = RouteSettings(url=provider.url, model="a-large", api_key="a-typed-key")
        name = walk.lasts("brain.use_endpoint", route, as_fallback=True)["route"]
        walk.lasts("brain.remove_route", name)
        walk.lasts("brain.use_hub_model", GgufFile("owner/model", "a" * 40, "model.gguf", 1000))
        walk.lasts("brain.stop_using_local_models")
        walk.lasts("bots.add_schematic", saved(tmp_path, {**SIZE, "Palette": PALETTE, "BlockData": DATA}))
        walk.lasts("bots.delete_schematic", *walk.do("bots.list_schematics"))
        program = walk.upload("map.zip", zip_of({"main.py": "import time; time.sleep(600)", "big": os.urandom(99_000)}))
        walk.lasts("programs.install", "map", program, "", f"{sys.executable} -S main.py")
        walk.lasts("programs.remove", "map")
    assert not walk.lost, "\n".join(walk.lost)


@pytest.mark.slow
def test_what_is_done_to_the_players_lasts(tmp_path):
    with Host(tmp_path, {"bots": {}}, CHECKPOINT_EVERY=3600) as host:
        (walk := Walk(host, tmp_path)).start()
        walk.lasts("server.use_allowlist", True)
        walk.lasts("server.manage_player", "ban", "Griefer")
        walk.lasts("server.ban_address", "203.0.113.7", banned=True)
    assert not walk.lost, "\n".join(walk.lost)


@pytest.mark.slow
def test_what_is_done_to_the_server_lasts(tmp_path):
    with contextlib.closing(Mirror()) as mirror, Modrinth(NEWEST) as site:
        mirror.serve_releases()
        site.publish("Shop")
        server = {"flavour": "paper", "version": NEWEST, "eula": True, "sources": mirror.sources, **QUICK_JAVA}
        bots = {"scout": {"autostart": False}, "voyager": {"kind": "voyager", "autostart": False}}
        # No checkpoint comes by the clock, so each change must bring about its own.
        variables = {"MODRINTH_BASE_URL": site.url, "PANEL_INSTALLS": 1, "CHECKPOINT_EVERY": 3600}
        with Host(
            tmp_path, {"minecraft": server, "bots": bots}, CRAFTDECK_CACHE=tmp_path / "cache", **variables
        ) as host:
            (walk := Walk(host, tmp_path)).start()
            walk_through_the_server(walk, site)
            walk_through_the_backups(walk)
    assert not walk.lost, "\n".join(walk.lost)


def walk_through_the_server(walk, site):
    walk.lasts("server.set_property", "motd", "It lasts")
    walk.lasts("bots.set_goal", "scout", "8 torch")
    skills = walk.upload("skills.zip", zip_of({"ckpt/skill/skills.json": "{}"}))
    walk.lasts("programs.import_checkpoint", "voyager", skills)
    walk.lasts("files.save_text", "plugins/Shop/config.yml", "price: 1", None)
    walk.lasts("files.upload", walk.upload("notes.txt", b"notes"))
    walk.lasts("files.write", "notes.txt", [b"other notes"], 0)
    walk.lasts("files.delete", "notes.txt")
    walk.lasts("plugins.install", "shop")
    site.publish("Shop", "2.0")
    walk.lasts("plugins.update")
    walk.lasts("plugins.upload", walk.upload("upload", jar_of("Mine")), "Mine.jar")
    walk.lasts("plugins.switch", "upload:mine", on=False)
    walk.lasts("plugins.remove", "upload:mine")
    walk.lasts("plugins.undo")
    walk.do("files.write", "plugins/Hand.jar", [jar_of("Hand")], 0)
    walk.lasts("plugins.adopt", "Hand.jar")


def walk_through_the_backups(walk):
    first = walk.lasts("backups.back_up")
    walk.do("components.console", "minecraft", "test-build tower")
    second = walk.lasts("backups.checkpoint")
    walk.lasts("backups.restore", first.id)
    walk.do("files.save_text", "later.txt", "Added since", None)
    with_it = walk.do("backups.back_up")
    walk.do("files.delete", "later.txt")
    walk.lasts("backups.restore_part", with_it.id, path="later.txt")
    walk.do("server.set_property", "motd", "For a moment")
    walk.lasts("backups.restore_settings", first.id)
    walk.lasts("backups.delete", second.id)
    world = zip_of({"world/level.dat": (walk.host.data / "servers/paper/world/level.dat").read_bytes()})
    walk.lasts("backups.import_world", walk.upload("world.zip", world))
    walk.lasts("backups.start_new_world")


@pytest.mark.slow
def test_a_spent_budget_a_crash_and_the_last_lines_outlive_a_kill_and_a_wipe(start_panel, tmp_path):
    def chat():
        question = {"messages": [{"role": "user", "content": "Hi"}]}
        return panel.post("/v1/chat/completions", json=question, headers={"X-API-Key": "key-of-a-program"})

    talker = {"command": [sys.executable, "-u", "-c", "import time; print('enter the code AB12CD34'); time.sleep(600)"]}
    with webhook() as hook, contextlib.closing(Provider("remote")) as provider:
        brain = {"remote": {"url": provider.url, "model": "remote-large"}, "budgets": {"api-key": 15}}
        env = {"BACKUP_DIR": tmp_path / "bucket", "ALERT_URLS": hook.url, "API_KEY": "key-of-a-program"}
        panel = start_panel({**NO_GAME, "brain": brain, "services": {"talker": talker}}, env=env)
        assert [chat().status_code for _ in range(3)] == [200, 200, 429]
        wait_for(lambda: "the code" in panel.log("talker"))
        os.kill(panel.status("talker")["pid"], signal.SIGKILL)
        (number,) = wait_for(lambda: re.findall(r"#incident=(\d+)", " ".join(hook.texts())))
        panel.post("/talker/stop")
        wanted = (b'"api-key": 20', b"the code ********", b'"talker": ', b"SIGKILL")
        wait_for(lambda: all(text in stored_state(tmp_path / "bucket") for text in wanted), 60)
        kill_and_wipe(panel)
        panel.start()
        assert chat().status_code == 429
        assert "AB12" not in str(hook.texts()) + str(stored_state(tmp_path / "bucket"))
    incident = wait_for(lambda: (answer := panel.get(f"/history/incidents/{number}")).ok and answer.json())
    assert (incident["component"], incident["last_lines"]) == ("talker", ["enter the code ********"])
    assert "enter the code ********" in panel.log("talker")
    assert any(event["state"] == "backoff" for event in panel.get("/events").json()["events"])


def stored_state(bucket):
    """All of the newest version, with the history unpacked."""
    folder = bucket / versions.FOLDER
    with contextlib.suppress(Damaged, IndexError):  # it is being written
        newest = versions.best_first(path.name for path in folder.glob("*"))[0]
        files = versions.unpack((bucket / newest.path).read_bytes())
        kept = (
            gzip.decompress(data) if name.endswith(".gz") else data
            for name, data in files.items()
            if "events" not in name
        )
        return b"".join(kept)
    return b""


def test_a_bots_memory_outlives_a_wipe_of_a_panel_that_runs_no_server(tmp_path):
    config = {"minecraft": {"flavour": "external", "address": NOWHERE}, "relays": {}}
    with Host(tmp_path, config | {"bots": {"scout": {"autostart": False}}}) as host:
        memory = host.start().context.bot_memory / "scout" / "progress.json"
        save_json(memory, 1, {"home": [1, 2, 3]})
        wait_for(lambda: host.deck.storage.tenure is not None)
        host.wipe()
        host.start()
        assert load_json(memory, 1)["home"] == [1, 2, 3]
