"""Each step of the check passes on a sound deployment, and fails for a real cause that it names."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from panel.check import checker, player, store
from stacks.minecraft import players
from tests.check.command import craftdeck
from tests.stacks.minecraft.mirror import stand_in_jar
from tests.support.deck import Host
from tests.support.panel import NO_GAME
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow
SANDBOX = {"bots": {}, "minecraft": {"flavour": "sandbox", "seed": "1"}}


@pytest.fixture
def only(monkeypatch):
    """Runs the steps of these names, and returns their outcomes with their texts."""
    everything = checker._all_steps

    def run(deck, *names):
        monkeypatch.setattr(
            checker, "_all_steps", lambda trial: [step for step in everything(trial) if step[0] in names]
        )
        report = deck.checker.run().result(300)
        assert not (deck.context.data / "work/.check").exists()
        return [f"{line.outcome}: {line.text}" for line in report.lines]

    return run


def test_the_player_is_admitted_and_forgotten_and_a_ban_is_named(tmp_path, only):
    with Host(tmp_path, SANDBOX) as host:
        deck = host.start()
        host.reaches("minecraft", "running")
        minecraft, uuid = deck.stacks.minecraft, players.offline_uuid(player.CHECK_PLAYER)
        deck.supervisor.console("minecraft", "whitelist on")
        wait_for(lambda: minecraft.live.watcher.allowlist_is_on)
        assert only(deck, "player") == ["passed: A bot joined through the players' gate, walked and chatted."]
        assert player.CHECK_PLAYER not in players.listed(minecraft.folder.path)["allowed"]
        minecraft.backups.back_up().result(60)  # which has the server write all that it holds
        assert not list(minecraft.folder.path.rglob(f"{uuid}*"))
        assert f"{player.CHECK_PLAYER} joined" in deck.supervisor.log("minecraft")
        assert deck.reporter.report(0).players == []

        deck.supervisor.console("minecraft", f"ban {player.CHECK_PLAYER} No robots")
        wait_for(lambda: players.listed(minecraft.folder.path)["banned"])
        [said] = only(deck, "player")
        assert said.startswith("failed: The server turned it away")
        assert "No robots" in said


def test_damage_that_only_a_second_server_meets_fails_the_restore(tmp_path, only, monkeypatch):
    with Host(tmp_path, SANDBOX) as host:
        deck = host.start()
        assert only(deck, "player", "restore")[1].startswith("passed: A second server started on a copy")
        passed_at = deck.stacks.minecraft.backups.safety().drilled_at
        deck.supervisor.console("minecraft", "setblock 8 120 8 stone")  # it saves only chunks that have changed
        wait_for(
            lambda: "Changed the block" in deck.supervisor.log("minecraft"),
            what=lambda: deck.supervisor.log("minecraft"),
        )
        deck.supervisor.stop("minecraft")
        host.reaches("minecraft", "stopped")
        for region in (host.data / "servers/sandbox/world/region").glob("*.mca"):
            data = region.read_bytes()
            # Each chunk keeps its length and its method, and loses its content.
            sectors = [data[at : at + 4096] for at in range(8192, len(data), 4096)]
            region.write_bytes(data[:8192] + b"".join(each[:8] + bytes(len(each) - 8) for each in sectors))
        [said] = only(deck, "restore")
        assert said.startswith("failed: A second server on the backup said “Chunk 0")
        assert deck.stacks.minecraft.backups.safety().drilled_at == passed_at

        monkeypatch.setattr(store, "SPARE_BYTES", 1 << 50)
        assert only(deck, "restore")[0].startswith("skipped: A second server needs")


@pytest.fixture
def java_host(tmp_path):
    (tmp_path / "own.jar").write_bytes(stand_in_jar("vanilla", "1.21.11"))
    minecraft = {"flavour": "jar", "jar": str(tmp_path / "own.jar"), "eula": True, "heap_mb": 512, "online_mode": True}
    with Host(tmp_path, {"bots": {}, "minecraft": minecraft, "backups": {"checkpoint_every": 0}}) as host:
        yield host


def test_a_server_that_cannot_save_on_demand_fails_and_so_does_a_store_that_cannot_be_written(java_host, only):
    deck = java_host.start()
    passed, skipped = only(deck, "server", "player")
    assert (
        "1.21.11 is understood, and it answers `list`, `save-off`, `save-all flush`, `save-on`, `tick query`" in passed
    )
    assert skipped == "skipped: The server checks accounts, and a bot has none."
    (java_host.data / "servers/jar/no-save-all").touch()
    assert only(deck, "server")[0].startswith("failed: The server has no `save-all flush`")

    assert only(deck, "backup")[0].startswith("passed:")
    java_host.store.rename(java_host.store.with_name("unmounted"))
    java_host.store.write_text("no folder")
    [said] = only(deck, "backup")
    assert said.startswith("failed:")
    assert str(java_host.store) in said


def test_the_drill_runs_by_itself_and_an_external_server_that_is_down_is_named(tmp_path, only, monkeypatch):
    monkeypatch.setattr(checker, "LOOK_SECONDS", 0.1)
    with Host(tmp_path, {**SANDBOX, "backups": {"drill_days": 0.00001}}) as host:
        deck = host.start()
        wait_for(lambda: deck.stacks.minecraft.backups.safety().drilled_at, 180)
        wait_for(lambda: any("drill of the backup passed" in event.text for event in deck.supervisor.events.after()))
        deck.change("minecraft", {"flavour": "external", "address": f"127.0.0.1:{(port := free_port())}"})
        failed, skipped = only(deck, "server", "restore")
        assert failed.startswith(f"failed: There is no answer to a status ping at 127.0.0.1:{port}")
        assert skipped.startswith("skipped: The server runs elsewhere")


class Service(BaseHTTPRequestHandler):
    """A provider and a webhook. Under /bad it knows neither the key nor the address."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = json.dumps({"tool": "obtain", "item": "oak_log", "count": 3, "reason": "wood"})
        answer = {
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": choice}}]
        }
        is_bad = self.path.startswith("/bad")
        self.send_response(401 if is_bad else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": "Incorrect API key"}} if is_bad else answer).encode())

    def log_message(self, *_):
        pass


def test_each_route_is_asked_by_itself_and_each_alert_address_too(start_panel):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        place = f"127.0.0.1:{service.server_port}"
        routes = {
            name: {"url": f"http://{place}/{name}/v1", "model": "m", "api_key": "the-key"} for name in ("good", "bad")
        }
        alerts = {"urls": [f"json://{place}/good", f"json://{place}/bad"]}
        config = {**NO_GAME, "brain": {"routes": routes}, "alerts": alerts}
        panel = start_panel(config, env={"PANEL_PASSWORD": "a long password 7"})
        done = craftdeck(panel, "check", "--json")
        service.shutdown()
    lines = {line["step"]: f"{line['outcome']}: {line['text']}" for line in json.loads(done.stdout)["lines"]}
    assert done.returncode == 1
    assert lines["server"] == "skipped: This panel has no server."
    assert lines["brain good"].startswith("passed:")
    assert re.match("failed: .*key", lines["brain bad"])
    assert re.match(r"failed: The test did not reach address 2 .*refuses its token", lines["alerts"])
