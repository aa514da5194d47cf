"""The real mind, with a stand-in body and brain."""

import json
import math
import threading

import pytest

from stacks.bots.player import survival
from stacks.bots.player.memory import Memory
from tests.stacks.bots.game_data import creature
from tests.stacks.bots.stand_ins import StandInBody, body_with
from tests.support.waiting import wait_for


def choice(**changes):
    return json.dumps({"tool": "obtain", "item": "oak_log", "count": 1, "reason": "why not", **changes})


def test_with_no_brain_it_climbs_the_tiers_and_then_seeks_new_items(start):
    bot = start()
    wait_for(lambda: len(bot.memory.progress.items) >= 20, 180)
    pickaxes = [item for item in bot.memory.progress.items if item.endswith("pickaxe")]
    assert pickaxes == ["wooden_pickaxe", "stone_pickaxe", "iron_pickaxe"]


def test_the_operators_item_comes_first_and_costs_no_brain_call(start):
    bot = start(goal="3 ladders", answer=lambda _: choice())
    bot.body.endless = {"roam"}
    wait_for(lambda: bot.memory.progress.reached_goal)
    crafted = [request["item"] for request in bot.body.did("craft")]
    assert "wooden_pickaxe" not in crafted[: crafted.index("ladder")]
    assert all("3 ladder" in chat["messages"][1]["content"].split("Inventory:")[1] for chat in bot.brain.chats)


def test_with_nothing_to_do_it_carries_out_the_brains_choice(start):
    def last_offer(chat):
        return chat["response_format"]["json_schema"]["schema"]["properties"]["item"]["enum"][-1]

    bot = start(answer=lambda chat: choice(item=last_offer(chat)), model="clever")
    chat = wait_for(lambda: bot.brain.chats)[0]
    bot.has_had(last_offer(chat))
    assert (chat["model"], chat["authorization"]) == ("clever", "Bearer its-token")
    wait_for(lambda: any(step["source"] == "brain" and step["result"] == "reached" for step in bot.reported("step")))
    assert bot.memory.progress.brain_tokens >= 9


@pytest.mark.parametrize(
    "answer",
    ["/op scout", choice(tool="attack"), choice(item="tnt"), choice(item=["oak_log"]), choice(count=10**9), None],
)
def test_a_foolish_answer_is_refused_and_the_bot_plays_on(start, answer):
    bot = start(answer=lambda _: answer)
    wait_for(lambda: bot.memory.progress.refused_choices)
    bot.has_had("stone_pickaxe")
    assert not bot.body.said
    assert not bot.body.did("attack")


def test_a_brain_that_never_answers_is_asked_once_and_holds_nothing_up(start):
    release = threading.Event()
    bot = start(answer=lambda _: release.wait(120), think_every=0.01)
    bot.has_had("iron_pickaxe")
    wait_for(lambda: bot.brain.chats)
    assert len(bot.brain.chats) == 1
    release.set()


def test_late_advice_does_not_make_a_second_pickaxe(start):
    release = threading.Event()
    bot = start(answer=lambda _: release.wait(120) and choice(item="wooden_pickaxe"))
    bot.has_had("stone_pickaxe")

    def ends_of_aims():
        return [outcome for outcome in bot.memory.outcomes if "wooden_pickaxe" in outcome.text]

    (first,) = ends_of_aims()
    release.set()
    wait_for(lambda: any(outcome is not first for outcome in ends_of_aims()), 60)
    assert bot.body.holds("wooden_pickaxe") == 1


def test_outcomes_are_recalled_by_meaning_and_embedded_again_by_a_new_model(start, tmp_path):
    memory = Memory(tmp_path)
    memory.add_outcome("obtain iron_door: failed, it found no iron_ore")
    for number in range(12):
        memory.add_outcome(f"obtain {number} dirt: succeeded")
    memory.save()
    bot = start(goal="work with iron", answer=lambda _: choice(tool="explore"), think_every=0.05)
    prompts = wait_for(lambda: [text for chat in bot.brain.chats if "Past" in (text := chat["messages"][1]["content"])])
    assert "Past outcomes: obtain iron_door: failed" in prompts[0]
    bot.brain.embedder = "embedder-2"
    wait_for(lambda: bot.memory.outcomes[0].model == "embedder-2", 60)


def test_a_block_that_it_cannot_reach_is_shunned_and_another_wood_is_tried(start):
    body = StandInBody()
    body.failing = lambda action, arguments: action == "dig" and body.blocks[arguments["at"][0]] == "oak_log"
    start(body).has_had("wooden_pickaxe")
    assert [0, 0, 0] in body.did("survey")[-1]["shunned"]
    assert body.did("roam")


def test_it_searches_for_what_is_out_of_sight(start):
    body = StandInBody()
    body.blocks = ["stone"]
    bot = start(body)
    wait_for(lambda: body.did("roam"))
    body.blocks = ["stone", "spruce_log"]
    bot.has_had("wooden_pickaxe")


def test_a_mob_cuts_work_short_and_is_fought_until_health_runs_low(start):
    body = StandInBody()
    body.endless = {"dig", "attack", "roam"}
    start(body)
    wait_for(lambda: body.did("dig"))
    body.state["creatures"] = [creature("hostile", "zombie")]
    assert wait_for(lambda: body.did("attack")) == [{"id": 7}]
    body.state["health"] = 5
    (flight,) = wait_for(lambda: body.did("roam"))
    assert math.cos(flight["heading"]) == pytest.approx(-1)


def test_it_flees_a_creeper_and_leaves_players_alone(start):
    body = body_with(creatures=[creature("player", "Alex", 1), creature("hostile", "creeper")])
    start(body)
    wait_for(lambda: len(body.did("roam")) > 3)
    assert not body.did("attack")


def test_with_a_sword_it_strikes_a_lone_creeper_and_falls_back_and_flees_if_it_cannot(start):
    body = body_with(inventory={"stone_sword": 1}, creatures=[creature("hostile", "creeper", 8)])
    body.failing = lambda action, _: action == "skirmish" and len(body.did("skirmish")) > 2
    start(body)
    wait_for(lambda: body.did("roam"))
    assert [name for name, _ in body.actions if name in ("skirmish", "roam", "attack")][:4] == [
        *["skirmish"] * 3,
        "roam",
    ]


def test_it_does_not_go_back_to_the_table_that_it_fled_from(start):
    bot = start()
    bot.has_had("wooden_pickaxe")
    bot.body.endless = {"roam"}
    bot.body.state["creatures"] = [creature("hostile", "creeper", 8)]
    wait_for(lambda: any(request.get("run") for request in bot.body.did("roam")))
    assert bot.body.did("place")
    assert not bot.memory.progress.stations


def test_it_does_not_turn_to_fight_while_it_flees(start):
    body = body_with(creatures=[creature("hostile", "creeper")])
    body.endless = {"roam"}
    bot = start(body)
    wait_for(lambda: body.did("roam"))
    body.state.update(creatures=[creature("hostile", "zombie")], health=19)
    wait_for(lambda: bot.reported("player")[-1]["health"] == 19)
    body.state["burning"] = True
    wait_for(lambda: body.did("escape"))
    assert not body.did("attack")


def test_it_stays_under_cover_while_a_monster_waits_at_dawn_or_it_must_heal(start):
    body = body_with(time=23900, sheltered=True, mobs_spawn=True, creatures=[creature("hostile", "skeleton", 10)])
    bot = start(body)

    def sheltering(why):
        return wait_for(lambda: any(player["task"].endswith(why) for player in bot.reported("player")[-1:]))

    sheltering("until dawn")
    body.state["time"] = 100
    sheltering("a skeleton waits outside")
    body.state.update(time=5000, health=10)
    sheltering("it must heal")
    assert not body.did("dig")
    body.state["health"] = 20
    wait_for(lambda: body.did("dig"))


def test_where_monsters_spawn_an_armed_bot_takes_food_along(start):
    body = body_with(mobs_spawn=True, inventory={"stone_sword": 1})
    start(body)
    assert wait_for(lambda: body.did("dig"))[0]["at"][0] == body.blocks.index("melon")
    assert not body.did("eat")


def test_it_leaves_its_work_before_it_drowns(start, monkeypatch):
    monkeypatch.setattr(survival, "BREATH_SECONDS", 0.1)
    body = StandInBody()
    body.endless = {"dig"}
    start(body)
    wait_for(lambda: body.did("dig"))
    body.state.update(swimming=True, submerged=True)
    wait_for(lambda: body.did("roam"))


def test_a_starving_bot_finds_food_and_eats_nothing_harmful(start):
    body = body_with(food=4, inventory={"rotten_flesh": 5})
    start(body)
    assert wait_for(lambda: body.did("eat")) == [{"item": "melon_slice"}]
    assert body.did("dig")[0]["at"][0] == body.blocks.index("melon")


def test_after_a_death_it_fetches_its_drops_and_starts_over(start):
    bot = start()
    bot.has_had("stone_pickaxe")
    bot.body.endless = {"survey"}
    wait_for(lambda: bot.body.hanging)
    bot.body.endless = set()
    bot.body.send({"died": [30, 50, 30]})
    bot.body.state["inventory"].clear()
    wait_for(lambda: bot.body.holds("wooden_pickaxe"))
    assert bot.body.did("go")[0]["to"] == [30, 50, 30]
    assert bot.memory.progress.deaths == 1


def test_a_full_inventory_goes_into_a_chest_but_for_tools_and_what_the_plan_needs(start):
    body = body_with(free_slots=2, inventory={"oak_planks": 20, "wooden_hoe": 1, "stone_pickaxe": 1, "dirt": 70})
    start(body)
    assert wait_for(lambda: body.did("store"))[0]["items"] == {"wooden_hoe": 1, "dirt": 6}


def test_only_listed_players_and_the_panel_give_orders(start):
    bot = start()
    bot.chat("Eve", "scout, stop")
    bot.chat("Alex", "stop")  # not addressed to the bot
    assert wait_for(lambda: bot.body.said) == ["I take orders only from the panel and the players listed there."]
    assert not bot.memory.progress.plans
    bot.chat("alex", "Scout: get 2 birch doors")
    bot.has_had("birch_door")
    bot.console("get bowl")
    bot.has_had("bowl")


def test_chat_is_answered_by_the_brain_or_else_with_the_status(start):
    alone = start()
    alone.chat("Eve", "hello scout!")
    assert wait_for(lambda: alone.body.said)[0].startswith("I am working on")
    alone.stop()
    advised = start(answer=lambda _: '{"say": "Good\\nmorning"}')
    advised.chat("Eve", "hello scout!")
    assert wait_for(lambda: advised.body.said) == ["Good morning"]


def test_an_order_to_stop_outlives_a_restart_and_a_new_goal_ends_it(start):
    first = start()
    first.has_had("oak_log")
    first.console("stop")
    wait_for(lambda: first.memory.progress.plans)
    first.stop()
    second = start()
    second.console("say ready")
    wait_for(lambda: second.body.said)
    assert "oak_log" in second.memory.progress.items
    assert second.status("aim") == "wait"
    second.set_goal("birch_sign")
    second.has_had("birch_sign")
