"""How the benchmark of a bot's life reads the server's record."""

import json

import pytest

from benchmarks import bot_record


def record_of(tmp_path, *changes):
    idle = {"player": "a", "at": [0, 64, 0], "items": "", "beds": 0, "crops": 0, "nether": False}
    lines = [json.dumps(idle | {"time": 1000 + 5 * index} | change) for index, change in enumerate(changes)]
    (tmp_path / "record.jsonl").write_text("\n".join([*lines, '{"half']))
    return bot_record.read(tmp_path / "record.jsonl")["a"]


def test_it_is_settled_only_while_it_has_all_three(tmp_path):
    pickaxe = {"items": "3:0*9 278:0*1", "crops": 4}
    times = record_of(tmp_path, {}, {"beds": 1}, pickaxe, pickaxe | {"beds": 1}).times()
    assert (times["bed"], times["diamond pickaxe"], times["settled"]) == (5, 10, 15)


@pytest.mark.parametrize(("between", "back"), [({"nether": True}, 15), ({"death": "burned"}, None)])
def test_a_death_is_no_way_back_from_the_nether(tmp_path, between, back):
    assert record_of(tmp_path, {}, {"nether": True}, between, {}).times()["back"] == back


def test_only_a_long_standstill_is_waiting(tmp_path):
    places = [0, 0, 1, 2, 2, 2, 2, 3, 4]
    assert record_of(tmp_path, *({"at": [x, 64, 0]} for x in places)).waiting() == 3 / 8
