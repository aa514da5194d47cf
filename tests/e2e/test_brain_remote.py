"""A whole panel in front of a remote endpoint: what it tells the operator, and what a large request costs it."""

import re
from pathlib import Path

import pytest

from brain.protocol.bodies import MAX_BODY_BYTES, MAX_STRUCTURES, MAX_WIDE_TEXT_BYTES
from tests.brain.provider import Provider, replying
from tests.brain.served import HELLO
from tests.support.panel import NO_GAME, Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

CHAT, USER = "chat/completions", b'{"messages":[{"role":"user","content":'
PARTS = b'{"type":"text","text":"ab"},' * (MAX_STRUCTURES // 5 - 10)
NUMBERS = b'{"extra":[' + b"999," * 1_100_000 + b"1],"
WIDE = b'{"type":"text","text":"' + "⛏😀".encode() + b"a" * (MAX_WIDE_TEXT_BYTES - 99) + b'"},'
# A path, the start of a body, what fills it to the limit, its end, and the status that it gets.
BODIES = {
    "at every limit": (
        CHAT,
        NUMBERS + USER[1:] + b"[" + PARTS + WIDE + b'{"type":"text","text":"',
        b"a",
        b'"}]}]}',
        200,
    ),
    "one text": (CHAT, USER + b'"', b"a", b'"}]}', 200),
    "escapes": (CHAT, USER + b'"', b"abcdef\\n", b'"}]}', 200),
    "instructions": ("responses", b'{"stream":true,"input":"a","instructions":"', b"a", b'"}', 200),
    "instructions, unstreamed": ("responses", b'{"input":"a","instructions":"', b"a", b'"}', 200),
    "embedding": ("embeddings", b'{"input":"', b"a", b'"}', 200),
    "bad parts": (CHAT, USER + b"[" + b"1," * 1_000_000 + b"1]}]}", b" ", b"", 400),
    "empty objects": (CHAT, b'{"messages":[', b"{},", b"{}]}", 400),
    "numbers": ("embeddings", b'{"input":[', b"999,", b"1]}", 400),
    "one emoji": (CHAT, USER + '"😀'.encode(), b"a", b'"}]}', 400),
    "open quotes": (CHAT, b'"', b'\\"', b"", 400),
}


@pytest.fixture(scope="module")
def outside():
    """The endpoint, and the receiver of alerts."""
    made = Provider("remote"), Provider("alerts")
    yield made
    for each in made:
        each.close()


@pytest.fixture(scope="module")
def panel(tmp_path_factory, outside):
    remote, alerts = outside
    alerts.behave = replying(200, {"ok": True})
    env = {"BRAIN_BASE_URL": remote.url, "BRAIN_API_KEY": "sk-wrong", "ALERT_URLS": f"json://127.0.0.1:{alerts.port}"}
    with Panel(tmp_path_factory.mktemp("remote"), NO_GAME, env=env) as panel:
        yield panel


def memory(panel, field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{panel.process.pid}/status").read_text())[1])


@pytest.fixture(scope="module")
def before(panel):
    """Taken once, so that memory which an earlier body left behind cannot hide the growth."""
    return memory(panel, "VmRSS")


@pytest.mark.parametrize("name", BODIES)
def test_the_largest_body_grows_the_panel_by_at_most_five_times_its_size(panel, outside, before, name):
    path, start, filler, end, status = BODIES[name]
    body = start + filler * ((MAX_BODY_BYTES - len(start) - len(end)) // len(filler)) + end
    Path(f"/proc/{panel.process.pid}/clear_refs").write_text("5")  # resets the peak
    response = panel.post(f"/v1/{path}", data=body)
    outside[0].posts.clear()
    assert response.status_code == status and (status == 200 or len(response.content) < 1000)
    print(name, round((memory(panel, "VmHWM") - before) / len(body), 1))
    assert memory(panel, "VmHWM") - before <= 5 * len(body)


def test_a_spent_budget_is_an_alert_and_outlives_a_wipe(tmp_path, outside):
    remote, alerts = outside
    config = {**NO_GAME, "brain": {"remote": {"url": remote.url}, "budgets": {"operator": 10}}}
    env = {"BACKUP_DIR": tmp_path / "store", "PANEL_PASSWORD": "a-long-password"}
    with Panel(tmp_path / "first", config, env=env | {"ALERT_URLS": f"json://127.0.0.1:{alerts.port}"}) as panel:
        assert panel.post("/v1/chat/completions", json={"messages": HELLO}).ok
        wait_for(lambda: any("spent its daily budget" in post.body["message"] for post in alerts.posts))
    alerts.posts.clear()
    with Panel(tmp_path / "wiped", config, env=env) as panel:
        wait_for(lambda: "spent its daily budget" in str(panel.get("/status").json()["notices"]))
        assert panel.post("/v1/chat/completions", json={"messages": HELLO}).status_code == 429


def test_a_wrong_key_is_a_notice_and_an_alert_until_it_is_taken(panel, outside):
    remote, alerts = outside
    remote.behave = replying(401)
    assert panel.post("/v1/chat/completions", json={"messages": HELLO}).status_code == 502
    assert "BRAIN_API_KEY" in str(panel.get("/status").json()["notices"])
    wait_for(lambda: alerts.posts)
    assert "BRAIN_API_KEY" in alerts.last["message"]
    remote.behave = None
    wait_for(lambda: "recovered" in alerts.last["title"])
    assert "BRAIN_API_KEY" not in str(panel.get("/status").json()["notices"])
