"""Choosing, checking and locking versions, with no server."""

import dataclasses

import pytest
from pydantic import ValidationError

from common.errors import InstallFailed
from stacks.install.blobs import Blobs
from stacks.install.plugins import jars, lock
from stacks.install.plugins.lock import PluginError
from stacks.install.plugins.modrinth import Modrinth
from stacks.install.plugins.settings import PluginSettings, Request, expand
from tests.support import modrinth as stand_in
from tests.support.modrinth import jar_of

PAPER = ("paper", "spigot", "bukkit")


@pytest.fixture
def site():
    with stand_in.Modrinth("1.21.4") as site:
        yield site


@pytest.fixture
def client(site, context):
    return Modrinth(PluginSettings(modrinth_api=site.url), PAPER, "1.21.4", Blobs(context, "plugin"), lambda _: None)


def versions(plugins):
    return {plugin.title: plugin.version for plugin in plugins.values()}


@pytest.mark.parametrize(
    ("text", "request_"),
    [
        ("luckperms", Request("luckperms")),
        ("fabric-api:0.119.2+1.21.4", Request("fabric-api", "0.119.2+1.21.4")),
        ("pl3xmap?:beta", Request("pl3xmap", "beta", None, True)),
        ("Datapack: terralith : 2.5.5", Request("terralith", "2.5.5", "datapack")),
        ("paper:chunky?", Request("chunky", None, "paper", True)),
        ("https://modrinth.com/plugin/chunky/versions?l=paper", Request("chunky")),
        ("modrinth.com/datapack/terralith/version/2.5.5", Request("terralith", "2.5.5", "datapack")),
    ],
)
def test_entries_are_spelled_as_in_itzgs_image(text, request_):
    assert Request.parse(text) == request_


def test_lists_and_files_as_people_write_them(tmp_path):
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbf# maps\r\nbluemap  # the big one\r\n\r\nchunky,\r\n")
    projects = PluginSettings(projects=" luckperms ,\n@list.txt,,").projects
    assert list(expand(projects, tmp_path)) == ["luckperms", "bluemap", "chunky"]
    with pytest.raises(ValueError, match=r"Cannot read none\.txt"):
        list(expand(["@none.txt"], tmp_path))
    for wrong in ("luckperms chunky", "../x", "a;b"):
        with pytest.raises(ValidationError, match="commas between"):
            PluginSettings(projects=wrong)


def test_search_lists_only_what_suits_the_server(site, client):
    site.publish("Map", loaders=["spigot"])
    site.publish("MapMod", loaders=["fabric"])
    site.publish("MapOld", game_versions=["1.8"])
    site.publish("MapPack", kind="modpack")
    site.publish("MapHud", side="unsupported")
    for typed in ("map", "https://modrinth.com/plugin/map/versions"):
        assert [hit.title for hit in client.search(typed)] == ["Map"]


def test_the_most_stable_version_is_chosen_unless_another_is_named(site, client):
    site.publish("Map", "0.9", game_versions=["1.8"])
    site.publish("Map", "1.0")
    site.publish("Map", "2.0", version_type="beta")
    site.publish("Map", "3.0", game_versions=["26.1"])
    site.publish("New", "0.1", version_type="alpha")
    chosen = [versions(client.add({}, entry, "page"))["Map"] for entry in ("Map", "map:BETA", "map:0.9", "map:map@3.0")]
    assert chosen == ["1.0", "2.0", "0.9", "3.0"]
    assert versions(client.add({}, "new", "page")) == {"New": "0.1"}
    assert client.add({}, "new?", "variable") == client.add({}, "nothing?", "variable") == {}
    for entry, why in (("new", "Write new:alpha"), ("nothing", "no project nothing"), ("fabric:map", "for fabric")):
        with pytest.raises(PluginError, match=why):
            client.add({}, entry, "variable")


def test_dependencies_come_and_go_with_what_needs_them(site, client):
    site.publish("Core", needs=["bank"])  # a circle
    site.publish("Bank", dependencies=[{"project_id": None, "version_id": "core@1.0", "dependency_type": "required"}])
    site.publish("Shop", needs=["bank"])
    plugins = client.add({}, "shop", "page")
    assert versions(plugins).keys() == {"Shop", "Bank", "Core"}
    with pytest.raises(PluginError, match="Bank is needed by Shop"):
        lock.without(plugins, plugins["id-bank"])
    off = plugins
    for key in ("id-shop", "id-bank", "id-core"):
        off = lock.switched(off, off[key], on=False)
    assert not lock.files_of(off) and lock.switched(off, off["id-shop"], on=True) == plugins
    assert lock.without(plugins, plugins["id-shop"]) == {}
    alone = dataclasses.replace(client, settings=client.settings.model_copy(update={"dependencies": "none"}))
    assert versions(alone.add({}, "shop", "page")).keys() == {"Shop"}


def test_a_dependency_is_installed_in_the_version_that_is_named(site, client):
    for number in ("1.0", "2.0", "3.0"):
        site.publish("Bank", number)
    site.publish("Bank", "0.1", game_versions=["1.8"])
    site.publish("Gone", game_versions=["1.8"])
    site.publish("Shop", needs=["bank@1.0"])
    site.publish("Mall", needs=["bank@2.0"])
    site.publish("Stall", needs=["bank@0.1", "gone@1.0"])
    shop = client.add({}, "shop", "page")
    assert versions(shop)["Bank"] == "1.0"
    assert client.add(shop, "id-bank", "dependency") == shop  # as Update all does
    assert versions(client.add(shop, "mall", "page"))["Bank"] == "2.0"
    assert versions(client.add(client.add({}, "mall", "page"), "shop", "page"))["Bank"] == "2.0"
    assert versions(client.add(client.add({}, "bank", "page"), "shop", "page"))["Bank"] == "3.0"
    assert versions(client.add({}, "stall", "page")) == {"Stall": "1.0", "Bank": "3.0", "Gone": "1.0"}


def test_an_incompatible_version_rules_out_that_version_alone(site, client):
    site.publish("Storm", "1.0")
    site.publish("Storm", "2.0")
    site.publish("Calm", breaks=["storm@2.0"])
    calm = client.add({}, "calm", "page")
    assert versions(client.add(calm, "storm", "page"))["Storm"] == "1.0"
    with pytest.raises(PluginError, match=r"with Storm 2\.0"):
        client.add(calm, "storm:2.0", "page")


def test_dependencies_follow_a_plugin_to_a_new_version_of_the_game(site, client):
    for number, game in (("1.0", "1.21.4"), ("2.0", "26.1")):
        site.publish("Core", number, game_versions=[game])
        site.publish("Bank", number, game_versions=[game], needs=["core", "old"])
        site.publish("Shop", number, game_versions=[game], needs=["bank"])
    site.publish("Old")
    moved = dataclasses.replace(client, game_version="26.1").add(client.add({}, "shop", "page"), "shop", "page")
    assert versions(moved) == {"Shop": "2.0", "Bank": "2.0", "Core": "2.0", "Old": "1.0"}


def test_what_is_for_players_or_another_loader_is_left_out(site, client):
    site.publish("Hud", side="unsupported")
    site.publish("Looks", kind="resourcepack", loaders=["minecraft"])
    site.publish("Glow", kind="shader", loaders=["iris"])
    site.publish("Api", loaders=["fabric"])
    site.publish("Hills", loaders=["datapack"], file="hills.zip")
    site.publish("Pack", kind="modpack")
    site.publish("Voice", loaders=["paper", "fabric"], needs=["hud", "looks", "glow", "api", "hills"])
    plugins = client.add({}, "voice", "page")
    assert {each.title: each.data_pack for each in plugins.values()} == {"Voice": False, "Hills": True}
    for entry, why in (("hud", "players' own game"), ("looks", "players' own game"), ("pack", "is a modpack")):
        with pytest.raises(PluginError, match=why):
            client.add({}, entry, "page")


def test_what_cannot_work_is_refused(site, client):
    site.publish("Calm", breaks=["storm"])
    site.publish("Storm")
    site.publish("Needy", needs=["missing"])
    site.publish("Escape", file="../../evil.jar")
    site.files[site.publish("Changed")] += b"!"
    for first, second in (("calm", "storm"), ("storm", "calm")):
        with pytest.raises(PluginError, match="Calm does not work together with Storm"):
            client.add(client.add({}, first, "page"), second, "page")
    with pytest.raises(PluginError, match="Needy needs something"):
        client.add({}, "needy", "page")
    with pytest.raises(InstallFailed, match="safe to install"):
        client.add({}, "escape", "page")
    with pytest.raises(InstallFailed, match=r"Changed-1\.0\.jar does not match its published hash"):
        client.add({}, "changed", "page")


@pytest.mark.parametrize(
    ("content", "loaders", "why"),
    [
        (b"<html>", PAPER, "is not a jar"),
        (jar_of("A")[:-30], PAPER, "is not a jar"),
        (jar_of(["A"]), PAPER, "damaged"),
        (jar_of("a", description="fabric.mod.json"), PAPER, "made for Fabric"),
        (jar_of("a", description="readme.txt"), PAPER, "no plugin or mod"),
        (jar_of("a", description="fabric.mod.json", environment="client"), ["fabric"], "does nothing on a server"),
    ],
    ids=range(6),
)
def test_a_jar_that_the_server_would_not_load_is_named(tmp_path, content, loaders, why):
    (tmp_path / "a.jar").write_bytes(content)
    with pytest.raises(PluginError, match=why):
        jars.describe(tmp_path / "a.jar", "a.jar", loaders)
