import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.brain.provider import chunk, replying, stall, streaming
from tests.brain.served import error_of
from tests.support.waiting import wait_for

FAULTS = {
    "refused": None,
    "500": replying(500),
    "503 page": replying(503, text="<html>Down</html>"),
    "429": replying(429, headers={"Retry-After": "30"}),
    "401": replying(401),
    "stalled": stall,
    "stalled after its headers": streaming(chunk({"role": "assistant"}), then="stall"),
    "cut before the first token": streaming(chunk({"role": "assistant"}), then="cut"),
    "html": replying(200, text="<html>Sign in</html>"),
    "error inside a 200": replying(200, {"error": {"message": "overloaded"}}),
    "no choices": replying(200, {"choices": []}),
    "redirect": replying(302, headers={"Location": "/elsewhere"}),
}


@pytest.fixture
def with_spare(serve, remote, provider):
    spare = provider("spare")
    return serve(remote={"url": remote.url, "timeout": 0.5}, routes={"spare": {"url": spare.url, "rank": 20}})


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_fallback_answers_100_of_100(with_spare, remote, fault):
    remote.behave = FAULTS[fault]
    if fault == "refused":
        remote.stop()
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda number: with_spare.who_answers(stream=number % 2 == 1), range(100))
    assert Counter(answers) == {"spare": 100}
    assert len(remote.posts) < 25
    route = with_spare.route("remote")
    assert route["health"] in ("failing", "rate-limited") and "route remote" in route["error"]
    assert with_spare.status()["usage"]["api-key"]["errors"] == 0


@pytest.mark.slow
def test_requests_return_when_the_route_heals(with_spare, remote):
    remote.stop()
    wait_for(lambda: with_spare.who_answers() and with_spare.route("remote")["health"] == "failing")
    remote.start()
    wait_for(lambda: with_spare.who_answers() == "remote")
    assert with_spare.route("remote")["health"] == "healthy"


def test_an_only_route_is_tried_even_while_its_breaker_is_open(forwarding, remote):
    remote.stop()
    assert "Connection refused" in error_of(forwarding.chat(stream=True), 502)["message"]
    assert not forwarding.status()["ready"]
    remote.start()
    assert forwarding.who_answers() == "remote"
    assert forwarding.status()["ready"]


def test_a_passing_fault_is_retried_after_the_wait_that_was_asked_for(forwarding, remote):
    remote.script = [replying(500), replying(429, headers={"retry-after-ms": "1200"})]
    started = time.monotonic()
    assert forwarding.who_answers() == "remote"
    assert time.monotonic() - started >= 1.2
    assert len(remote.posts) == 3


def test_a_long_wait_is_passed_on_and_the_provider_is_left_alone(forwarding, remote):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "345.8s"}]
    remote.behave = replying(429, [{"error": {"code": 429, "message": "Quota exceeded.", "details": details}}])
    for _ in range(2):
        response = forwarding.chat()
        assert "Quota exceeded" in error_of(response, 429)["message"]
        assert 200 < int(response.headers["Retry-After"]) <= 346
    assert len(remote.posts) == 1


def test_the_requests_own_fault_is_passed_back_with_no_retry_or_failover(with_spare, remote):
    remote.behave = replying(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})
    for _ in range(4):
        assert error_of(with_spare.chat(), 400)["code"] == "context_length_exceeded"
    assert (len(remote.posts), with_spare.route("spare")["requests"]) == (4, 0)


def test_a_refused_key_is_not_quoted_and_not_blamed_on_the_caller(forwarding, remote):
    remote.behave = replying(401, {"error": {"message": "Incorrect API key provided: sk-secret-key"}})
    assert "refused its API key" in error_of(forwarding.chat(), 502)["message"]
    status = str(forwarding.status())
    assert "Incorrect API key" in status and "sk-secret-key" not in status and remote.url not in status
    assert len(remote.posts) == 1


def test_when_all_fail_each_reason_is_given(serve, remote, provider):
    spare = provider("spare")
    brain = serve(remote={"url": remote.url}, routes={"spare": {"url": spare.url}}, retries=0)
    remote.stop()
    spare.behave = replying(500)
    message = error_of(brain.chat(), 503)["message"]
    assert "remote cannot be reached" in message and "spare answered 500" in message


def test_equal_ranks_share_the_load_and_each_bot_keeps_to_one_route(serve, provider):
    machines = {name: provider(name) for name in ("a", "b")}
    brain = serve(routes={name: {"url": machine.url} for name, machine in machines.items()})
    assert Counter(brain.who_answers() for _ in range(10)) == {"a": 5, "b": 5}
    homes = {bot: brain.who_answers(bot) for bot in ("ann", "bob", "cat", "dan")}
    assert Counter(homes.values()) == {"a": 2, "b": 2}
    assert all(brain.who_answers(bot) == home for bot, home in homes.items() for _ in range(3))

    machines[homes["ann"]].script = [replying(500)]
    moved = brain.who_answers("ann")
    assert moved != homes["ann"]
    assert {brain.who_answers("ann") for _ in range(3)} == {moved}


def test_a_bot_behind_another_panel_keeps_to_one_route_too(serve, provider):
    world = serve(routes={name: {"url": provider(name).url} for name in ("a", "b")})
    bots = serve(remote={"url": world.url})
    assert len({bots.who_answers("ann") for _ in range(4)}) == 1


def test_a_panel_that_forwards_to_itself_is_caught(serve):
    first, second = serve(), serve()
    first.configure(remote={"url": first.root})
    assert "loop" in error_of(first.chat(), 508)["message"]
    assert "main" in [model.id for model in first.client().models.list()]
    first.configure(remote={"url": second.url})
    second.configure(remote={"url": first.url})
    assert error_of(first.post("embeddings", {"input": "a"}), 508)["code"] == "loop_detected"
    assert second.status()["usage"]["anonymous"]["requests"] == 1


def test_a_change_of_settings_keeps_the_health_of_untouched_routes_only(serve, remote):
    brain = serve(remote={"url": remote.url})
    brain.who_answers()
    brain.configure(remote={"url": remote.url}, daily_tokens=5)
    assert brain.route("remote")["health"] == "healthy"
    brain.configure(remote={"url": remote.url, "model": "new"})
    assert brain.route("remote")["health"] == "untried"
