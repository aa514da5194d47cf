import errno
import re
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.files import NewerFormat, load_json, save_json, write_atomically
from supervisor.disk import KEPT_FILES, MAX_FILE_BYTES
from supervisor.events import EventLog
from supervisor.logs import covered, time_of_line
from supervisor.ports import stable_port
from supervisor.text import MAX_LINE_BYTES, LineSplitter, Secrets
from tests.supervisor.children import NEVER_AGAIN, child, reach
from tests.support.waiting import wait_for

READY = re.compile("ready")


def split(pieces, secrets=None, limit=MAX_LINE_BYTES):
    splitter = LineSplitter((secrets or Secrets()).join_cut, limit)
    return [line for piece in pieces for line in splitter.feed(piece)] + splitter.flush()


@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\xff", "é".encode(), b"\x1b[31m", b"\0", b"x" * 30])), st.data())
def test_lines_do_not_depend_on_how_the_bytes_arrive(parts, data):
    stream = b"".join(parts)
    cut = data.draw(st.integers(0, len(stream)))
    lines = split([stream], limit=40)
    assert split([stream[:cut], stream[cut:]], limit=40) == lines
    assert all(line.isprintable() and len(line) < 80 for line in lines)


def test_no_piece_of_a_secret_survives_the_cut_of_a_long_line():
    secrets = Secrets()
    secrets.add("QWERTYUIOP")
    for offset in range(200):
        (line,) = split([b"." * offset + b"QWERTYUIOP" + b"." * (200 - offset)], secrets, limit=100)
        assert not re.search("[A-Z]", secrets.mask(line))


def test_megabytes_without_a_newline_on_both_pipes_are_cut_and_readiness_is_seen(supervisor):
    code = "import sys; sys.stdout.write('o' * (2 << 20)); sys.stderr.write('e' * (2 << 20)); print('ready'); input()"
    supervisor.apply([child("a", code, ready=READY)])
    reach(supervisor, "a", "running")
    assert re.fullmatch(r"o+ \[\.\.\. \d+ bytes cut \.\.\.\] o+ready", supervisor.log("a"))
    assert len(supervisor.log("a")) < MAX_LINE_BYTES + 100


def test_a_flood_is_rotated_on_disk_and_stays_searchable(supervisor, tmp_path):
    code = """
        import sys, time
        for block in range(300):
            sys.stdout.write(f"block {block}\\n" + ("x" * 99 + "\\n") * 1000)
        print("ready"); time.sleep(600)
    """
    supervisor.apply([child("a", code, ready=READY)])
    reach(supervisor, "a", "running")
    assert supervisor.log("a", 3, "BLOCK 22").splitlines() == ["block 227", "block 228", "block 229"]
    sizes = [file.stat().st_size for file in (tmp_path / "data" / "logs").glob("a.log*")]
    assert len(sizes) <= KEPT_FILES
    assert max(sizes) < MAX_FILE_BYTES + (1 << 17)


def test_each_stored_line_has_its_time_which_no_search_finds(supervisor, tmp_path):
    write_atomically(tmp_path / "data/logs/a.log", b"from an earlier release\n")
    supervisor.apply([child("a", autostart=False)])
    log = supervisor.log_of("a")
    log.add(["one", "two"])
    (old, _), (moment, text), _ = map(time_of_line, log.read(5, times=True))
    assert (old, text, abs(moment - time.time()) < 60) == (None, "one", True)
    assert (log.read(5), log.read(5, ":")) == (["from an earlier release", "one", "two"], [])


@pytest.mark.parametrize(
    ("line", "holds_one"),
    [
        ("use a web browser to open https://www.microsoft.com/link and enter the code AB12CD34 to authenticate", True),
        ("https://www.microsoft.com/link?otc=AB12CD34", True),
        ("Your code is: AB12-CD34", True),
        ('{"user_code": "AB12CD34"}', True),
        ("Code: AB12CD34", True),
        ("Visit https://playit.gg/claim/AB12cd34", True),
        ("https://login.tailscale.com/a/AB12cd34", True),
        ("enter code ABC-DEF-GHI", True),
        ("Your sign-in code is 482913", True),
        ("Now enter AB12-MJHT", True),
        ("Code: EQWRTZPK", True),
        ("code: 'ENOTFOUND'", False),
        ("npm error code ETIMEDOUT", False),
        ("npm error code ERESOLVE", False),
        ("It exited with code 3221225477", False),
        ("code 20270101", False),
        ("error code ECONNREFUSED", False),
        ("the code compiles", False),
    ],
)
def test_sign_in_codes_are_covered_and_other_codes_are_not(line, holds_one):
    assert ("AB12" not in covered(line), covered(line) != line) == (True, holds_one)


def bytes_read_by_this_thread():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


def test_a_repeated_search_reads_only_new_lines_even_across_rotations(supervisor):
    supervisor.apply([child("a", autostart=False)])
    log, megabyte, expected = supervisor.log_of("a"), ["x" * 99] * 10_000, []
    for number in range(22):
        log.add([f"Needle {number}", *megabyte])
        expected.append(f"Needle {number}")
        before = bytes_read_by_this_thread()
        assert log.read(300, "needle") == expected
        assert bytes_read_by_this_thread() - before < 1_400_000
    before = bytes_read_by_this_thread()
    assert log.read(300, "needle") == expected
    assert bytes_read_by_this_thread() - before < 100_000


def test_a_port_that_a_full_disk_cannot_hold_stays_the_same_and_is_saved_later(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        (port,) = {stable_port(tmp_path / "port") for _ in range(5)}
    assert (stable_port(tmp_path / "port"), load_json(tmp_path / "port", 1)) == (port, {"port": port})


def test_a_full_disk_stalls_no_child_and_is_reported(supervisor, tmp_path):
    logs = tmp_path / "data" / "logs"
    logs.mkdir(exist_ok=True)
    (logs / "a.log").symlink_to("/dev/full")
    supervisor.apply(
        [child("a", "print(('x' * 99 + '\\n') * 50_000 + 'ready'); input(); print('again'); input()", ready=READY)]
    )
    reach(supervisor, "a", "running")
    wait_for(lambda: any("No space left" in event.text for event in supervisor.events.after()))
    assert supervisor.log("a", 5000).endswith("ready")
    (logs / "a.log").unlink()
    supervisor.console("a", "go on")
    wait_for(lambda: not supervisor.disk.troubles and "again" in (logs / "a.log").read_text())


def test_secrets_reach_no_log_detail_or_event(supervisor, tmp_path):
    supervisor.mask("hunter-two")
    supervisor.apply([child("a", "print('key hunter' + '-two'); exit = 1", backoff=NEVER_AGAIN)])
    status = reach(supervisor, "a", "backoff")
    supervisor.close()
    stored = "".join(file.read_text() for file in (tmp_path / "data" / "logs").iterdir())
    assert "key ********" in status.detail
    assert "hunter" not in stored + str(status)


def test_an_event_says_who_acted_also_after_a_restart(supervisor, tmp_path):
    supervisor.record("a", "Stop was pressed.", actor="alex\nforged line")
    supervisor.close()
    event = EventLog(tmp_path / "data" / "logs" / "events.jsonl", supervisor.disk).after()[-1]
    assert (event.actor, event.kind) == ("alex forged line", "action")
    assert str(event).endswith("a: Stop was pressed. (by alex forged line)")


def test_following_gives_each_new_line_once(supervisor):
    supervisor.apply([child("a", autostart=False)])
    log = supervisor.log_of("a")
    log.add(["same", "same"])
    lines, cursor = log.follow(10, "", None)
    assert (lines, log.follow(10, "", cursor)[0]) == (["same", "same"], [])
    log.add(["same"])
    assert log.follow(10, "", cursor)[0] == ["same"]


def test_a_damaged_state_file_is_set_aside_and_a_newer_one_refused(tmp_path):
    file = tmp_path / "state.json"
    save_json(file, 2, {"a": 1})
    assert load_json(file, 2) == {"a": 1}
    with pytest.raises(NewerFormat):
        load_json(file, 1)
    file.write_text("{torn")
    assert (load_json(file, 1), (tmp_path / "state.json.damaged").read_text()) == ({}, "{torn")
