import contextlib
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from common.network import is_loopback
from stacks.relays.gate.protocol import BadPacket, Handshake, Login
from stacks.relays.gate.rules import RateLimit, Refusal, Rules, ServerState, household, unmapped
from supervisor.status import State
from tests.stacks.relays.rig import RELAYS


@given(st.integers(-(2**31), 2**31 - 1), st.binary(max_size=100), st.integers(0, 65535), st.integers(1, 3))
def test_a_handshake_survives_the_gate(protocol, host, port, intent):
    handshake = Handshake(protocol, host, port, intent)
    assert Handshake.parse(handshake.encode()[1:]) == handshake


@given(st.binary(max_size=60))
def test_any_bytes_are_refused_or_read_as_the_server_will_read_them(data):
    with contextlib.suppress(BadPacket):
        handshake = Handshake.parse(b"\x00" + data)
        assert Handshake.parse(handshake.encode()[1:]) == handshake
    with contextlib.suppress(BadPacket):
        login = Login.parse(b"\x00" + data)
        if login.name.isascii():
            assert Login.parse(login.encode()[1:]) == login


def test_the_rate_limit_refills_and_refusals_cost_nothing():
    limit = RateLimit()
    assert [limit.admits("a", 2, 0) for _ in range(50)] == [True, True] + [False] * 48
    assert limit.admits("b", 2, 0)
    assert [limit.admits("a", 2, now) for now in (29, 31, 32)] == [False, True, False]
    assert [limit.admits("a", 2, 10_000) for _ in range(3)] == [True, True, False]


def test_ipv6():
    rules = Rules("127.0.0.1", 1, 1, banned_addresses=["192.0.2.7/24", "2001:db8:1::/48"])
    assert rules.refuse_address(unmapped(ip_address("::ffff:192.0.2.9"))) is Refusal.BANNED
    assert rules.refuse_address(ip_address("2001:db8:1::5")) is Refusal.BANNED
    assert rules.refuse_address(ip_address("2001:db8:2::5")) is None
    assert household(ip_address("2001:db8::1")) == household(ip_address("2001:db8::2"))
    assert household(ip_address("192.0.2.1")) != household(ip_address("192.0.2.2"))


@pytest.mark.parametrize("state", State)
def test_every_state_but_the_up_ones_has_an_excuse(state):
    assert (ServerState(state.value).excuse(0) is None) == state.is_up


def test_the_countdown_runs_and_never_goes_below_zero():
    excuses = [ServerState("backoff", retry_at=5).excuse(now) for now in (0.2, 4.5, 6)]
    assert excuses == ["Restarting, back in 5 s", "Restarting, back in 1 s", "Restarting, back in a moment"]


def test_only_loopback_counts_as_closed_to_other_machines():
    hosts = ["127.0.0.1", "::1", "0.0.0.0", "::", "192.0.2.1"]
    assert [is_loopback(host) for host in hosts] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"host": "example"}, "is no IP address"),
        ({"banned_addresses": ["10.0.0"]}, "no IP address or range"),
        ({"allow_names": "Alex, two words"}, "allow_names.1"),
        ({"kind": "private", "allow_addresses": ["0.0.0.0/0"]}, "every address"),
        ({"kind": "viaproxy", "release": "../x"}, "release"),
        ({"kind": "tunnel"}, "'gate', 'private', 'viaproxy'"),
    ],
)
def test_bad_settings_are_refused_with_the_reason(entry, complaint):
    with pytest.raises(ValidationError, match=complaint):
        RELAYS.validate_python({"relay": entry})
