"""Each Java flavour, from download to stop, against loopback copies of the APIs and a stand-in under real Java."""

import fcntl
import os
import shutil
import signal
import socket

import psutil
import pytest

from stacks.minecraft.java_server import heap_mb
from stacks.minecraft.makers import Sources
from stacks.minecraft.releases import is_older
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.mirror import NEWEST, UNINSTALLED_JAVA, stand_in_jar
from tests.stacks.minecraft.rig import level_dat, write
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
DOWNLOADED = ["vanilla", "paper", "fabric"]
LAST_WORDS = {
    "test-fill-heap": "ran out of memory. Raise minecraft.heap_mb",
    "test-die A single server tick took 60.00 seconds (should be max 0.05)": "its own watchdog",
    "test-die The server has stopped responding! This is (probably) not a Paper bug.": "its own watchdog",
    "test-die This crash report has been saved to: ./crash-reports/a.txt": "report is ./crash-reports/a.txt",
    "test-die <Eve> You need to agree to the EULA in order to run the server.": "nobody asked it to stop",
}


def restart_into_failure(rig, cause):
    rig.supervisor.start("minecraft")
    wait_for(lambda: rig.status.last_failure and cause in rig.status.last_failure.cause, 60, lambda: rig.status)


def stop(rig):
    rig.supervisor.stop("minecraft")
    rig.wait("stopped")


@pytest.mark.parametrize("flavour", [*DOWNLOADED, "jar"])
def test_from_eula_to_ready_through_each_failure_to_stop(java_rig, mirror, flavour):
    rig = java_rig.configure(flavour=flavour, eula=False)
    write(rig.folder, {"server.jar": stand_in_jar(flavour, NEWEST)} if flavour == "jar" else {})
    assert "MINECRAFT_EULA" in rig.wait("blocked").detail
    assert mirror.requests == []
    notice = rig.notice("I accept the EULA")
    assert notice.link == "https://aka.ms/MinecraftEULA"
    notice.action()
    assert rig.wait("running").published["version"] == rig.stack.version() == NEWEST
    assert rig.stack.notices() == []

    for line, cause in LAST_WORDS.items():
        pid = rig.status.pid
        rig.type(line)
        wait_for(lambda pid=pid: rig.status.pid != pid and rig.status.state != "stopping")
        rig.supervisor.start("minecraft")  # cuts the backoff short
        assert cause in rig.wait("running", pid).last_failure.cause

    stop(rig)
    with socket.create_server(("127.0.0.1", rig.stack.access.port)):
        restart_into_failure(rig, f"port {rig.stack.access.port} is taken")
        stop(rig)
    with (rig.world / "session.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        restart_into_failure(rig, "Another server has this world open")
        stop(rig)

    rig.supervisor.start("minecraft")
    rig.wait("running")
    rig.type("test-build tower")
    stop(rig)
    assert "tower" in (rig.world / "blocks.txt").read_text()


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("You need to agree to the EULA in order to run the server. Go to eula.txt for more info.", "MINECRAFT_EULA"),
        ("You are using a headless JRE distribution.", "full runtime"),
        ("Unsupported Java detected (65.0). Only up to Java 17 is supported.", "Use Java 17"),
        ("Incompatible mods found!", "mods folder"),
        ("Failed to load world data from ./world/level.dat and ./world/level.dat_old.", "Restore a backup"),
    ],
)
def test_what_a_retry_cannot_cure_blocks(rig, line, fix):
    rig.start().type(f"test-die {line}")
    assert fix in rig.wait("blocked").detail


@pytest.mark.parametrize(
    ("jar", "settings", "fix"),
    [
        (lambda: stand_in_jar("jar", NEWEST, built_for_java=90), {}, "Use Java 90"),
        (lambda: stand_in_jar("jar", NEWEST), {"java_arguments": ["-XX:+NoSuchThing"]}, "NoSuchThing"),
        (lambda: b"<html>", {}, "is no jar"),
        (lambda: b"", {"jar": "missing.jar"}, "missing.jar cannot be read"),
    ],
)
def test_a_jar_that_java_cannot_run_blocks(rig, tmp_path, jar, settings, fix):
    write(tmp_path, {"own.jar": jar()})
    assert fix in rig.configure(**settings).wait("blocked").detail


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGSEGV, "hs_err_pid"), (signal.SIGILL, "processor lacks")])
def test_a_fatal_error_of_java_itself_is_named(rig, number, cause):
    os.kill(rig.start(java_arguments=["-XX:-CreateCoredumpOnCrash"]).status.pid, number)
    assert cause in wait_for(lambda: rig.status.last_failure, 60, rig.log).cause


@pytest.mark.parametrize("flavour", DOWNLOADED)
def test_java_is_downloaded_and_a_later_start_needs_no_network(java_rig, mirror, flavour):
    rig = java_rig.start(flavour=flavour, version="26.3")
    assert (rig.context.cache / f"installs/temurin-{UNINSTALLED_JAVA}/bin/java").exists()
    assert rig.back_up().manifest.version == "26.3"  # its replies begin with "System chat: "
    pid = rig.status.pid
    mirror.requests.clear()
    rig.configure(flavour=flavour)
    assert rig.wait("running", pid).published["version"] == "26.3"
    assert mirror.requests == []


@pytest.mark.parametrize("flavour", ["vanilla", "paper"])
def test_a_jar_with_the_wrong_hash_is_never_run(java_rig, mirror, flavour):
    mirror.serve(f"/{flavour}/{NEWEST}.jar", stand_in_jar(flavour, "1.0"))
    assert "published hash" in java_rig.configure(flavour=flavour).wait("backoff").detail
    java_rig.supervisor.stop("minecraft")
    assert not list(java_rig.context.cache.rglob("*.jar"))


@pytest.mark.parametrize(("flavour", "version"), [*((each, "1.99") for each in DOWNLOADED), ("vanilla", "1.0")])
def test_an_unknown_version_blocks(java_rig, flavour, version):
    assert (
        "Choose another on the Options tab"
        in java_rig.configure(flavour=flavour, version=version).wait("blocked").detail
    )


def test_an_upgrade_takes_a_backup_and_a_downgrade_is_refused(java_rig):
    rig = java_rig.start(flavour="paper", version="1.20.4")
    rig.type("test-build hut")
    pid = rig.status.pid
    assert rig.configure(flavour="paper", version=NEWEST).wait("running", pid).published["version"] == NEWEST
    [backup] = rig.backups.listing()
    assert (backup.manifest.reason, backup.manifest.version) == ("upgrade", "1.20.4")
    assert stored(backup)["world/blocks.txt"] == b"hut\n"

    assert f"saved by {NEWEST}" in rig.configure(flavour="paper", version="1.20.4").wait("blocked").detail
    rig.restore(backup)
    assert rig.wait("running").published["version"] == "1.20.4"


def test_no_upgrade_without_its_backup(java_rig):
    rig = java_rig.start(flavour="vanilla", version="1.20.4")
    shutil.rmtree(rig.context.data / "backups")
    (rig.context.data / "backups").write_text("in the way")
    rig.configure(flavour="vanilla", version=NEWEST)
    assert "not changed without a backup" in rig.wait("blocked").detail
    assert rig.stack.folder.world_version() == "1.20.4"


def test_the_version_survives_a_wiped_disk(java_rig):
    rig = java_rig.start(flavour="vanilla", version="1.20.4")
    rig.back_up()
    stop(rig)
    shutil.rmtree(rig.folder)
    rig.configure(flavour="vanilla").supervisor.start("minecraft")
    assert rig.wait("running").published["version"] == "1.20.4"


def test_each_flavour_keeps_its_own_world(java_rig):
    rig = java_rig.start(flavour="vanilla")
    rig.type("test-build hut")
    rig.back_up()
    first, pid, port = rig.world, rig.status.pid, rig.stack.access.port
    rig.configure(flavour="paper").wait("running", pid)
    assert (first / "blocks.txt").read_text() == "hut\n"
    assert (rig.world / "blocks.txt").read_text() == ""
    assert rig.stack.access.port == port


def test_an_existing_folder_works_as_it_is(java_rig, mirror, tmp_path):
    own = tmp_path / "my server"
    lines = b"#mine\r\nlevel-name=sv\\u011Bt\r\nmotd=Hi\r\nonline-mode=true\r\n"
    write(own, {"server.properties": lines, "eula.txt": "eula=true", "sv\u011bt/level.dat": level_dat("1.20.4")})
    rig = java_rig.start(flavour="paper", folder=own, eula=False, bots=["scout"], seed="5")
    assert rig.stack.version() == "1.20.4"
    added = f"server-ip=127.0.0.1\r\nserver-port={rig.stack.access.port}\r\n".encode()
    added += b"broadcast-console-to-ops=false\r\n"
    assert (own / "server.properties").read_bytes() == lines + added
    assert rig.stack.online_mode()
    assert "Bots cannot join" in rig.stack.notices()[0].text
    assert "world/blocks.txt" in stored(rig.back_up())


@pytest.mark.parametrize(("bots", "online"), [([], True), (["scout"], False)])
def test_a_new_server_checks_accounts_unless_it_has_bots(rig, bots, online):
    rig.configure(run=False).stack.folder.edit_properties({"motd": "set before the first start"})
    values = rig.start(bots=bots, seed="a b").stack.folder.properties()
    assert (rig.stack.online_mode(), values["online-mode"], values["level-seed"]) == (
        online,
        str(online).lower(),
        "a b",
    )


def test_only_what_the_server_reads_restarts_it(rig):
    pid = rig.start(heap_mb=None).status.pid
    assert "-Xmx5760M" in psutil.Process(pid).cmdline()
    rig.configure(heap_mb=None, port=1234, bots=["scout"], schedules={"hourly": {"every": "1h"}})
    assert (rig.status.state, rig.status.pid) == ("running", pid)


def test_a_disabled_server_is_no_component(rig):
    assert rig.configure(enabled=False).supervisor.statuses() == {}
    assert rig.stack.notices() == rig.stack.players() == rig.backups.listing() == []


@pytest.mark.parametrize(("limit", "reserved", "heap"), [(16, 0, 8192), (16, 8, 5760), (4, 1, 1920), (1, 4, 512)])
def test_the_heap_leaves_room(limit, reserved, heap):
    assert heap_mb(limit << 30, reserved << 30) == heap


def test_versions_are_ordered(mirror):
    order = ["1.9", "1.21 Pre-Release 1", "1.21", "1.21.9", "1.21.11", "26.1-snapshot-2", "26.1-snapshot-10"]
    order += ["26.1-pre-1", "26.1-rc-1", "26.1", "26.1.1", "26.2"]
    sources = Sources(**mirror.sources)
    for first in order:
        assert [is_older(first, other, sources) for other in order] == [
            order.index(first) < order.index(other) for other in order
        ]
    assert mirror.requests == []
    assert is_older("1.20.4", "24w14a", sources)
    assert not is_older(NEWEST, "24w14a", sources)
