import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from supervisor import alerts as limits
from supervisor.alerts import Alerts
from supervisor.unit import Alert
from tests.support.waiting import NOWHERE, wait_for


@contextlib.contextmanager
def webhook():
    """It answers with `status`, and keeps what it accepts in `messages`."""

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), server.status
            server.messages += [message] * (status == 200)
            self.send_response_only(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}/s3cret-path"
        server.texts = lambda: [message["message"] for message in server.messages]
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


@pytest.fixture
def alerts(hook):
    alerts = Alerts(lambda text: alerts.said.append(text), lambda: alerts.now)
    alerts.said, alerts.now = [], 0
    alerts.configure([hook.url], 300)
    yield alerts
    alerts.close()


def test_only_repeats_of_the_same_problem_are_held_back(alerts, hook):
    problems = {
        "The disk has only 150 MB free.": "The disk has only 90 MB free.",
        "Silent for 61.5 s.\n#incident=1798784480195001": "Silent for 9 s.\n#incident=1798784480195999",
        "bot1 has used 5,000 tokens.": "bot1 has used 5,200 tokens.",
        "bot2 has used 5,000 tokens.": "bot2 has used 5,000 tokens.",
        "It exited with code 1.": "It exited with code 1.",
        "It exited with code 2.": "It exited with code 2.",
    }
    for text in (*problems, *problems.values()):
        alerts.send("panel", Alert.PROBLEM, text)
    alerts.now = 301
    alerts.send("panel", Alert.PROBLEM, "It exited with code 1.")
    wait_for(lambda: len(hook.messages) > len(problems))
    assert hook.texts() == [*problems, "It exited with code 1."]


def test_a_failed_delivery_is_a_notice_is_tried_again_and_holds_up_no_other_address(alerts, hook):
    with webhook() as other:
        alerts.configure([hook.url, other.url], 300)
        hook.status = 503
        for text in ("First.", "To sign in, enter the code AB12CD34."):
            alerts.send("a", Alert.CRASH, text)
        wait_for(lambda: len(other.messages) == 2 and alerts.said)
        assert (
            alerts.troubles()
            == alerts.said
            == ["Alerts do not reach address 1 (json). The service has a fault of its own."]
        )
        hook.status, alerts.now = 200, limits.RETRY_SECONDS[0]
        wait_for(lambda: len(hook.messages) == 2)
        assert hook.texts() == other.texts() == ["First.", "To sign in, enter the code ********."]
    assert (alerts.troubles(), alerts.said[1:]) == ([], ["Alerts reach address 1 (json) again."])


def test_a_message_that_is_refused_does_not_block_the_next(alerts, hook):
    hook.status = 400
    alerts.send("a", Alert.CRASH, "Refused.")
    wait_for(alerts.troubles)
    hook.status, alerts.now = 200, 1000
    alerts.send("a", Alert.CRASH, "Next.")
    assert wait_for(hook.texts) == ["Next."]


def test_past_the_hourly_limit_alerts_wait_and_go_together(alerts, hook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGES_AN_HOUR", 2)
    alerts.configure([f"{hook.url}2"], 300)
    for number in range(2):
        alerts.send(f"bot{number}", Alert.BLOCKED, "Why.")
    wait_for(lambda: len(hook.messages) == 2)
    for number in range(2, 32):
        alerts.send(f"bot{number}", Alert.BLOCKED, "Why. " * 100)
    alerts.now = 3601
    wait_for(lambda: len(hook.messages) > 2)
    (last,) = hook.messages[2:]
    assert ("30 alerts" in last["title"], last["message"][:6], len(last["message"])) == (True, "bot31:", 1900)


def test_the_test_gives_each_cause_and_no_secret(alerts, hook):
    assert alerts.test([hook.url]) == []
    hook.status = 404
    refused, unreachable = alerts.test([hook.url, f"json://{NOWHERE}/s3cret-path"])
    assert ("does not know this address" in refused, "address 2 (json). The service cannot be" in unreachable) == (
        True,
        True,
    )
    assert "s3cret" not in refused + unreachable + alerts.troubles()[0]
    hook.status = 200
    assert alerts.test([hook.url]) == alerts.troubles() == []
