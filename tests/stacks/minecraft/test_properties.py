import errno
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stacks.minecraft import properties
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.properties import PropertiesError, edit, parse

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
        (b"b=1\\", b"b=1\\\n\na=2\n"),
        (b"a=1\nb=\xa7\na : 1", b"a=2\nb=\xa7\na=2"),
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
