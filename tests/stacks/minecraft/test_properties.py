import errno
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacks.minecraft import properties, property_rules
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.properties import PropertiesError, edit, parse
from tests.stacks.minecraft.rig import write
from tests.support.waiting import wait_for

FILE = "# a comment\nmotd=🔥 §2a=b\\nc\nlevel-name=sv\\u011Bt\nserver-port=25565\nunknown : x\\\n   y\n".encode()


def test_changing_the_port_twice_touches_one_line_once(tmp_path):
    path = tmp_path / "server.properties"
    path.write_bytes(FILE)
    path.chmod(0o640)
    original = path.stat().st_ino
    properties.update(path, {"server-port": "30000"})
    first = path.stat()
    properties.update(path, {"server-port": "30000"})
    assert path.read_bytes() == FILE.replace(b"25565", b"30000")
    assert original != first.st_ino == path.stat().st_ino  # replaced by rename, and then left alone
    assert first.st_mode & 0o777 == 0o640
    assert properties.read(path) == {
        "motd": "🔥 §2a=b\nc",
        "level-name": "svět",
        "server-port": "30000",
        "unknown": "xy",
    }


def test_a_failed_write_leaves_the_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "server.properties"
    path.write_bytes(FILE)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        properties.update(path, {"motd": "new"})
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [FILE]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"a=2\n"),
        (b"b=1", b"b=1\na=2\n"),
        (b"b=1\r\n", b"b=1\r\na=2\r\n"),
        (b"a=1\r\nb=1\r\n", b"a=2\r\nb=1\r\n"),
        (b"b=1\r\nc=1\n", b"b=1\r\nc=1\na=2\n"),
        (b"b=1\\", b"b=1\\\n\na=2\n"),
        (b"b=1\\\n\\", b"b=1\\\n\\\n\na=2\n"),
        (b"a=1\nb=\xa7\na : 1", b"a=2\nb=\xa7\n"),
        (b"\xef\xbb\xbfb=1\na=1\n", b"\xef\xbb\xbfb=1\na=2\n"),
        (b"#a=1\n  a = 2\n", b"#a=1\n  a = 2\n"),
    ],
)
def test_files_as_people_save_them(before, after):
    assert edit(before, {"a": "2"}) == after


def test_latin_1_is_read():
    assert parse("motd=§aGrüße".encode("latin-1")) == {"motd": "§aGrüße"}


@pytest.mark.parametrize(
    ("data", "message"), [(b"a=1\nb=C:\\users\n", "Line 2 .* bad escape"), ("a=1".encode("utf-16"), "UTF-16")]
)
def test_what_the_server_could_not_read_is_refused(data, message):
    with pytest.raises(PropertiesError, match=message):
        parse(data)


@given(st.text("ab=: \\\r\n#!é"), st.dictionaries(st.sampled_from(["a", "b c", "="]), st.text()))
def test_any_edit_reads_back_and_keeps_the_rest(text, changes):
    edited = edit(text.encode(), changes)
    assert parse(edited) == {**parse(text.encode()), **changes}
    assert edit(edited, changes) == edited


@pytest.mark.parametrize(
    "change", [{"server-ip": ""}, {"online-mode": "false"}, {"level-name": "../x"}, {"level-name": "."}, {" ": "x"}]
)
def test_the_editor_cannot_bypass_the_gate_or_name_a_path(tmp_path, change):
    with pytest.raises(PropertiesError):
        ServerFolder(tmp_path, "paper").edit_properties({"motd": "hi", **change})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["plugins", "Plugins", "mods", "libraries", "config", "plugins ", "link", "bluemap"])
def test_a_world_is_never_a_folder_that_the_server_loads_from(tmp_path, name):
    write(tmp_path, {"bluemap/maps.conf": ""})
    (tmp_path / "link").symlink_to("plugins/update")
    with pytest.raises(PropertiesError, match="level-name"):
        ServerFolder(tmp_path, "paper").edit_properties({"level-name": name})
    assert not (tmp_path / "server.properties").exists()


@pytest.mark.parametrize("name", ["plugins", ".", "..", "x/../mods", "plugins/update", ".fabric", "../state", "/srv"])
def test_such_a_name_in_the_file_is_refused_and_can_be_mended(tmp_path, name):
    folder = ServerFolder(tmp_path, "paper")
    write(tmp_path, {"server.properties": f"level-name={name}"})
    with pytest.raises(PropertiesError, match="Choose another"):
        folder.has_world()
    folder.edit_properties({"level-name": "world"})
    assert folder.world == tmp_path / "world"


def test_values_are_corrected_and_keys_deleted(tmp_path):
    folder = ServerFolder(tmp_path, "paper")
    folder.edit_properties({"difficulty": "Hard", "gamemode": "1", "pvp": " Yes", "max-players": "+08", "mod": "A "})
    folder.edit_properties({"gamemode": None})
    assert folder.properties() == {"difficulty": "hard", "pvp": "true", "max-players": "8", "mod": "A "}


@pytest.mark.parametrize(
    ("key", "value", "choices"),
    [
        ("difficulty", "insane", "peaceful, easy, normal or hard"),
        ("gamemode", "4", "survival, creative, adventure or spectator"),
        ("max-players", "ten", "a whole number from 0,"),
        ("max-players", "3000000000", "a whole number"),
        ("view-distance", "64", "from 2 to 32"),
        ("view-distance", "", "from 2 to 32"),
        ("hardcore", "maybe", "true or false"),
    ],
)
def test_a_value_that_the_server_would_not_understand_is_refused_with_the_choices(tmp_path, key, value, choices):
    with pytest.raises(PropertiesError, match=f"{key} takes .*{choices}"):
        ServerFolder(tmp_path, "paper").edit_properties({"motd": "hi", key: value})
    assert not list(tmp_path.iterdir())


def test_a_mistyped_key_is_corrected_or_refused():
    meant = {"Max_Players ": "max-players", "whitelist": "white-list", "a-mod": "a-mod", "dificulty": "dificulty"}
    assert {typed: property_rules.key_meant(typed, ["dificulty"]) for typed in meant} == meant
    for typed, message in (("dificulty", "Did you mean difficulty"), ("difficulty=hard", "name alone")):
        with pytest.raises(PropertiesError, match=message):
            property_rules.key_meant(typed, [])


def test_escapes_are_read_as_the_file_has_them():
    assert property_rules.from_typed("motd", r"\u00A7aHi\n\ud83d\udd25 a\:b \_o_/ \u12") == "§aHi\n🔥 a:b \\_o_/ \\u12"
    assert property_rules.from_typed("rcon.password", r"a\nb") == r"a\nb"


@given(st.text("\\nu0A7:\n\t§"))
def test_saving_a_value_as_it_is_shown_keeps_it(value):
    assert property_rules.from_typed("motd", property_rules.as_typed(value)) == value


@pytest.mark.slow
def test_the_consoles_allowlist_switch_is_followed_and_kept_and_undoes_no_edit(sandbox_rig):
    stack = sandbox_rig.start().stack
    started_with = stack.folder.properties_file.read_bytes()
    stack.edit_properties({"motd": "new"})
    stack.folder.properties_file.write_bytes(started_with)  # as a Java server does at this command
    sandbox_rig.type("whitelist on")
    wait_for(lambda: {"motd": "new", "white-list": "true"}.items() <= stack.folder.properties().items())
    assert stack.allowlist_is_on()
    stack.edit_properties({"white-list": "No"})
    sandbox_rig.wait_for_log("Whitelist is now turned off")


@pytest.mark.slow
def test_a_bad_value_in_a_file_edited_by_hand_blocks_the_sandbox(sandbox_rig):
    properties.update(sandbox_rig.configure(run=False).stack.folder.properties_file, {"max-players": "ten"})
    sandbox_rig.supervisor.start("minecraft")
    assert "max-players" in sandbox_rig.wait("blocked").detail
    sandbox_rig.stack.edit_properties({"max-players": None})
    sandbox_rig.supervisor.restart("minecraft")
    sandbox_rig.wait("running")
