import asyncio
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from brain.errors import BrainError
from brain.local import peers
from brain.local.api import Loan, engine_version
from brain.local.settings import LocalSettings
from tests.support.waiting import NOWHERE


def loan(memory=900, address="127.0.0.1:1", **fields):
    return Loan(**{"address": address, "memory_bytes": memory, "version": engine_version(), **fields})


def layout(layers, size, **memory):
    shares = peers.place(layers, size, {name: loan(each) for name, each in memory.items()})
    return {part.machine: part.layers for part in peers.describe(layers, size, shares)}


def test_peers_take_layers_by_what_they_lend_and_the_rest_stays_here():
    assert layout(5, 700, attic=2000, shed=1000) == {peers.HERE: [], "attic": [0, 1, 2, 3], "shed": [4]}
    assert layout(5, 700, attic=450, tiny=100) == {peers.HERE: [0, 1, 2], "attic": [3, 4]}
    assert layout(5, 700) == {peers.HERE: [0, 1, 2, 3, 4]}


@given(st.integers(1, 100), st.integers(10**3, 10**6), st.lists(st.integers(1, 10**6), max_size=peers.MAX_PEERS))
def test_each_layer_is_placed_once_and_no_peer_is_overfilled(layers, size, memory):
    shares = peers.place(layers, size, {str(name): loan(each) for name, each in enumerate(memory)})
    parts = peers.describe(layers, size, shares)
    assert [layer for part in parts for layer in part.layers] == list(range(layers))
    assert sum(part.weights_bytes for part in parts) == size
    assert all(share.weights_bytes <= 2 * share.room for share in shares)


@pytest.mark.parametrize("address", ["0.0.0.0:1", "8.8.8.8:1", "attic:1", "10.0.0.7", "10.0.0.7:0", "10.0.0.7:70000"])
def test_an_address_must_be_one_private_one(address):
    with pytest.raises(ValidationError, match="must be"):
        loan(address=address)


@pytest.mark.parametrize(
    "settings", [{"split": "mian"}, {"split": "embed"}, {"split": "main", "engine": "llama-server"}]
)
def test_only_a_chat_model_of_the_builtin_engine_is_split(settings):
    with pytest.raises(ValidationError, match="split"):
        LocalSettings(**settings)


def test_a_peer_is_refused_with_the_cause_and_only_a_holders_loss_ends_the_worker(tmp_path):
    async def refusal(known, name, offer):
        with pytest.raises(BrainError) as caught:
            await known.admit(name, offer)
        return caught.value.message

    async def scenario(busy):
        lost = asyncio.Event()
        known = peers.Peers(tmp_path / "peers.json", lost.set)
        async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1") as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            assert "Install the same" in await refusal(known, "attic", loan(address=address, version="0.1"))
            assert "cannot reach" in await refusal(known, "attic", loan(address=NOWHERE))
            assert "another panel is using it" in await refusal(known, "attic", loan(address=busy))
            assert [await known.admit("attic", loan(address=address)) for _ in range(2)] == [True, False]
            assert "Choose another name" in await refusal(known, "attic", loan(address=busy))
            assert "under another name" in await refusal(known, "shed", loan(address=address))
            known.drop("attic", "left")
            assert not lost.is_set()
            await known.admit("attic", loan(address=address, ttl=0.5))
            known.hold(known.place(5, 700))
            known.remember()
            await lost.wait()
        successor = peers.Peers(tmp_path / "peers.json", lost.set)
        await successor.gather()
        assert successor.departed() == ["attic"]

    with socket.create_server(("127.0.0.1", 0)) as never_accepting:
        asyncio.run(asyncio.wait_for(scenario(f"127.0.0.1:{never_accepting.getsockname()[1]}"), 120))
