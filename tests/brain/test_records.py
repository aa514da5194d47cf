"""What the owner can read afterwards: money, and what was asked."""

import math

import pytest

from brain.exchanges import MAX_CHARACTERS, MAX_EXCHANGES, MAX_MESSAGES
from brain.providers import check_route
from panel.tabs.brain.playground import read_tokens
from tests.brain.provider import replying
from tests.brain.served import HELLO, error_of


def test_a_price_turns_usage_and_the_budget_into_money_and_todays_outlives_a_restart(serve, remote):
    priced = {
        "url": remote.url,
        "api_key": "sk-secret-key",
        "input_price": 100,
        "cached_price": 10,
        "output_price": 400,
    }
    brain = serve(remote=priced)
    for stream in (False, True):
        brain.who_answers("scout", stream=stream)
    each = (5 * 100 + 2 * 10 + 3 * 400) / 1e6
    assert (
        brain.route("remote")["cost"]
        == brain.gateway.usage.tallies()["caller"]["scout"].cost
        == pytest.approx(2 * each)
    )
    brain.close()
    used = serve(remote=priced).status()["usage"]["scout"]
    assert (used["cost_today"], used["budget_cost"]) == pytest.approx((2 * each, 5_000_000 / 10 * each))


def test_each_callers_latest_chats_are_kept_within_bounds(forwarding, remote):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    for _ in range(MAX_EXCHANGES):
        forwarding.who_answers("scout", stream=True, messages=[{"role": "user", "content": [image]}])
    remote.script = [replying(400, {"error": {"message": "Too long."}})]
    forwarding.chat("scout", messages=[*HELLO * 50, {"role": "user", "content": "a" + "x" * 100_000 + "z"}])
    failed, answered, *_ = kept = forwarding.gateway.exchanges.of("scout")
    assert (len(kept), forwarding.gateway.exchanges.of("miner")) == (MAX_EXCHANGES, [])
    assert (answered.messages, answered.answer) == ([("user", "[image_url]")], [("answer", "I am remote")])
    assert (answered.route, answered.tokens, failed.error) == ("remote", 10, "Too long.")
    last = failed.messages[-1][1]
    assert (len(failed.messages), failed.left_out, last[0], last[-1]) == (MAX_MESSAGES, 51 - MAX_MESSAGES, "a", "z")
    assert len(last) < MAX_CHARACTERS + 50 and "Hello" not in str(forwarding.status())


def test_having_no_brain_counts_no_error(serve):
    brain = serve()
    assert error_of(brain.chat("scout"), 503)["code"] == "no_brain"
    assert (brain.status()["usage"], brain.gateway.troubles()) == ({}, [])


def test_a_route_is_never_barred_after_a_top_up(forwarding, remote):
    remote.behave = replying(429, {"error": {"message": "Check your plan.", "code": "insufficient_quota"}})
    assert "credit of the route remote is spent" in error_of(forwarding.chat(), 429)["message"]
    assert "credit" in check_route(forwarding.gateway.table.remote)
    remote.behave = None
    assert forwarding.who_answers() == "remote"


def test_tokens_that_split_a_character_are_coloured_as_that_character():
    pieces = [b"a", *(bytes([byte]) for byte in "你".encode()), "好😀".encode()[:5], "😀".encode()[2:]]
    tokens = read_tokens([{"token": "\ufffd", "bytes": list(piece), "logprob": math.log(0.5)} for piece in pieces])
    assert [(token.text, round(token.probability, 3)) for token in tokens] == [
        ("a", 0.5),
        ("你", 0.125),
        ("好", 0.5),
        ("😀", 0.5),
    ]
