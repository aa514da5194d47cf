"""Plugins on a stand-in for Paper, with a loopback Modrinth and a store."""

import shutil

import pytest

from panel.actions import files, plugins
from panel.callers import ADMIN, NotAllowed
from stacks.install.plugins.lock import PluginError
from storage.errors import BackupError
from tests.stacks.minecraft.mirror import NEWEST, Mirror
from tests.stacks.minecraft.rig import write
from tests.support.deck import Host
from tests.support.modrinth import Modrinth, jar_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

# A plugin that harms the world and a file of settings, and then stops the server from starting.
JAVA = f"""#!/bin/sh
if [ -e plugins/Broken-1.0.jar ]; then echo harmed | tee world/marker > plugins/shop.yml; exit 1; fi
exec {shutil.which("java")} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "$@"
"""


@pytest.fixture
def site():
    with Modrinth(NEWEST) as site:
        site.publish("Bank")
        site.publish("Shop", needs=["bank"])
        site.publish("Broken")
        yield site


@pytest.fixture
def host(tmp_path, site):
    mirror = Mirror()
    mirror.serve_releases()
    (tmp_path / "java").write_text(JAVA)
    (tmp_path / "java").chmod(0o755)
    server = {"flavour": "paper", "version": NEWEST, "eula": True, "heap_mb": 32, "sources": mirror.sources}
    config = {"minecraft": {**server, "java": str(tmp_path / "java")}, "bots": {}, "relays": {}}
    with Host(tmp_path, config, MODRINTH_BASE_URL=site.url, CRAFTDECK_CACHE=tmp_path / "cache") as host:
        host.server = host.data / "servers" / "paper"
        yield host
    mirror.close()


def jars(host):
    return sorted(path.name for path in host.server.glob("plugins/*.jar*"))


def finished(deck, job):
    job.exception(120)
    assert not deck.stacks.plugins.failed, deck.stacks.plugins.outcome
    return deck.stacks.plugins.outcome


def test_locked_versions_come_back_after_a_wipe_with_no_network_and_no_checkpoint_of_them(host, site, tmp_path):
    deck = host.start(PANEL_INSTALLS=1)
    host.reaches("minecraft", "running")
    assert finished(deck, plugins.install(deck, ADMIN, "shop")) == "Added Shop 1.0. Added Bank 1.0."
    write(tmp_path, {"upload": jar_of("Mine")})
    finished(deck, plugins.upload(deck, ADMIN, tmp_path / "upload", "Mine (1).JAR"))
    assert jars(host) == []  # the running server keeps its files

    host.wipe()
    site.publish("Shop", "2.0")
    site.down = True
    site.requests.clear()
    deck = host.start()
    host.reaches("minecraft", "running")
    assert jars(host) == ["Bank-1.0.jar", "Mine (1).jar", "Shop-1.0.jar"] and not site.requests

    site.down = False
    for refused in (plugins.install, plugins.update):
        with pytest.raises(NotAllowed, match="PANEL_INSTALLS"):
            refused(deck, ADMIN, "id-shop")
    with pytest.raises(NotAllowed):
        plugins.upload(deck, ADMIN, tmp_path / "upload", "Mine.jar")
    with pytest.raises(Exception, match="Plugins tab"):
        files.delete(deck, ADMIN, "plugins")
    plugins.switch(deck, ADMIN, "upload:mine", on=False)
    plugins.remove(deck, ADMIN, "id-shop")
    with pytest.raises(PluginError, match="removed already"):
        plugins.remove(deck, ADMIN, "id-shop")
    plugins.undo(deck, ADMIN)
    host.restart("minecraft")
    assert jars(host) == ["Bank-1.0.jar", "Shop-1.0.jar"]

    switch_off = deck.stacks.plugins.switch_off  # behind the button of a plugin that does not load
    assert not switch_off("ByHand.jar") and switch_off("Bank-1.0.jar")
    host.restart("minecraft")
    assert jars(host) == []


def test_one_button_goes_back_when_the_server_then_fails(host, site, monkeypatch):
    monkeypatch.setattr("stacks.install.plugins.stack.PROVEN_SECONDS", 0.2)
    deck = host.start(PANEL_INSTALLS=1, MODRINTH_PROJECTS="shop")
    host.reaches("minecraft", "running")
    wait_for(lambda: not deck.stacks.plugins.ledger.last_trial())
    write(host.server, {"world/marker": "good", "plugins/shop.yml": "good", "plugins/ByHand.jar": jar_of("Hand")})
    site.publish("Shop", "2.0")
    assert "from 1.0 to 2.0" in finished(deck, plugins.update(deck, ADMIN))
    finished(deck, plugins.install(deck, ADMIN, "broken"))

    def no_checkpoint(*_):
        raise BackupError("The store is full.")

    with monkeypatch.context() as patch:
        patch.setattr(deck.stacks.minecraft.backups, "take_for_start", no_checkpoint)
        host.restart("minecraft")
    assert "Shop-1.0.jar" in jars(host) and any("The store is full." in each.text for each in deck.notices())

    deck.supervisor.restart("minecraft")
    notice = wait_for(lambda: next((each for each in deck.notices() if each.button == "Go back"), None))
    assert (host.server / "world" / "marker").read_text() == "harmed\n"
    notice.action()
    host.reaches("minecraft", "running")
    assert jars(host) == ["Bank-1.0.jar", "ByHand.jar", "Shop-1.0.jar"]
    assert [(host.server / name).read_text() for name in ("world/marker", "plugins/shop.yml")] == ["good", "good"]
    assert not any(each.button == "Go back" for each in deck.notices())

    finished(deck, plugins.adopt(deck, ADMIN, "ByHand.jar"))
    assert not deck.stacks.plugins.ledger.is_pending()
    plugins.remove(deck, ADMIN, "upload:hand")
    host.restart("minecraft")
    assert jars(host) == ["Bank-1.0.jar", "Shop-1.0.jar"]


def go_back_button(deck):
    return next((each for each in deck.notices() if each.button == "Go back"), None)


def test_going_back_takes_only_the_last_change_also_after_a_wipe(host, monkeypatch):
    monkeypatch.setattr("stacks.install.plugins.stack.PROVEN_SECONDS", 3600)
    deck = host.start(PANEL_INSTALLS=1)
    host.reaches("minecraft", "running")
    finished(deck, plugins.install(deck, ADMIN, "shop"))
    host.restart("minecraft")
    write(host.server, {"world/marker": "built"})
    finished(deck, plugins.install(deck, ADMIN, "broken"))
    deck.supervisor.restart("minecraft")
    wait_for(lambda: go_back_button(deck), 60)

    host.wipe()
    deck = host.start()
    notice = wait_for(lambda: go_back_button(deck), 120)
    assert "Added Broken 1.0." in notice.confirm and "minute" in notice.confirm and "Shop" not in notice.confirm
    notice.action()
    host.reaches("minecraft", "running")
    assert jars(host) == ["Bank-1.0.jar", "Shop-1.0.jar"] and (host.server / "world/marker").read_text() == "built"

    # The first change is still on trial, and neither of these is its fault.
    assert deck.stacks.plugins.ledger.last_trial()
    deck.supervisor.console("minecraft", "test-die You are using a headless JRE distribution.")
    host.reaches("minecraft", "blocked", "AWT")
    assert not go_back_button(deck)
    deck.change("minecraft.version", "1.20.4")
    host.reaches("minecraft", "blocked", "would damage it")
    assert not go_back_button(deck)


def test_a_restore_with_plugins_keeps_that_days_plugins(host, site):
    deck = host.start(PANEL_INSTALLS=1)
    host.reaches("minecraft", "running")
    finished(deck, plugins.install(deck, ADMIN, "bank"))
    host.restart("minecraft")
    then = deck.stacks.minecraft.backups.back_up().result(60)
    site.publish("Bank", "2.0")
    finished(deck, plugins.update(deck, ADMIN))
    finished(deck, plugins.install(deck, ADMIN, "shop"))
    pid = host.restart("minecraft").pid
    deck.stacks.minecraft.backups.restore(then.id, whole=True).result(60)
    host.reaches("minecraft", "running", other_than_pid=pid)
    assert jars(host) == ["Bank-1.0.jar"] and not deck.stacks.plugins.ledger.is_pending()


def test_a_library_follows_the_game_to_its_new_version_though_its_plugin_stays(host, site):
    site.publish("Lib", "1.0", game_versions=["1.20.4"])
    site.publish("Lib", "2.0")
    site.publish("Map", needs=["lib"], game_versions=["1.20.4", NEWEST])
    for version, library in (("1.20.4", "Lib-1.0.jar"), (NEWEST, "Lib-2.0.jar")):
        host.start(MODRINTH_PROJECTS="map", MINECRAFT_VERSION=version)
        host.reaches("minecraft", "running")
        assert jars(host) == [library, "Map-1.0.jar"]


def test_the_variable_installs_locks_and_removes_without_the_right_to_install(host, site):
    site.publish("Terrain", file="terrain.zip", loaders=["datapack"])
    write(host.server, {"plugins/OldShop.jar": jar_of("shop", "0.1")})
    host.start(MODRINTH_PROJECTS="shop, shpo")
    host.reaches("minecraft", "blocked", "Correct shpo in MODRINTH_PROJECTS")
    deck = host.start(MODRINTH_PROJECTS="shop, shpo?\ndatapack:terrain")
    host.reaches("minecraft", "running")
    assert jars(host) == ["Bank-1.0.jar", "OldShop.jar.replaced", "Shop-1.0.jar"]
    assert (host.server / "world" / "datapacks" / "terrain.zip").is_file()
    with pytest.raises(PluginError, match="MODRINTH_PROJECTS"):
        plugins.remove(deck, ADMIN, "id-shop")

    site.publish("Bank", "2.0")
    host.start(MODRINTH_PROJECTS="datapack:terrain,shop,bank:1.0")
    host.reaches("minecraft", "running")
    site.down = True
    (host.server / "plugins" / "Bank-1.0.jar").write_bytes(b"damaged")
    host.start(MODRINTH_PROJECTS="bank:1.0")
    host.reaches("minecraft", "running")
    assert jars(host) == ["Bank-1.0.jar", "OldShop.jar.replaced"]
    assert (host.server / "plugins" / "Bank-1.0.jar").read_bytes() == jar_of("Bank")
    assert not (host.server / "world" / "datapacks" / "terrain.zip").exists()
