import hashlib
import json
import os
import platform
import signal
import socket
import sys
import tomllib

import pytest
import yaml

from stacks.context import ServerAccess
from tests.stacks.relays.rig import STANDINS
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow

GEYSER_VERSIONS = "/v2/projects/geyser/versions"
FRIENDS = f"#!{sys.executable}\n".encode() + (STANDINS / "friends.py").read_bytes()


def publish_geyser(host, build):
    jar = (STANDINS / "geyser.py").read_bytes()
    downloads = {"standalone": {"name": "Geyser-Standalone.jar", "sha256": hashlib.sha256(jar).hexdigest()}}
    host.publish_json(
        f"{GEYSER_VERSIONS}/latest/builds/latest", {"version": "2.9.0", "build": build, "downloads": downloads}
    )
    host.files[f"{GEYSER_VERSIONS}/2.9.0/builds/{build}/downloads/standalone"] = jar


@pytest.fixture
def relays(host):
    """Makes a configuration of a gate and the named relays, which download from `host`."""
    jars = {"ViaProxy-3.4.14+java8.jar": b"other", "ViaProxy-3.4.14.jar": (STANDINS / "viaproxy.py").read_bytes()}
    host.publish_on_github("ViaVersion/ViaProxy", "v3.4.14", jars)
    publish_geyser(host, 1000)
    beacons = {f"beacon-{platform.system().lower()}-{processor}": FRIENDS for processor in ("arm64", "amd64")}
    host.publish_on_github("ezchr/beacon-proxy", "latest", {"beacon-windows-amd64.exe": b"other", **beacons})
    ports = {"viaproxy": {"port": free_port()}, "geyser": {"port": free_port()}, "friends": {}}

    def make(relay=None, **entries):
        chained = {kind: {"kind": kind, "download_api": host.url, **ports[kind], **entries[kind]} for kind in entries}
        return {"relay": relay or {}, **chained}

    return make


def write_in_folder(rig, name, file, text):
    rig.context.workdir(name).mkdir(parents=True, exist_ok=True)
    (rig.context.workdir(name) / file).write_text(text)


def geyser_config(rig):
    return yaml.safe_load((rig.context.workdir("geyser") / "config.yml").read_text())


def restart(rig, name):
    pid = rig.supervisor.status(name).pid
    rig.supervisor.restart(name)
    wait_for(lambda: rig.supervisor.status(name).pid not in (pid, None), what=lambda: rig.supervisor.status(name))
    rig.reaches(name, "running")


def test_viaproxy_players_meet_the_gates_rules_under_their_own_address(rig, relays):
    config = relays({"banned_addresses": ["127.0.0.2"]}, viaproxy={})
    rig.start(config, check_every=0.05)
    port = config["viaproxy"]["port"]
    wait_for(lambda: rig.motd(port) == "The real server")
    assert rig.login("Alex", port).answer == "welcome"
    assert "belongs to a bot" in rig.login("scout", port).answer
    assert "banned" in rig.login("Eve", port, source="127.0.0.2").answer
    wait_for(lambda: rig.traffic()["connections"] == 3, what=rig.traffic)

    rig.supervisor.stop("viaproxy")
    rig.reaches("viaproxy", "stopped")
    assert "Stopping ViaProxy..." in rig.supervisor.log("viaproxy")


def test_viaproxy_follows_a_restarted_gate_with_no_network(rig, relays, host):
    config = relays(viaproxy={})
    rig.start(config)
    pid = rig.supervisor.status("viaproxy").pid
    host.requests.clear()
    os.kill(rig.supervisor.status("relay").pid, signal.SIGKILL)
    wait_for(lambda: rig.supervisor.status("viaproxy").pid not in (pid, None))
    rig.reaches("viaproxy", "running")
    assert rig.login("Alex", config["viaproxy"]["port"]).answer == "welcome"
    assert not host.requests


@pytest.mark.parametrize(
    ("fault", "state", "cause"),
    [
        ("options", "blocked", "refuses our options"),
        ("java", "blocked", "needs Java 25"),
        ("memory", "backoff", "heap"),
    ],
)
def test_viaproxy_faults(rig, relays, fault, state, cause):
    write_in_folder(rig, "viaproxy", "fault", fault)
    rig.apply(relays(viaproxy={}))
    rig.reaches("viaproxy", state, cause)


@pytest.mark.parametrize(("kind", "protocol"), [("viaproxy", socket.SOCK_STREAM), ("geyser", socket.SOCK_DGRAM)])
def test_a_failed_bind_is_a_failure_though_the_program_lives_on(rig, relays, kind, protocol):
    config = relays(**{kind: {}})
    states = set()
    rig.supervisor.subscribe(lambda status: states.add((status.name, status.state)))
    with socket.socket(type=protocol) as squatter:
        squatter.bind(("127.0.0.1", config[kind]["port"]))
        rig.apply(config)
        assert f"127.0.0.1:{config[kind]['port']}" in rig.failure(kind)
        assert (kind, "running") not in states
    rig.reaches(kind, "running")


@pytest.mark.parametrize("kind", ["viaproxy", "geyser"])
def test_a_frozen_relay_is_replaced(rig, relays, kind):
    rig.start(relays(**{kind: {}}), check_every=0.05)
    monitor = rig.supervisor.run_of(kind).monitor
    passed = monitor.last_good_at
    wait_for(lambda: monitor.last_good_at != passed)
    os.kill(rig.supervisor.status(kind).pid, signal.SIGSTOP)
    assert "health check failed" in rig.failure(kind)


def test_a_download_that_differs_from_its_hash_is_not_run(rig, relays, host):
    host.files["/ViaVersion/ViaProxy/releases/download/v3.4.14/ViaProxy-3.4.14.jar"] += b"# changed"
    rig.apply(relays(viaproxy={}))
    assert "does not match its published hash" in rig.failure("viaproxy")
    assert not list(rig.context.cache.glob("installs/*/*.jar"))


def test_a_damaged_copy_is_downloaded_again(rig, relays):
    rig.start(relays(viaproxy={}))
    next(rig.context.cache.glob("installs/*/*.jar")).write_bytes(b"damaged")
    restart(rig, "viaproxy")


def test_an_unknown_release_blocks(rig, relays):
    rig.apply(relays(viaproxy={"release": "v99"}))
    rig.reaches("viaproxy", "blocked", "Check the release")


def test_geyser_leads_to_viaproxy_and_keeps_the_operators_keys(rig, relays):
    write_in_folder(rig, "geyser", "config.yml", "config-version: 8\nbedrock: {port: 1, clone-remote-port: false}\n")
    config = relays(geyser={}, viaproxy={})
    rig.start(config)
    assert rig.supervisor.status("geyser").needs == ("viaproxy",)
    assert geyser_config(rig) == {
        "config-version": 8,
        "bedrock": {
            "address": "127.0.0.1",
            "port": config["geyser"]["port"],
            "transport": "raknet",
            "clone-remote-port": False,
        },
        "java": {"address": "127.0.0.1", "port": config["viaproxy"]["port"], "auth-type": "offline"},
        "advanced": {"java": {"use-haproxy-protocol": False}, "bedrock": {"validate-bedrock-login": True}},
    }
    rig.supervisor.stop("geyser")
    rig.reaches("geyser", "stopped")
    assert "Geyser shutdown successfully." in rig.supervisor.log("geyser")


def test_geyser_alone_leads_to_the_gate_and_follows_online_mode(rig, relays):
    rig.server.online = True
    rig.start(relays(geyser={}))
    java = geyser_config(rig)["java"]
    assert java["auth-type"] == "online"
    assert geyser_config(rig)["advanced"]["java"]["use-haproxy-protocol"]
    assert "belongs to a bot" in rig.login("scout", java["port"]).answer


def test_geyser_takes_new_builds_and_starts_without_its_host(rig, relays, host):
    rig.start(relays(geyser={}))
    publish_geyser(host, 1001)
    restart(rig, "geyser")
    assert [jar.name for jar in rig.context.cache.glob("installs/*/*.jar")] == ["Geyser-2.9.0-1001.jar"]
    host.down = True
    restart(rig, "geyser")
    assert "Keeping Geyser-2.9.0-1001.jar" in rig.supervisor.log("geyser")


def test_geysers_damaged_config_is_left_for_the_operator(rig, relays):
    write_in_folder(rig, "geyser", "config.yml", "bedrock: [")
    rig.apply(relays(geyser={}))
    rig.reaches("geyser", "blocked", "not valid YAML")
    assert (rig.context.workdir("geyser") / "config.yml").read_text() == "bedrock: ["


@pytest.mark.parametrize(
    ("entries", "blocked", "fix"),
    [
        ({"viaproxy": {"via": "nowhere"}}, "viaproxy", "must lead to a gate"),
        ({"viaproxy": {"host": "0.0.0.0"}}, "viaproxy", "RELAY_ALLOW_OFFLINE"),
        ({"geyser": {"host": "0.0.0.0"}}, "geyser", "RELAY_ALLOW_OFFLINE"),
        ({"friends": {}}, "friends", "GEYSER_AUTOSTART=1"),
        ({"geyser": {}, "friends": {}}, "friends", "RELAY_ALLOW_OFFLINE"),
        ({"relay": {"allow_offline": 1}, "geyser": {"host": "0.0.0.0"}, "friends": {}}, "geyser", "trusts every login"),
        ({"relay": {"allow_offline": 1}, "geyser": {}, "friends": {"program": "nether2rak"}}, "friends", "no releases"),
        ({"relay": {"allow_offline": 1}, "geyser": {}, "friends": {"path": "none"}}, "friends", "no executable file"),
    ],
)
def test_a_chain_that_is_broken_or_unsafe_blocks_with_the_fix(rig, relays, entries, blocked, fix):
    rig.apply(relays(**entries))
    rig.reaches(blocked, "blocked", fix)


def test_a_server_that_does_not_suit_blocks(rig, relays):
    rig.server.access = ServerAccess("127.0.0.1", free_port(), "sandbox")
    rig.server.online, rig.server.release = True, "1.18.2"
    rig.apply(relays(geyser={"via": "relay"}, viaproxy={}))
    rig.reaches("geyser", "blocked", "VIAPROXY_AUTOSTART=1")
    rig.reaches("viaproxy", "blocked", "minecraft.online_mode")


def test_viaproxy_follows_the_servers_version_and_a_pin_that_cannot_is_named(rig, relays, host):
    jar = {"ViaProxy-3.5.0.jar": (STANDINS / "viaproxy.py").read_bytes()}
    host.publish_on_github("ViaVersion/ViaProxy", "latest", jar)
    rig.server.release = "26.3"
    rig.apply(relays(viaproxy={"release": "v3.4.12"}))
    rig.reaches("viaproxy", "blocked", "v3.4.12 knows Minecraft up to 26.2, and the server is 26.3")
    assert not host.requests
    for version, file in (("26.3", "ViaProxy-3.4.14.jar"), ("27.1", "ViaProxy-3.5.0.jar")):
        rig.server.release = version
        rig.apply(relays(viaproxy={}))
        wait_for(lambda file=file: list(rig.context.cache.glob(f"installs/*/{file}")))
        rig.reaches("viaproxy", "running")


def test_geyser_alone_starts_only_once_the_server_is_known_to_understand_it(rig, relays, host):
    rig.server.release = None
    rig.apply(relays(geyser={}))
    rig.reaches("geyser", "waiting", "server's version")
    rig.server.release = "26.1.2"
    rig.reaches("geyser", "blocked", "the server is 26.1.2. Add a ViaProxy")
    assert not host.requests
    (rig.server.folder.path / "plugins").mkdir(parents=True)
    (rig.server.folder.path / "plugins" / "ViaVersion-5.7.0.jar").touch()
    rig.supervisor.start("geyser")
    rig.reaches("geyser", "running")


@pytest.mark.parametrize("build", ["new-build", "old-build"])
def test_an_open_geyser_uses_nethernet_and_passes_its_checks(rig, relays, build):
    write_in_folder(rig, "geyser", build, "")
    rig.start(relays({"allow_offline": True}, geyser={"host": "0.0.0.0"}), check_every=0.05)
    config = geyser_config(rig)
    assert (config["bedrock"]["transport"], config["config-version"]) == ("nethernet", 8)
    monitor = rig.supervisor.run_of("geyser").monitor
    passed = monitor.last_good_at
    wait_for(lambda: monitor.last_good_at != passed)
    os.kill(rig.supervisor.status("geyser").pid, signal.SIGSTOP)
    assert "health check failed" in rig.failure("geyser")


def test_in_a_space_they_run_with_a_warning(make_rig, relays):
    rig = make_rig(in_space=True)
    rig.start(relays(viaproxy={}))
    assert not rig.notices("relay")
    assert all(words in rig.notices("viaproxy")[0].text for words in ("ports 80, 443 and 8080", "content policy"))


@pytest.fixture(params=["beacon", "nether2rak"])
def with_friends(request, relays, tmp_path):
    friends = {"program": request.param, "world_name": 'Our "w\u00f6rld" \\ \U0001f525'}
    if request.param == "nether2rak":
        (tmp_path / "nether2rak").write_bytes(FRIENDS)
        (tmp_path / "nether2rak").chmod(0o755)
        friends["path"] = tmp_path / "nether2rak"
    return relays({"allow_offline": True}, geyser={}, friends=friends)


def test_friends_shows_its_sign_in_to_the_operator_alone(rig, with_friends):
    rig.apply(with_friends)
    status = rig.reaches("friends", "starting", "sign in")
    sign_in = rig.notices("friends")[0]
    assert (sign_in.link, "ABCD1234" in sign_in.text) == ("https://www.microsoft.com/link", True)
    assert "ABCD1234" not in json.dumps(status.as_json())

    rig.supervisor.console("friends", "sign-in")
    rig.reaches("friends", "running")
    assert not [notice for notice in rig.notices("friends") if notice.link]
    assert not geyser_config(rig)["advanced"]["bedrock"]["validate-bedrock-login"]

    folder, geyser = rig.context.workdir("friends"), f"127.0.0.1:{with_friends['geyser']['port']}"
    assert folder.stat().st_mode & 0o077 == 0
    if with_friends["friends"]["program"] == "beacon":
        config = tomllib.loads((folder / "beacon.toml").read_text())
        written = (config["servers"]["main"]["address"], config["motd"], config["broadcast"]["accept-friends"])
    else:
        config = json.loads((folder / "config.json").read_text())
        written = (config["server_address"], config["world_name"], not config["no_friend_accept"])
    assert written == (geyser, with_friends["friends"]["world_name"], False)


def test_a_lost_xbox_session_is_degraded_and_restarts_nothing(rig, with_friends, monkeypatch):
    write_in_folder(rig, "friends", "token.json", "{}")
    rig.start(with_friends, check_every=0.05)
    pids = {name: status.pid for name, status in rig.supervisor.statuses().items()}
    for loss, recovery in [
        ("session ended, restarting", "session is live - should now be visible on the friends tab"),
        ("rta connection dropped, reconnecting", "reconciled session connection id after rta reconnect"),
    ]:
        rig.supervisor.console("friends", f"log {loss}")
        rig.reaches("friends", "degraded", "keeps trying")
        rig.supervisor.console("friends", f"log {recovery}")
        rig.reaches("friends", "running")

    states = []
    rig.supervisor.subscribe(lambda status: states.append(status.state))
    monkeypatch.setattr("stacks.relays.friends_log.QUIET_SECONDS", 0.2)
    rig.supervisor.console("friends", "log player joined gamertag=session ended, restarting")
    rig.supervisor.console("friends", "log failed to update session")
    wait_for(lambda: states == ["degraded", "running"], what=lambda: states)
    assert pids == {name: status.pid for name, status in rig.supervisor.statuses().items()}


@pytest.mark.parametrize(
    ("line", "state", "cause"),
    [
        ("failed to authenticate", "backoff", "sign-in failed"),
        ("failed to reach Minecraft's services", "backoff", "cannot be reached"),
        ("primary broadcast failed to start", "backoff", "would not host"),
        ("failed to load beacon.toml", "blocked", "refuses the beacon.toml"),
    ],
)
def test_friends_faults(rig, relays, line, state, cause):
    rig.apply(relays({"allow_offline": True}, geyser={}, friends={}))
    rig.reaches("friends", "starting", "sign in")
    rig.supervisor.console("friends", f"fatal {line}")
    rig.reaches("friends", state, cause)
    assert not [notice for notice in rig.notices("friends") if notice.link]
