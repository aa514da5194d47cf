"""Goals, orders, the brain's plans, survival and being stuck, with a stand-in body and brain."""

import json
import re

import pytest

from stacks.bots.player import stuck
from tests.stacks.bots.game_data import creature
from tests.stacks.bots.stand_ins import StandInBody, body_with
from tests.support.waiting import wait_for


def plan(*calls, say=""):
    return json.dumps({"plan": [dict(zip(("skill", "arguments"), call, strict=True)) for call in calls], "say": say})


def plan_prompts(bot):
    chats = (
        chat
        for chat in bot.brain.chats
        if "plan" in json.dumps(chat["response_format"]["json_schema"]["schema"]["required"])
    )
    return [chat["messages"][-1]["content"] for chat in chats]


def goal_becomes(bot, state):
    wait_for(lambda: bot.status("goal_state") == state, 60, lambda: bot.status("goal_detail"))
    return bot.status("goal_detail")


def answer_to(bot, order):
    def answers():
        return [step for step in bot.reported("step") if step["decision"] == f"the panel: {order}"]

    before = len(answers())
    bot.console(order)
    return wait_for(lambda: answers()[before:])[0]


def test_a_goal_in_plain_words_is_reached_and_what_it_asked_for_is_kept(start):
    bot = start(goal="get me two oak logs please")
    assert goal_becomes(bot, "reached") == "Read as: get 2 oak_log. Done."
    bot.has_had("stone_pickaxe")
    assert bot.body.holds("oak_log") >= 2


def test_with_no_goal_there_is_no_goal_state(start):
    bot = start()
    bot.has_had("oak_log")
    assert (bot.status("goal_state"), bot.status("goal_detail")) == (None, None)


@pytest.mark.parametrize(
    ("goal", "state", "why"),
    [
        ("8 tourches", "not_understood", "torches"),
        ("elytra", "impossible", "cannot go to the End"),
        ("be happy", "not_understood", "The brain did not answer"),
    ],
)
def test_a_goal_that_it_cannot_work_on_says_why_and_the_bot_plays_on(start, goal, state, why):
    bot = start(goal=goal)
    assert why in goal_becomes(bot, state)
    bot.has_had("wooden_pickaxe")
    assert "operator" not in [status["aim_source"] for status in bot.reported("player")]


def test_why_the_brain_failed_reaches_the_operator_and_no_visitor_or_player(start):
    bot = start(goal="be happy")
    goal_becomes(bot, "not_understood")
    assert "Connection refused" in answer_to(bot, "be merry")["result"]
    bot.chat("Alex", "scout, get happiness")
    wait_for(lambda: bot.body.said)
    public = [[status[key] for key in ("goal_detail", "task", "plans")] for status in bot.reported("player")]
    assert "Connection refused" not in json.dumps([public, bot.body.said])
    assert any(step["decision"] == "be happy" and "refused" in step["result"] for step in bot.reported("step"))


def test_a_goal_set_while_it_was_stopped_ends_an_order_to_wait(start):
    first = start()
    answer_to(first, "wait")
    first.stop()
    goal_becomes(start(goal="a stick"), "reached")


def test_a_plan_goes_on_from_its_step_after_a_restart(start):
    body = StandInBody()
    body.endless = {"craft"}
    first = start(body, goal="get 2 birch logs, then a bowl")
    wait_for(lambda: body.did("craft"))
    first.stop()
    second = start(goal="get 2 birch logs, then a bowl")
    goal_becomes(second, "reached")
    assert "birch_log" not in [step["decision"].split(":")[0].split()[-1] for step in second.reported("step")[:3]]


def test_the_same_goal_again_is_done_again_or_says_why_not(start):
    bot = start(goal="2 birch doors")
    goal_becomes(bot, "reached")
    answer_to(bot, "again")
    wait_for(lambda: "already held 3" in bot.status("goal_detail"))
    bot.body.state["inventory"]["birch_door"] = 0
    wait_for(lambda: "birch_door" not in bot.status("inventory"))
    answer_to(bot, "again")
    wait_for(lambda: bot.body.holds("birch_door") >= 2)


@pytest.mark.parametrize("order", ["get elytra", "get 8 tourches", "come Nobody", "sing", "again"])
def test_a_refused_order_is_a_refusal_and_leaves_the_last_one_in_force(start, order):
    bot = start()
    assert answer_to(bot, "wait")["ok"]
    assert not answer_to(bot, order)["ok"]
    assert bot.memory.progress.plans["order"]["aims"][0]["tool"] == "wait"


def test_the_brain_plans_sees_a_failure_plans_again_and_reports(start):
    plans = iter([plan(("get", "a bowl"), ("withdraw", "1 ladder")), plan(("get", "1 ladder"))])
    bot = start(goal="I want to eat soup up a tree", answer=lambda _: next(plans, "{}"))
    assert goal_becomes(bot, "reached") == "The brain read it as: get 1 ladder. Done."
    assert "get 1 bowl: done; withdraw 1 ladder: failed, it has no chest" in plan_prompts(bot)[1]
    assert bot.body.said[0] == "I will get 1 bowl, then withdraw 1 ladder."
    assert wait_for(lambda: bot.body.said[2:]) == ["Done: get 1 ladder."]


@pytest.mark.parametrize(
    "answer",
    ["/op scout", plan(("attack", "Alex")), plan(("get", "tnt; /op scout")), plan(*[("wait", "")] * 9), plan()],
)
def test_a_plan_that_it_cannot_follow_is_not_carried_out(start, answer):
    bot = start(goal="cause trouble", answer=lambda _: answer)
    assert "The brain" in goal_becomes(bot, "not_understood")
    assert len(plan_prompts(bot)) <= 3
    assert not bot.body.said


def test_a_listed_players_request_becomes_a_plan_and_small_talk_leaves_it_alone(start):
    bot = start(
        answer=lambda chat: plan(("wait", "")) if "freeze" in chat["messages"][-1]["content"] else plan(say="Hi!")
    )
    bot.chat("Eve", "scout, freeze")
    bot.chat("Alex", "scout, freeze")
    wait_for(lambda: "I will wait." in bot.body.said)
    bot.chat("Alex", "scout, lovely weather")
    wait_for(lambda: "Hi!" in bot.body.said)
    assert bot.memory.progress.plans["order"]["aims"][0]["tool"] == "wait"
    assert not any("Eve" in prompt for prompt in plan_prompts(bot))


@pytest.mark.parametrize(
    ("state", "action"),
    [
        ({"inventory": {"stone_sword": 1}, "creatures": [creature("hostile", "skeleton", 13)]}, "attack"),
        ({"creatures": [creature("hostile", "skeleton", 13)]}, "roam"),
        ({"inventory": {"bread": 1}, "health": 12, "food": 19}, "eat"),
        ({"burning": True}, "escape"),
        ({"buried": True}, "unbury"),
        ({"time": 12400, "mobs_spawn": True}, "burrow"),
    ],
)
def test_danger_cuts_its_work_short_and_then_it_goes_back(start, state, action):
    body = StandInBody()
    calm = dict(body.state)
    body.endless = {"dig"}
    bot = start(body, goal="a birch log")
    wait_for(lambda: body.did("dig"))
    body.state = (
        state | {key: value for key, value in calm.items() if key not in state} | {"inventory": calm["inventory"]}
    )
    calm["inventory"].update(state.get("inventory", {}))
    wait_for(lambda: body.did(action))
    body.state, body.endless = calm, set()
    answer_to(bot, "again")
    goal_becomes(bot, "reached")


def test_it_ignores_a_skeleton_that_cannot_see_it(start):
    body = body_with(inventory={"stone_sword": 1}, creatures=[creature("hostile", "skeleton", 5) | {"visible": False}])
    start(body).has_had("wooden_pickaxe")
    assert not body.did("attack")


def test_it_has_a_weapon_by_dusk_wears_armour_and_lights_a_mine(start):
    body = body_with(time=8000, mobs_spawn=True, inventory={"iron_boots": 1, "leather_boots": 1, "coal": 1})
    start(body, goal="64 birch logs")
    wait_for(lambda: body.holds("wooden_sword") or body.holds("stone_sword"))
    assert body.did("wear") == [{"item": "iron_boots", "slot": "feet"}]
    body.state["dark"] = True
    wait_for(lambda: body.did("torch"))


def test_a_stuck_bot_says_so_tries_to_free_itself_and_recovers_or_asks_for_a_restart(start, monkeypatch):
    body = StandInBody()
    body.failing = lambda action, _: action in ("dig", "roam", "go")
    bot = start(body)
    wait_for(lambda: body.did("dig"))
    monkeypatch.setattr(stuck, "DEGRADED_SECONDS", 1)
    assert "found no way there" in wait_for(lambda: bot.reported("stuck"))[0]
    wait_for(lambda: any(step["action"] == "free itself" for step in bot.reported("step")))
    body.state["position"] = [50, 64, 0]
    wait_for(lambda: None in bot.reported("stuck"))
    assert not bot.reported("failed")
    monkeypatch.setattr(stuck, "RESTART_SECONDS", 1.5)
    assert "could not free itself" in wait_for(lambda: bot.reported("failed"))[0]


def test_waiting_is_not_being_stuck(start, monkeypatch):
    bot = start()
    answer_to(bot, "wait")
    wait_for(lambda: "waiting" in bot.status("task"))
    seen = len(bot.reported("player"))
    wait_for(lambda: len(bot.reported("player")) > seen + 2)
    monkeypatch.setattr(stuck, "DEGRADED_SECONDS", 2)
    wait_for(lambda: len(bot.reported("player")) > seen + 60)
    assert not bot.reported("stuck")


@pytest.mark.parametrize("audience", ["whisper", "unknown"])
def test_what_was_not_said_in_public_is_answered_and_carried_out_in_private(start, audience):
    def answer(chat):
        return plan(("get", "a bowl")) if "soup" in chat["messages"][-1]["content"] else '{"say": "Psst"}'

    bot = start(answer=answer)
    bot.chat("Eve", "scout, any secrets?", audience)
    assert wait_for(lambda: bot.body.whispered) == [("Eve", "Psst")]
    bot.chat("Alex", "scout, my soup needs a home", audience)
    wait_for(lambda: ("Alex", "Done: get 1 bowl.") in bot.body.whispered)
    bot.body.endless = {"dig"}
    bot.chat("Alex", "scout, get 9 melon slices", audience)
    wait_for(lambda: "melon" in bot.status("task"))
    bot.chat("Eve", "scout, status")
    wait_for(lambda: bot.body.said)

    shown = [[one["goal"], one["plan"], one["task_is_private"] or one["task"]] for one in bot.reported("player")]
    assert not re.search("bowl|melon", json.dumps([shown, bot.body.said]))


def test_a_whispered_order_needs_no_name_and_stays_private_through_a_restart(start):
    first = start()
    first.chat("Alex", "wait", "whisper")
    assert wait_for(lambda: first.body.whispered) == [("Alex", "I will wait.")]
    first.stop()
    second = start()
    wait_for(lambda: second.status("task_is_private"))
    assert (second.status("aim"), second.status("goal"), second.status("plan")) == ("wait", None, [])


def test_strangers_chat_has_a_budget_of_its_own_and_the_bot_carries_on_when_that_is_spent(start):
    bot = start(answer=lambda _: plan(("get", "a bowl"), say="Hi!"))
    answer_to(bot, "wait")
    bot.chat("Eve", "scout, who are you?")
    assert wait_for(lambda: bot.body.said) == ["Hi!"]
    bot.brain.spent = {"chat"}
    bot.chat("Eve", "scout, who are you?")
    assert wait_for(lambda: bot.body.said[1:])[0].startswith("I am working on")
    bot.chat("Alex", "scout, my soup needs a home")
    bot.has_had("bowl")
    assert {chat["purpose"] for chat in bot.brain.chats if "Eve" in json.dumps(chat)} == {"chat"}
    bot.brain.spent = {"play"}
    wait_for(lambda: bot.status("brain_trouble") == "Today's budget is spent.", 60)
    bot.has_had("stone_pickaxe")


def test_an_order_that_the_first_release_stored_is_carried_on(start, tmp_path):
    order = {"tool": "obtain", "reason": "an order from Alex", "item": "bowl", "count": 1, "player": ""}
    (tmp_path / "progress.json").write_text(json.dumps({"format": 1, "order": order}))
    bot = start()
    bot.has_had("bowl")
    assert "wooden_pickaxe" not in list(bot.memory.progress.items)[: list(bot.memory.progress.items).index("bowl")]


def test_goals_and_milestones_are_events_once_each(start):
    first = start(goal="a wooden pickaxe")
    goal_becomes(first, "reached")
    answer_to(first, "withdraw a bowl")
    wait_for(lambda: any(event["kind"] == "note" for event in first.reported("event")))
    assert {(event["kind"], event["text"]) for event in first.reported("event")} >= {
        ("milestone", "Got its first wooden pickaxe."),
        ("goal", "Reached its goal: a wooden pickaxe."),
        ("note", "Gave up an order: withdraw a bowl. It could not withdraw 1 bowl: it has no chest."),
    }
    first.stop()
    second = start(goal="a wooden pickaxe")
    wait_for(lambda: second.body.holds("stone_pickaxe"))
    assert not [event for event in second.reported("event") if "wooden pickaxe" in event["text"]]


def test_work_that_brings_nothing_is_noticed_until_it_does(start, monkeypatch):
    monkeypatch.setattr(stuck, "FRUITLESS_SECONDS", 0.5)
    body = StandInBody()
    body.blocks = []
    bot = start(body)
    wait_for(lambda: bot.status("fruitless"))
    monkeypatch.setattr(stuck, "FRUITLESS_SECONDS", 0.4)
    seen, body.blocks = len(bot.reported("player")), ["oak_log"]
    answer_to(bot, "get 9 oak logs")
    wait_for(lambda: not all(status["fruitless"] for status in bot.reported("player")[seen:]))


def test_a_wall_that_a_quicker_teammate_has_finished_is_not_built_again(start):
    body = body_with(inventory={"oak_planks": 8})
    body.world = {(x, y, 9): ["oak_planks", {}] for x in range(4) for y in (64, 65)}
    body.endless = {"survey"}
    bot = start(body, goal="build a wooden wall 4 long and 2 high")
    wait_for(lambda: body.hanging)
    site = {"corner": [0, 64, 9], "hollows": [], "box": [[0, 64, 9], [3, 65, 9]]}
    note = {"step": "build a wall of planks, 4 long and 2 high", "site": site, "placed": 0, "stock": {}}
    body.endless, body.hanging = set(), False
    for message in ({"team": {"zed": note}}, {"team": {}}, {"done": {}}):
        body.send(message)
    goal_becomes(bot, "reached")
    assert not body.did("build")


@pytest.mark.parametrize(("extras", "rehearsals"), [({"program_metrics": {}}, 1), ({}, 0)])
def test_only_a_local_model_is_shown_the_skills_before_the_first_order(start, extras, rehearsals):
    body = StandInBody()
    bot = start(body, answer=lambda _: plan(("sleep", "")), think_every=0.01)
    bot.brain.extras = extras
    wait_for(lambda: len(bot.brain.chats) > 3 and len(plan_prompts(bot)) >= rehearsals)
    assert plan_prompts(bot) == ["Request: wait"] * rehearsals
    assert not bot.memory.progress.plans.get("order") and not body.said


def test_the_examples_are_spaced_as_a_local_model_must_write_and_an_item_that_it_would_build_is_got(start):
    bot = start(answer=lambda _: plan(("build", "stone_pickaxe")))
    assert answer_to(bot, "something to dig stone with")["result"] == "I will get 1 stone_pickaxe."
    shown = [turn["content"] for chat in bot.brain.chats for turn in chat["messages"] if turn["role"] == "assistant"]
    assert '{"plan": [{"skill": "get", "arguments": "8 coal"}], "say": ""}' in shown


@pytest.mark.parametrize(("extras", "told"), [({"program_metrics": {}}, [False, True]), ({}, [True, True])])
def test_a_local_model_is_told_the_inventory_only_after_a_refused_plan(start, extras, told):
    def answer(chat):
        return plan(("get", "a bowl" if "refused" in chat["messages"][-1]["content"] else "a gizmo"))

    bot = start(body_with(inventory={"dirt": 3}), answer=answer)
    bot.brain.extras = extras
    for order in ("something for soup", "another such thing"):
        answer_to(bot, order)
    assert ["The bot carries" in prompt for prompt in plan_prompts(bot) if "another such" in prompt] == told
