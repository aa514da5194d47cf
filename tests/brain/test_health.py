"""A route's health is what a bot would get from it."""

import re
import time

import openai
import pytest

from brain.routing.breaker import Breaker
from stacks.bots.player import brain_client
from stacks.bots.player.brain_client import BrainClient, BrainUnavailable
from tests.brain.provider import chunk, replying, stall, streaming
from tests.brain.served import HELLO, error_of
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr("brain.gateway._UPKEEP_SECONDS", 0.05)
    monkeypatch.setattr("brain.health.ALERT_AFTER_SECONDS", 0.2)
    monkeypatch.setattr("brain.routing.breaker.FIRST_REST", 0.5)
    monkeypatch.setattr(brain_client, "TIMEOUT", 4)


def ask(brain):
    return BrainClient(brain.url, "scout").ask("main", "You choose.", "What next?", {"type": "object"})


def wait_for_health(brain, health, name="remote"):
    wait_for(lambda: brain.route(name)["health"] == health, what=lambda: brain.route(name))


@pytest.mark.slow
@pytest.mark.parametrize("caller", ["bot", "sdk"])
def test_the_next_route_answers_before_the_caller_gives_up_on_one_that_hangs(serve, remote, provider, caller):
    remote.behave, spare = stall, provider("spare")
    brain = serve(remote={"url": remote.url, "timeout": 600}, routes={"spare": {"url": spare.url, "rank": 20}})
    if caller == "bot":
        ask(brain)
    else:
        brain.client().chat.completions.create(model="main", messages=HELLO, timeout=4)
    route = brain.route("remote")
    assert route["health"] == "unsteady" and "silent" in route["error"]
    assert float(spare.posts[0].headers["X-Craftdeck-Timeout"]) < 2  # a panel behind this one hears of it too


@pytest.mark.slow
def test_an_only_route_that_hangs_is_named_to_the_bot_and_uses_no_tokens(forwarding, remote):
    remote.behave = stall
    with pytest.raises(BrainUnavailable, match="The route remote was silent"):
        ask(forwarding)
    used = forwarding.gateway.usage_of("scout")
    assert (used["errors"], used["tokens_today"]) == (1, 0)


@pytest.mark.slow
def test_the_deadline_does_not_cut_a_stream_that_has_begun(serve, remote):
    remote.behave = streaming(chunk({"content": "Once"}), then="stall")
    chats = serve(remote={"url": remote.url, "timeout": 3}).client().chat.completions
    with pytest.raises(openai.APIError, match="silent for 3 s"):
        list(chats.create(model="main", messages=HELLO, stream=True, extra_headers={"X-Craftdeck-Timeout": "2"}))


def test_a_caller_that_gives_up_with_no_answer_is_a_failure(forwarding, remote, monkeypatch):
    monkeypatch.setattr("brain.routing.dispatch._GAVE_UP_SECONDS", 0)
    remote.behave = stall
    with forwarding.begin_chat("scout"):
        wait_for(lambda: remote.posts)
    wait_for(lambda: forwarding.gateway.usage_of("scout")["errors"] == 1)
    assert forwarding.gateway.usage_of("scout")["tokens_today"] == 0
    assert "gave up" in forwarding.route("remote")["error"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("status", "words", "shown"),
    [
        (400, "Your credit balance is too low to access the API.", "credit of the route remote is spent"),
        (200, "Insufficient credits.", "credit of the route remote is spent"),
        (400, "账户已欠费", "账户已欠费"),
    ],
)
def test_the_fallback_answers_for_an_account_that_is_refused(serve, remote, provider, stream, status, words, shown):
    brain = serve(remote={"url": remote.url}, routes={"spare": {"url": provider("spare").url, "rank": 20}})
    remote.behave = replying(status, {"error": {"message": words, "type": "invalid_request_error"}})
    assert [brain.who_answers("scout", stream=stream) for _ in range(3)] == ["spare"] * 3
    [notice] = brain.gateway.troubles()
    assert shown in notice and len(remote.posts) == 1


def test_an_unexplained_refusal_of_one_request_is_passed_back(serve, remote, provider):
    brain = serve(remote={"url": remote.url}, routes={"spare": {"url": provider("spare").url, "rank": 20}})
    remote.script = [replying(400, {"error": {"message": "No."}})]
    assert error_of(brain.chat(), 400)["message"] == "No."
    assert brain.who_answers() == "remote"


def test_an_only_route_that_hangs_is_a_notice_while_the_request_still_waits(forwarding, remote, monkeypatch):
    monkeypatch.setattr("brain.routing.breaker.NOTABLE_SILENCE", 1)
    remote.gate.clear()
    with forwarding.begin_chat("scout"):
        wait_for(lambda: forwarding.reports)
        assert re.search(r"cannot answer. The route remote has been silent for \d+ s", forwarding.reports[0][0])
        assert forwarding.route("remote")["health"] == "failing"
        remote.gate.set()
        wait_for(lambda: not forwarding.gateway.troubles())


def test_silence_adds_up_over_requests_that_time_out_and_a_slow_route_gets_longer():
    now = 100.0
    breaker = Breaker(lambda: now)
    for _ in range(2):
        breaker.began(600)
        now += 30
        breaker.failed("Silent.")
        breaker.ended(in_silence=True)
    assert breaker.silence == 60
    breaker.began(600)
    breaker.succeeded(took=100)
    breaker.ended()
    now += 1000
    breaker.began(600)
    now += 100
    assert not breaker.silence


def test_a_route_that_answers_checks_but_refuses_bots_is_failing(forwarding, remote):
    remote.script = [replying(400, {"error": {"message": "The prompt is too long."}})] * 3
    for _ in range(3):
        error_of(forwarding.chat("scout"), 400)
    wait_for(lambda: forwarding.route("remote")["last_success_seconds_ago"] is not None)
    assert forwarding.route("remote")["health"] == "failing" and not forwarding.status()["ready"]
    assert "too long" in forwarding.gateway.troubles()[0]
    forwarding.who_answers("scout")
    assert forwarding.gateway.troubles() == []


def test_the_refusals_of_a_bot_that_has_stopped_are_forgotten():
    now = 100.0
    breaker = Breaker(lambda: now)
    for _ in range(3):
        breaker.refused("Too long.")
        breaker.failed_a_bot()
    breaker.succeeded(by_check=True)
    now += 601
    assert (breaker.health, breaker.last_error, now - breaker.failed_at) == ("healthy", None, 601)


@pytest.mark.parametrize("path", ["chat/completions", "embeddings"])
def test_a_route_recovers_with_no_traffic_and_keeps_the_age_of_its_failure(serve, remote, path):
    brain = serve(remote={"url": remote.url}, retries=0)
    remote.script = [replying(500)]
    error_of(brain.post(path, {"messages": HELLO, "input": "a"}), 502)
    wait_for_health(brain, "healthy")
    route = brain.route("remote")
    assert route["error"] is None and "failure 500" in route["last_failure"]
    assert route["last_failure_seconds_ago"] > route["last_success_seconds_ago"]
    time.sleep(0.7)
    assert (remote.checks, brain.reports) == (1, [])


def test_a_wrong_key_is_one_notice_and_one_alert_that_name_the_variable(forwarding, remote):
    remote.behave = replying(401, {"error": {"message": "Incorrect API key provided: sk-secret-key"}})
    error_of(forwarding.chat("scout"), 502)
    [notice] = forwarding.gateway.troubles()
    assert "cannot answer" in notice and "BRAIN_API_KEY" in notice and "sk-secret-key" not in notice
    wait_for(lambda: forwarding.reports)
    remote.behave = None
    wait_for(lambda: len(forwarding.reports) == 2)
    assert [is_trouble for _, is_trouble in forwarding.reports] == [True, False] and forwarding.reports[0][0] == notice


def test_a_local_model_that_refuses_bots_is_trouble_but_a_stopped_one_is_not(serve, worker):
    brain = serve(worker.link, server_only=False)
    wait_for(lambda: brain.status()["models"][0]["state"] == "loaded")
    worker.script = [replying(400, {"error": {"message": "The context holds 64 tokens."}})] * 3
    for _ in range(3):
        brain.chat("scout")
    assert "64 tokens" in brain.gateway.troubles()[0]
    worker.state = ("stopped", "")
    assert brain.gateway.troubles() == []
