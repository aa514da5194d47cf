import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import CollectorRegistry

from brain.budget import CHECK_CALLER, DailyTokens, budgets_of
from brain.settings import BrainSettings
from tests.brain.provider import chunk, completion, replying, streaming
from tests.brain.served import HELLO, error_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def narrow(serve, remote):
    """One request at a time, four in the queue, and a provider that holds its answers back."""
    remote.gate.clear()
    return serve(remote={"url": remote.url, "concurrency": 1}, queue_size=4)


def wait_for_queue(brain, active, waiting):
    wait_for(lambda: brain.status()["queue"] == {"active": active, "waiting": waiting}, what=brain.status)


def test_callers_take_turns_and_a_flood_cannot_lock_others_out(narrow, remote):
    with ThreadPoolExecutor(8) as pool:
        flood = []
        for waiting in range(5):
            flood.append(pool.submit(narrow.chat, "greedy", user=f"greedy{waiting}"))
            wait_for_queue(narrow, 1, waiting)
        refused = narrow.chat("greedy", stream=True)
        assert error_of(refused, 429)["code"] == "queue_full" and int(refused.headers["Retry-After"]) > 0
        modest = pool.submit(narrow.chat, "modest", user="modest")
        error_of(flood[-1].result(), 429)
        remote.gate.set()
    assert modest.result().ok
    assert [post.body["user"] for post in remote.posts] == ["greedy0", "greedy1", "modest", "greedy2", "greedy3"]
    wait_for_queue(narrow, 0, 0)


def test_a_wait_in_the_queue_has_its_limit_and_a_full_queue_spills_to_the_next_route(serve, remote, provider):
    remote.gate.clear()
    only = {"url": remote.url, "concurrency": 1}
    brain = serve(remote=only, queue_wait=0.2)
    with brain.begin_chat():
        wait_for_queue(brain, 1, 0)
        assert "0.2 s" in error_of(brain.chat(), 429)["message"]
        brain.configure(remote=only, queue_size=0, routes={"spare": {"url": provider("spare").url, "rank": 20}})
        assert brain.who_answers() == "spare"
        assert brain.route("remote")["error"] is None


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_is_cancelled_whether_queued_or_being_answered(narrow, remote, stream):
    answered = narrow.begin_chat("scout", stream=stream)
    wait_for(lambda: remote.posts)
    queued = narrow.begin_chat("scout", stream=stream)
    wait_for_queue(narrow, 1, 1)
    queued.close()
    wait_for_queue(narrow, 1, 0)
    answered.close()
    wait_for(lambda: remote.abandoned == 1)
    remote.gate.set()
    assert narrow.who_answers() == "remote"
    assert len(remote.posts) == 2
    assert narrow.gateway.usage_of("scout")["cancelled"] == 2


def test_leaving_in_mid_stream_stops_the_route_and_still_costs_tokens(forwarding, remote):
    remote.behave = streaming(chunk({"content": "x" * 400}), then="stall")
    with forwarding.begin_chat("scout", stream=True) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    wait_for(lambda: remote.abandoned == 1)
    wait_for(lambda: forwarding.gateway.usage_of("scout")["completion_tokens"] == 100)
    assert forwarding.route("remote")["errors"] == 0


def test_usage_is_counted_by_bot_and_by_route_and_reaches_the_metrics(forwarding, remote):
    forwarding.who_answers("scout")
    forwarding.who_answers("scout", stream=True)
    forwarding.chat("scout", temperature=9)
    remote.script = [replying(500)]
    forwarding.who_answers("miner")
    scout, route = forwarding.status()["usage"]["scout"], forwarding.route("remote")
    assert [scout[key] for key in ("requests", "errors", "prompt_tokens", "cached_tokens")] == [3, 1, 14, 4]
    assert scout["latency_seconds"] > 0 and scout["first_token_seconds"] > 0
    assert (route["requests"], route["errors"], route["completion_tokens"]) == (4, 1, 9)
    assert route["tokens_per_second"] > 0
    registry = CollectorRegistry()
    registry.register(forwarding.gateway.collector)
    value = registry.get_sample_value
    assert value("craftdeck_brain_caller_tokens_total", {"caller": "scout", "kind": "completion"}) == 6
    assert value("craftdeck_brain_route_requests_total", {"route": "remote", "outcome": "error"}) == 1
    assert value("craftdeck_brain_route_latency_seconds_count", {"route": "remote"}) == 3
    assert value("craftdeck_brain_ready") == 1


def test_a_route_that_reports_no_usage_is_estimated(forwarding, remote):
    remote.behave = replying(200, completion({"content": "x" * 40}))
    assert forwarding.chat().json()["usage"] == {"prompt_tokens": 2, "completion_tokens": 10, "total_tokens": 12}


def test_a_daily_budget_stops_one_bot_and_outlives_a_restart(serve, remote):
    settings = {"remote": {"url": remote.url}, "daily_tokens": 15, "budgets": {"rich": 1000}}
    brain = serve(**settings)
    for caller in ("scout", "scout", *["rich", "operator"] * 3):
        brain.who_answers(caller)
    brain.close()
    brain = serve(**settings)
    refused = brain.chat("scout")
    assert "daily budget of 15 tokens" in error_of(refused, 429)["message"]
    assert refused.headers["x-should-retry"] == "false" and int(refused.headers["Retry-After"]) <= 86_400
    error_of(brain.post("embeddings", {"input": "a"}, "scout"), 429)
    assert brain.who_answers("miner") == "remote"


def test_tokens_reach_the_disk_without_a_clean_stop(forwarding, tmp_path):
    forwarding.who_answers("scout")
    wait_for(lambda: DailyTokens(tmp_path / "daily-tokens.json").spent("scout") == 10)


def test_a_route_with_a_key_has_a_ceiling_by_default_and_one_without_takes_over(serve, remote, provider):
    remote.behave = replying(200, {**completion({"content": "I am paid"}), "usage": {"prompt_tokens": 3_000_000}})
    keyed = {"url": remote.url, "api_key": "sk-secret-key"}
    brain = serve(remote=keyed)
    for caller in ("scout", "api-key"):
        assert [brain.chat(caller).status_code for _ in range(3)] == [200, 200, 429]
    assert brain.status()["usage"]["scout"]["daily_budget"] == 5_000_000
    assert "scout has spent its daily budget of 5,000,000" in brain.gateway.troubles()[1]
    wait_for(lambda: len(brain.reports) == 2)
    brain.configure(remote=keyed, routes={"home": {"url": provider("home").url, "rank": 20}})
    assert (brain.who_answers("scout"), brain.who_answers("miner")) == ("home", "paid")
    assert brain.route("remote")["health"] == "healthy" and len(brain.reports) == 2


def test_strangers_chat_has_a_small_budget_of_its_own(forwarding, remote):
    remote.behave = replying(200, {**completion({"content": "Hi."}), "usage": {"prompt_tokens": 100_000}})
    chat = {"X-Craftdeck-Purpose": "chat"}
    assert forwarding.post("chat/completions", {"messages": HELLO}, "scout", headers=chat).ok
    assert (
        "does not obey"
        in error_of(forwarding.post("responses", {"input": "Hi"}, "scout", headers=chat), 429)["message"]
    )
    assert forwarding.chat("scout").ok and len(remote.posts) == 2


def test_a_request_that_is_abandoned_at_a_paid_route_counts_against_the_budget(forwarding, remote):
    remote.gate.clear()
    with forwarding.begin_chat("scout", messages=[{"role": "user", "content": "x" * 400}]):
        wait_for(lambda: remote.posts)
    wait_for(lambda: forwarding.gateway.usage_of("scout")["budget_used"] == 100)


def test_the_budget_renews_at_midnight_but_not_when_the_clock_goes_back(tmp_path):
    now = 10 * 86_400 + 5
    daily = DailyTokens(tmp_path / "tokens.json", lambda: now)
    daily.add("scout", {"tokens": 10})
    now -= 3600
    assert daily.spent("scout") == 10
    now += 2 * 86_400
    assert daily.spent("scout") == 0


@pytest.mark.parametrize(("day", "spent"), [(10, 70), (9, 5)])
def test_counts_of_an_earlier_release_that_the_store_brings_back_late_are_taken(tmp_path, day, spent):
    daily = DailyTokens(tmp_path / "tokens.json", lambda: 10 * 86_400)
    daily.add("scout", {"tokens": 5})
    (tmp_path / "tokens.json").write_text(json.dumps({"format": 1, "day": day, "tokens": {"scout": 70}}))
    daily.load()
    daily.load()
    assert daily.spent("scout") == spent


def test_a_damaged_file_is_replaced_and_a_newer_one_is_left_alone(tmp_path):
    file = tmp_path / "tokens.json"
    for content, is_kept in (("{", False), (json.dumps({"format": 2}), True)):
        file.write_text(content)
        daily = DailyTokens(file)
        daily.add("scout", {"tokens": 1})
        daily.save()
        assert (file.read_text() == content) == is_kept


def test_raising_the_daily_tokens_raises_every_callers_ceiling_and_lowering_them_only_the_bots():
    assert budgets_of("api-key", BrainSettings(daily_tokens=50_000_000))["keyed"] == 50_000_000
    assert budgets_of(CHECK_CALLER, BrainSettings(daily_tokens=0))["keyed"] == 5_000_000
    assert budgets_of("scout", BrainSettings(daily_tokens=0))["keyed"] == 0
