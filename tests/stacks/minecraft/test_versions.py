"""The server takes a version that the bots and relays support, and there is a way out of one that they do not."""

import gzip

import pytest

from common.errors import InstallFailed
from stacks.minecraft.compatibility import Compatibility
from stacks.minecraft.flavours import FLAVOURS
from stacks.minecraft.settings import MinecraftSettings
from stacks.minecraft.version_menu import VersionMenu
from stacks.minecraft.world import version_of
from stacks.versions import GameVersions, identifier
from supervisor.spec import Blocked
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.mirror import NEWEST
from tests.stacks.minecraft.rig import level_dat, write
from tests.support.sandbox import DirectPreparation
from tests.support.waiting import wait_for

OLD = "1.20.4"
OLD_BOT = {"scout": lambda _: GameVersions(only=("1.18.2", OLD))}


def choose(mirror, flavour, support, pinned=None):
    settings = MinecraftSettings(flavour=flavour, sources=mirror.sources)
    return Compatibility(support).choose(settings, pinned, DirectPreparation())


@pytest.mark.parametrize("flavour", ["vanilla", "paper", "fabric"])
def test_the_newest_that_all_support_is_chosen(mirror, flavour):
    version, why = choose(mirror, flavour, {**OLD_BOT, "via": GameVersions(oldest="1.8")}, pinned="26.3")
    assert version == OLD
    assert why.endswith(f"since scout supports 1.18.2, {OLD}.")


def test_with_nobody_to_suit_the_newest_stable_is_chosen(mirror):
    assert choose(mirror, "vanilla", {}) == (NEWEST, "")
    version, why = choose(mirror, "paper", {})
    assert (version, "26.3 has no stable build" in why) == (NEWEST, True)


def test_a_pair_with_no_version_in_common_is_named(mirror):
    with pytest.raises(Blocked, match=r"scout supports .*; geyser supports 26\.2 and newer"):
        choose(mirror, "paper", {**OLD_BOT, "geyser": GameVersions(oldest="26.2")})


def test_a_list_in_another_form_is_named(mirror):
    mirror.serve("/v3/projects/paper", {"ok": False})
    with pytest.raises(InstallFailed, match="not in the expected form"):
        choose(mirror, "paper", {})


def test_nothing_is_installed_only_to_show_what_is_supported():
    support = {"scout": lambda preparation: preparation.progress("Installing"), "via": GameVersions(newest=OLD)}
    assert list(Compatibility(support).known()) == ["via"]


@pytest.mark.slow
def test_a_version_that_shuts_a_bot_out_is_refused_unless_the_operator_insists(java_rig):
    rig = java_rig.configure(flavour="paper", version=NEWEST, support=OLD_BOT)
    assert "scout supports" in rig.wait("blocked").detail
    assert not rig.stack.folder.has_world()
    rig.start(flavour="paper", support=OLD_BOT).configure(flavour="paper", version=NEWEST, support=OLD_BOT)
    assert f"The world stays at {OLD}" in rig.wait("blocked").detail
    rig.notice("Use it anyway").action()
    assert rig.wait("running").published["version"] == NEWEST
    assert rig.stack.notices() == []


@pytest.mark.slow
@pytest.mark.parametrize("version", [None, OLD])
def test_a_world_that_was_made_too_new_has_a_way_out(java_rig, version):
    rig = java_rig.start(flavour="paper")
    rig.type("test-build hut")
    rig.wait_for_log("Built hut")
    rig.configure(flavour="paper", version=version, support=OLD_BOT)
    rig.notice("Start a new world").action()
    wait_for(lambda: rig.status.state == "running" and rig.status.published["version"] == OLD, 60, lambda: rig.status)
    [kept] = [backup for backup in rig.backups.listing() if backup.manifest.reason == "safety"]
    assert stored(kept)["world/blocks.txt"] == b"hut\n"
    assert rig.stack.notices() == []


@pytest.mark.parametrize(
    ("name", "listed_as"),
    [
        ("1.21 Pre-Release 1", "1.21-pre1"),
        ("1.16.2 Release Candidate 2", "1.16.2-rc2"),
        ("26.1 Snapshot 10", "26.1-snapshot-10"),
        ("1.14.2 Pre-Release 4", "1.14.2 Pre-Release 4"),
        ("25w45a Unobfuscated", "25w45a"),
    ],
)
def test_a_worlds_name_for_its_version_is_found_in_the_list(name, listed_as):
    assert identifier(name) == listed_as


@pytest.mark.parametrize(
    ("saved", "version"),
    [
        ("1.19 Deep Dark Experimental Snapshot 1", OLD),
        ("1.14.3 - Combat Test", OLD),
        ("1.20.4 Release Candidate 1", OLD),
        ("1.21.2", NEWEST),
        ("24w14a", NEWEST),
        ("Combat Test 8c", NEWEST),
    ],
)
def test_a_world_of_a_version_that_the_maker_lacks_gets_the_next_release(mirror, saved, version):
    settings = MinecraftSettings(flavour="paper", sources=mirror.sources)
    assert Compatibility().successor(saved, settings, DirectPreparation())[0] == version


@pytest.mark.slow
def test_a_world_from_a_preview_starts_after_a_backup_unless_it_is_too_new(java_rig):
    write(java_rig.configure(flavour="paper", run=False).world, {"level.dat": level_dat("27.1 Snapshot 2")})
    java_rig.supervisor.start("minecraft")
    assert "no release that new" in java_rig.wait("blocked").detail
    write(java_rig.world, {"level.dat": level_dat("1.21 Pre-Release 1")})
    java_rig.supervisor.start("minecraft")
    assert java_rig.wait("running").published["version"] == NEWEST
    assert [backup.manifest.version for backup in java_rig.backups.listing()] == ["1.21 Pre-Release 1"]


@pytest.mark.parametrize(
    ("level", "version"),
    [
        (level_dat("20w14∞"), "20w14infinite"),
        (level_dat("1.21.11")[:-9], None),
        (gzip.compress(b"\x0a\0\0\x09\0\x01x\x01\x7f\xff\xff\xff"), None),  # a list of 2 billion bytes
        (
            gzip.compress(b"\x0a\0\0\x09\0\x01x\0\0\0\0\x09" + gzip.decompress(level_dat("1.21"))[3:]),
            None,
        ),  # of end tags
        (gzip.compress(b"\x0a\0\0\x09\0\x01x\0\0\0\0\0" + gzip.decompress(level_dat("1.21"))[3:]), "1.21"),
        (gzip.compress(b"\x0a\0\0" * 5000), None),
    ],
    ids=range(6),
)
def test_a_level_file_gives_its_version_or_none(tmp_path, level, version):
    write(tmp_path, {"level.dat": level})
    assert version_of(tmp_path) == version


@pytest.mark.parametrize(("version", "on"), [("26.2", False), ("26.3", True), (None, False)])
@pytest.mark.slow
def test_the_allowlist_is_on_by_default_in_new_versions(java_rig, version, on):
    stack = java_rig.configure(flavour="paper", version=version, run=False).stack
    assert stack.allowlist_is_on() == on
    stack.folder.edit_properties({"white-list": str(not on).lower()})
    assert stack.allowlist_is_on() != on


@pytest.mark.slow
def test_the_makers_versions_are_marked_by_the_bots_and_the_world(java_rig):
    write(java_rig.configure(flavour="paper", run=False).world, {"level.dat": level_dat(NEWEST)})
    support = {"via": GameVersions(newest=NEWEST), "new": lambda preparation: preparation.progress("Installing")}
    choices = VersionMenu(
        FLAVOURS["paper"], java_rig.configure(flavour="vanilla", run=False, support=support).stack.in_force
    )
    assert choices.versions() == [
        ("26.3", "not for via"),
        (NEWEST, "suits every bot and relay; the world's version"),
        (OLD, "suits every bot and relay; older than the world"),
    ]
    assert choices.unasked == ["new"]
    assert [len(choices.warnings(version)) for version in (None, NEWEST, OLD, "26.3")] == [0, 0, 1, 2]
