from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacks.bots.player.planner import Planner, Situation
from tests.stacks.bots.game_data import knowledge

PLAINS = {"oak_log": 3, "log": 3, "stone": 5, "coal_ore": 12, "iron_ore": 20, "sand": 8}


def plan(item, count=1, inventory=None, near=PLAINS, avoided=(), version="1.18.2"):
    return Planner(knowledge(version), Situation(inventory or {}, near, avoided)).plan(item, count)


def play(steps, inventory=None, stations=(), version="1.18.2"):
    """Carries the steps out under the game's rules, and returns the inventory."""
    held, placed = Counter(inventory), set(stations)
    for step in steps:
        way = step.way
        assert not way.tools or any(held[tool] for tool in way.tools), f"no tool to {step}"
        assert all(any(held[vessel] for vessel in group) for group in way.vessels), f"no bucket to {step}"
        assert way.station in {None, *placed}, f"no station to {step}"
        held.subtract({item: each * step.times for item, each in way.inputs.items()})
        if way.kind == "smelt":
            fuel, burnt = step.fuel
            assert burnt * knowledge(version).fuels[fuel] >= step.times
            held[fuel] -= burnt
        if way.kind == "place":
            held[way.item] -= 1
            placed.add(way.item)
        assert min(held.values(), default=0) >= 0, f"too little to {step}: {held}"
        if way.kind != "place":
            held[way.item] += step.count
    return held


def made(a_plan):
    return [step.way.item for step in a_plan.steps]


@pytest.mark.parametrize("version", ["1.8.8", "1.12.2", "1.13.2", "1.16.5", "1.18.2", "1.20.4", "1.21.11", "26.1"])
def test_an_iron_pickaxe_is_planned_from_each_versions_own_data(version):
    steps = plan("iron_pickaxe", version=version).steps
    assert play(steps, version=version)["iron_pickaxe"] == 1
    assert [step.way.item for step in steps if "pickaxe" in step.way.item] == [
        "wooden_pickaxe",
        "stone_pickaxe",
        "iron_pickaxe",
    ]
    assert {step.way.source for step in steps} <= {"", *PLAINS}


@settings(max_examples=60)
@given(st.data())
def test_every_plan_can_be_carried_out(data):
    reachable = sorted(Planner(knowledge(), Situation({}, PLAINS)).costs)
    common = [
        "oak_log",
        "birch_log",
        "oak_planks",
        "stick",
        "cobblestone",
        "iron_nugget",
        "iron_ingot",
        "stone_pickaxe",
    ]
    inventory = data.draw(st.dictionaries(st.sampled_from(common), st.integers(1, 12)))
    item, count = data.draw(st.sampled_from(reachable)), data.draw(st.integers(1, 20))
    assert play(plan(item, count, inventory).steps, inventory)[item] >= count


def test_what_is_held_is_not_fetched_again():
    assert plan("stick", 4, {"stick": 5}).steps == ()
    assert made(plan("stone_pickaxe", 1, {"stick": 2, "cobblestone": 3}, {"crafting_table": 1})) == ["stone_pickaxe"]


def test_carried_wood_is_used_but_does_not_send_the_bot_after_more_of_its_kind():
    assert "oak_log" not in made(plan("wooden_pickaxe", 1, {"birch_log": 3}))
    assert "birch_log" not in made(plan("chest", 1, {"birch_log": 1}))


def test_a_far_table_is_replaced_and_a_near_one_reused():
    held = {"oak_planks": 7, "stick": 2}
    assert "crafting_table" not in made(plan("wooden_pickaxe", 1, held, {"crafting_table": 3}))
    assert "crafting_table" in made(plan("wooden_pickaxe", 1, held, {"crafting_table": 60}))


def test_a_way_that_keeps_failing_is_replaced_by_another():
    near = {"oak_log": 1, "birch_log": 9}
    first = plan("stick", near=near).steps[0].way
    assert first.source == "oak_log"
    assert plan("stick", near=near, avoided={first.key}).steps[0].way.source == "birch_log"


def test_all_the_wood_for_a_first_pickaxe_is_cut_in_one_step():
    assert str(plan("iron_pickaxe").first_step()) == "mine 3 oak_log"


def test_meat_is_hunted_and_cooked():
    steps = plan("cooked_beef", 2, near={**PLAINS, "cow": 4}).steps
    assert [str(step) for step in steps if "beef" in step.way.item] == ["hunt 2 beef from cow", "smelt 2 cooked_beef"]


@pytest.mark.parametrize("item", ["bedrock", "elytra", "ink_sac"])
def test_there_is_no_plan_for_what_cannot_be_had(item):
    assert plan(item) is None
