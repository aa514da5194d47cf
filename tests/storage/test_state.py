"""State through wipes, overlapping panels, damage, and buckets that arrive late."""

import os
import shutil
import threading
import time
from pathlib import Path

import pytest

from common.files import write_atomically
from stacks import lasting
from storage import large, service, state, versions
from storage.service import Storage
from tests.support.waiting import wait_for

RELEASED = Path(__file__).parents[1] / "compatibility/c8cfcb0"
NOTE = "overlay.rejected.yaml"
BIG = os.urandom(200_000)


class Disk(Storage):
    def __init__(self, data, location):
        self.data, self.told, self.said = data, [], []
        super().__init__(
            location, data, lasting.TABLE, lambda text, _: self.said.append(text), lambda: self.told.append(1)
        )
        self.start()

    def put(self, files):
        """None deletes a file. Waits until the store has the changes."""
        wait_for(lambda: self.tenure is not None)
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            (self.data / name).unlink() if data is None else write_atomically(self.data / name, data)
        now = time.time()
        wait_for(lambda: self.is_stored() and (self.stored_as_of or 0) > now, 60, self.problems)
        return self

    def gets(self, name, content):
        file, data = self.data / name, content.encode() if isinstance(content, str) else content
        wait_for(lambda: file.exists() and file.read_bytes() == data)

    def close(self):
        super().close()
        return self


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for name in ("BEAT_SECONDS", "_POLL_SECONDS", "_WAITING_POLL_SECONDS"):
        monkeypatch.setattr(service, name, 0.05)
    monkeypatch.setattr(state, "WRITERS_SECONDS", 0)


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def disk(tmp_path, bucket):
    opened = []

    def disk(name, location=bucket):
        opened.append(Disk(tmp_path / name, location))
        return opened[-1]

    yield disk
    for each in opened:
        each.close()


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()} - {"state/choices.json"}


def test_state_is_back_before_it_is_read_and_nothing_else_is_stored(disk, location):
    kept = {NOTE: "paper", "bots/_schematics/a.json": "a", "servers/paper/ops.json": "[]"}
    others = {"bots/scout/memory": "", "state/keys.key": "", "work/a/token": "", "blobs/.a.tmp": "", "stray": ""}
    old = disk("old", location).put({**kept, **others, "bots/_schematics/b.json": "b"})
    old.put({"bots/_schematics/b.json": None}).close()
    new = disk("wiped", location)
    assert {name: (new.data / name).read_text() for name in files_in(new.close().data)} == kept
    assert not new.told


def test_a_change_is_not_called_stored_before_it_is(disk, bucket):
    one = disk("disk").put({NOTE: "first"})
    with one._state._pushing:
        (one.data / NOTE).write_text("second")
        changed = time.time()
        assert (one.is_stored(), one.stored_as_of < changed) == (False, True)
    wait_for(one.is_stored)
    assert versions.unpack((bucket / one._state.last_written).read_bytes())[NOTE] == b"second"


def test_a_new_panel_waits_and_then_gets_the_old_one_s_last_choice(disk, location):
    old = disk("old", location).put({NOTE: "first", "blobs/a": BIG})
    new = disk("new", location)
    assert "Another panel" in wait_for(new.problems)[0]
    assert not new.readable
    write_atomically(new.data / "state/accounts.json", b"{}")
    (old.data / NOTE).write_text("last")
    old.close()
    wait_for(lambda: new.readable)
    assert ((new.data / NOTE).read_text(), bool(new.told)) == ("last", True)
    new.put({}).close()
    third = disk("third", location)
    third.gets("blobs/a", BIG)
    assert files_in(third.close().data) == {NOTE, "state/accounts.json", "blobs/a"}


def test_a_bucket_that_arrives_late_wins_and_what_it_replaces_is_kept(disk, bucket, tmp_path):
    disk("old", tmp_path / "real").put({NOTE: "played"}).close()
    new = disk("new")
    for text in ("blank", "more", "and more"):
        new.put({NOTE: text})
    shutil.copytree(tmp_path / "real", bucket, dirs_exist_ok=True)
    new.gets(NOTE, "played")
    assert (new.data / "state/replaced" / NOTE).read_text() == "and more"
    new.put({}).close()
    assert (disk("wiped").data / NOTE).read_text() == "played"


def test_a_disk_that_moves_to_another_store_keeps_its_own_state(disk, tmp_path):
    disk("stale", tmp_path / "second").put({NOTE: "stale"}).close()
    disk("disk", tmp_path / "first").put({NOTE: "mine", "blobs/a": BIG}).close()
    disk("disk", tmp_path / "second").put({}).close()
    wiped = disk("wiped", tmp_path / "second")
    assert (wiped.data / NOTE).read_text() == "mine"
    wiped.gets("blobs/a", BIG)


def test_a_server_s_folder_elsewhere_is_kept_without_its_passwords(disk, tmp_path):
    old = disk("old")
    old.locate("servers/paper", tmp_path / "own")
    old.put({tmp_path / "own/server.properties": "#hunter1\nmotd=Hi\nrcon.password=hunter2\n"}).close()
    (tmp_path / "empty").mkdir()
    disk("wiped").locate("servers/paper", tmp_path / "empty")
    assert (tmp_path / "empty/server.properties").read_text() == "motd=Hi\n"


@pytest.mark.parametrize("how", ["set aside as damaged", "data folder wiped"])
def test_a_file_that_is_lost_comes_back(disk, how):
    one = disk("disk").put({NOTE: "paper"})
    with one._state._pushing:
        if how == "data folder wiped":
            one.data.rename(one.data.with_name("gone"))
        else:
            (one.data / NOTE).rename(one.data / f"{NOTE}.damaged")
    one.gets(NOTE, "paper")


@pytest.mark.parametrize("fault", ["not valid JSON", "a link"])
def test_a_bad_file_is_named_and_never_replaces_the_stored_one(disk, tmp_path, fault):
    one = disk("disk").put({"servers/paper/ops.json": "[1]"})
    write_atomically(tmp_path / "secret", b"[2]" if fault == "a link" else b"[2")
    (tmp_path / "link").symlink_to(tmp_path / "secret")
    (tmp_path / ("link" if fault == "a link" else "secret")).replace(one.data / "servers/paper/ops.json")
    assert wait_for(one.problems) == [f"servers/paper/ops.json is not being stored. It is {fault}."]
    assert not one.is_stored()
    one.close()
    assert (disk("wiped").data / "servers/paper/ops.json").read_text() == "[1]"


def test_a_torn_version_is_passed_over(disk, bucket):
    one = disk("disk").put({NOTE: "1"}).put({NOTE: "2"}).close()
    newest = bucket / one._state.last_written
    newest.write_bytes(newest.read_bytes()[:-9])
    wiped = disk("wiped")
    assert ((wiped.data / NOTE).read_text(), "torn or damaged" in wiped.said[0]) == ("1", True)


def test_old_versions_and_the_large_files_that_only_they_name_are_deleted(disk, bucket, monkeypatch):
    monkeypatch.setattr(state, "VERSIONS_KEPT", 2)
    one = disk("disk").put({"blobs/stays": BIG, "blobs/goes": BIG + b"!"}).put({"blobs/goes": None})
    for number in range(3):
        one.put({NOTE: str(number)})
    one._state.tidy()
    assert [len(files_in(bucket / folder)) for folder in (versions.FOLDER, versions.LARGE_FOLDER)] == [2, 1]
    one.close()
    disk("wiped").gets("blobs/stays", BIG)


def test_a_large_file_holds_up_only_what_names_it(disk, bucket, monkeypatch):
    one, go, send = disk("disk").put({"history/old": "old"}), threading.Event(), large.LargeFiles.send
    monkeypatch.setattr(large.LargeFiles, "send", lambda *arguments: go.wait() and send(*arguments))
    with one._state._pushing:
        for name, data in {"blobs/a": BIG, "programs.json": b"{}", NOTE: b"quick"}.items():
            write_atomically(one.data / name, data)
        (one.data / "history/old").unlink()
    try:
        wait_for(lambda: NOTE in one._state._stored)
        assert (one._state._stored.keys(), one.is_stored()) == ({NOTE, "history/old"}, False)
    finally:
        go.set()
    assert one.put({})._state._stored.keys() == {NOTE, "blobs/a", "programs.json"}


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[::-1])])
def test_whatever_is_damaged_is_found_and_mended(disk, bucket, harm):
    one = disk("disk").put({NOTE: "kept", "blobs/a": BIG})
    assert one.verify() == []
    with one._state._pushing:
        for path in (bucket / one._state.last_written, *(bucket / versions.LARGE_FOLDER).iterdir()):
            harm(path)
        assert (len(one.verify()), one.verify()) == (2, [])
    one.close()
    disk("wiped").gets("blobs/a", BIG)


def test_a_large_file_that_is_gone_for_good_is_named_and_holds_nothing_up(disk, bucket, monkeypatch):
    monkeypatch.setattr(large, "DOUBT_SECONDS", 0.1)
    disk("old").put({"blobs/a": BIG}).close()
    shutil.rmtree(bucket / versions.LARGE_FOLDER)
    new = disk("new")
    wait_for(lambda: not new.is_arriving and new.said)
    assert new.said == ["The stored blobs/a is missing or damaged, so it has not come back."]
    new.put({NOTE: "on we go"})


def test_the_end_of_a_log_outlives_two_wipes_without_its_sign_in_codes(disk):
    first = "".join(f"line {number}\n" for number in range(10_000)) + "enter the code AB12CD34\ntorn"
    disk("first").put({"logs/a.log": first}).close()
    disk("second").put({"logs/a.log": "later\n"}).close()
    lines = (disk("third").data / "logs/a.log.stored").read_text().splitlines()
    assert lines[-3:] == ["line 9999", "enter the code ********", "later"]
    assert (lines[0].startswith("line "), 1000 < len(lines) < 5000) == (True, True)


def test_what_changes_all_the_time_is_stored_at_its_pace_and_a_choice_at_once(disk, bucket, monkeypatch):
    one = disk("disk").put({"state/daily-tokens.json": "0"})
    one._state._credit_from = time.monotonic() + 3600
    write_atomically(one.data / "state/daily-tokens.json", b"1")
    changed = time.time()
    one._state.sync(may_write=True)
    assert (one._state._stored["state/daily-tokens.json"], one.is_stored()) == (b"0", True)
    assert one.stored_as_of < changed
    assert one.put({NOTE: "now"})._state._stored["state/daily-tokens.json"] == b"1"


def test_a_store_of_the_last_release_gives_its_state_blobs_and_history(disk, bucket):
    shutil.copytree(RELEASED / "store", bucket)
    released = {name: (bucket / "craftdeck" / name).read_bytes() for name in files_in(bucket / "craftdeck")}
    one = disk("new")
    wait_for(lambda: not one.is_arriving)
    one.put({}).flush()
    one._state.tidy()
    one.close()
    assert not files_in(bucket / "craftdeck/blobs") | files_in(bucket / "craftdeck/history")
    wiped = disk("wiped")
    for name in [name for name in released if name.startswith(("blobs", "history"))]:
        wiped.gets(name, released[name])
    for name in ("overlay.yaml", "state/accounts.json", "state/keys.json", "plugins/paper.json"):
        wiped.gets(name, (RELEASED / "data" / name).read_bytes())


def test_every_path_that_the_last_release_left_has_a_row():
    assert [name for name in files_in(RELEASED / "data") if not lasting.of(name)] == []
