"""What a bot does with no goal, by day and by night, with a stand-in body."""

import math

import pytest

from stacks.bots.player import agenda, executor, life
from stacks.bots.player.memory import Memory
from stacks.bots.player.skills import farm, keep
from tests.stacks.bots.game_data import creature
from tests.stacks.bots.stand_ins import body_with
from tests.stacks.bots.test_directing import answer_to, goal_becomes
from tests.support.waiting import wait_for

RICH = ["oak_log", "stone", "iron_ore", "coal_ore", "grass", "gravel", "diamond_ore", "lapis_ore", "sugar_cane"]
HERD = [creature("animal", "sheep") | {"wool": "white"}, creature("animal", "cow")]
MINER = {"iron_pickaxe": 1, "stone_sword": 1, "oak_planks": 32, "bread": 4}


def milestones(bot):
    return [event["text"] for event in bot.reported("event") if event["kind"] == "milestone"]


def test_it_makes_iron_a_home_a_farm_and_diamonds_goes_to_the_nether_and_back_and_enchants(start, tmp_path):
    body = body_with(creatures=HERD, level=5)
    body.blocks = [*RICH, "water", "lava"]
    bot = start(body)
    wait_for(lambda: "Enchanted its diamond sword." in milestones(bot), 60, lambda: bot.reported("step")[-5:])
    way = [
        "Got its first iron pickaxe.",
        "Built a home.",
        "Got its first diamond pickaxe.",
        "Built a portal.",
        "Reached the Nether.",
        "Came back from the Nether.",
        "Enchanted its diamond sword.",
    ]
    assert [text for text in milestones(bot) if text in way] == way
    assert {"white_bed", "chest", "furnace", "wheat"} <= {block for block, _ in body.world.values()}
    assert ["white_bed", {"facing": "south"}] in body.world.values()
    assert body.holds("quartz")
    items = list(bot.memory.progress.items)
    assert not [item for item in items[: items.index("quartz")] if item.endswith(("_button", "_slab"))]
    bot.stop()
    progress = Memory(tmp_path).progress
    assert "home" in progress.places
    assert list(progress.elsewhere["the_nether"]["places"]) == ["portal"]


def test_a_half_built_home_is_finished_after_a_restart(start):
    body = body_with(inventory={"iron_pickaxe": 1})
    body.endless = {"build"}
    first = start(body)
    wait_for(lambda: body.did("build"))
    first.stop()
    second = start(body_with(inventory={"iron_pickaxe": 1}))
    wait_for(lambda: "Built a home." in milestones(second))
    assert not second.body.did("site")


def test_at_night_it_digs_in_and_mines_and_its_outdoor_goal_waits_for_the_day(start):
    body = body_with(inventory=MINER, time=13000, mobs_spawn=True)
    bot = start(body, goal="9 birch logs")
    wait_for(lambda: body.did("burrow"))
    body.blocks = ["stone", "iron_ore", "coal_ore"]
    body.state["covered"] = True
    wait_for(lambda: "iron_chestplate" in bot.memory.progress.items, 60, lambda: bot.reported("step")[-5:])
    assert not body.did("roam")
    assert body.did("survey")[-1]["underground"]
    assert bot.status("goal_state") == "working"
    body.blocks = ["birch_log"]
    body.state["time"] = 100
    goal_becomes(bot, "reached")


def test_it_sleeps_if_its_bed_is_near_and_gets_up_if_the_night_does_not_pass(start, tmp_path):
    memory = Memory(tmp_path)
    memory.add_station("red_bed", [2, 64, 0])
    memory.save()
    body = body_with(inventory=MINER, time=13000, mobs_spawn=True)
    start(body)
    wait_for(lambda: body.did("burrow"))
    assert len(body.did("sleep")) == 1


def test_peaceful_needs_no_shelter(start):
    bot = start(body_with(time=13000, mobs_spawn=True, peaceful=True))
    bot.has_had("iron_pickaxe")
    assert not bot.body.did("burrow")


def test_it_does_other_work_while_its_crops_grow(start, monkeypatch):
    monkeypatch.setattr(farm, "LOOKS", 0)
    bot = start(body_with(inventory={"wheat_seeds": 3, "wooden_hoe": 1}), goal="farm 3 wheat")
    bot.has_had("stone_pickaxe")
    assert bot.status("goal_state") == "working"
    assert "3 of 3 planted" in bot.status("goal_detail")


def test_a_standing_goal_fills_the_chest_again_and_leaves_time_for_other_work(start, monkeypatch):
    monkeypatch.setattr(keep, "LOOK_EVERY_SECONDS", 1)
    bot = start(goal="keep 5 birch logs in the chest")
    bot.has_had("stone_pickaxe")
    assert bot.body.chest["birch_log"] == 5
    bot.body.chest["birch_log"] = 1
    wait_for(lambda: bot.body.chest["birch_log"] == 5, 60)
    assert bot.status("goal_state") == "working"


def test_for_a_monsters_drop_it_waits_for_the_night_and_stays_out(start, monkeypatch):
    monkeypatch.setattr(executor, "DUSK_WATCH_SECONDS", 0.3)
    body = body_with(inventory=MINER, time=12000, mobs_spawn=True)
    bot = start(body, goal="a string")
    wait_for(lambda: bot.status("aim_source") == "curriculum")
    body.state.update(time=14000, creatures=[creature("hostile", "spider", 20)])
    goal_becomes(bot, "reached")


def test_the_count_so_far_is_true_while_it_works_and_when_it_gives_up(start):
    body = body_with(inventory={"iron_pickaxe": 1, "oak_planks": 16})
    body.endless = {"go"}
    bot = start(body)
    answer_to(bot, "get a stick, then get 3 diamonds")
    wait_for(lambda: body.did("go"))
    body.state["inventory"]["diamond"] = 2
    wait_for(lambda: [step["progress"] for step in bot.status("plan")] == ["", "2 of 3"])
    body.endless = set()
    body.send({"error": "it found no way there"})
    wait_for(lambda: "It got to: 2 of 3." in bot.status("plans")[0]["detail"], 60, lambda: bot.status("plans"))


def test_a_bot_whose_crafts_all_fail_joins_again(start):
    body = body_with(inventory={"oak_log": 9, "birch_log": 9, "oak_planks": 4, "cobblestone": 9})
    body.failing = lambda action, _: action == "craft"
    bot = start(body)
    assert "crafts" in wait_for(lambda: bot.reported("failed"), 60)[0]


def test_odd_items_whose_recipes_the_server_lacks_do_not_make_it_join_again(start, monkeypatch):
    monkeypatch.setattr(life.Life, "wishes", lambda _: iter(()))
    body = body_with(inventory={"oak_planks": 64, "cobblestone": 64, "stick": 64, "crafting_table": 1})
    body.blocks = []
    body.failing = lambda action, _: action == "craft"
    bot = start(body)
    wait_for(lambda: len({craft["item"] for craft in body.did("craft")}) > 4, 60)
    assert not bot.reported("failed")


def test_it_comes_back_to_mend_its_home(start, monkeypatch):
    bot = start(body_with(inventory={"iron_pickaxe": 1}))
    wait_for(lambda: "Built a home." in milestones(bot), 60)
    wall = next(at for at, (block, _) in bot.body.world.copy().items() if block.endswith("planks"))
    del bot.body.world[wall]
    monkeypatch.setattr(life, "HOMECOMING_SECONDS", 0.5)
    bot.set_goal("a stick")  # which ends its pauses
    wait_for(lambda: wall in bot.body.world, 60)
    assert milestones(bot).count("Built a home.") == 1


def test_it_leaves_penned_animals_alone(start):
    body = body_with(food=4, creatures=[creature("animal", "cow") | {"penned": True}])
    body.blocks = ["oak_log"]
    start(body)
    wait_for(lambda: body.did("roam"))
    assert not body.did("attack")


def test_a_kill_in_self_defence_fulfils_an_order_and_a_monster_that_is_gone_does_not(start):
    body = body_with(inventory=MINER, creatures=[creature("hostile", "zombie")])
    body.endless = {"attack"}
    bot = start(body)
    wait_for(lambda: body.hanging)
    answer_to(bot, "kill the zombie")
    body.state.update(creatures=[], slain={"7": "zombie"})
    body.hanging = False
    body.send({"done": None})
    wait_for(lambda: [plan["state"] for plan in bot.status("plans")] == ["reached"])
    answer_to(bot, "kill a zombie")
    wait_for(lambda: "it sees no zombie" in bot.status("plans")[0]["detail"])


def test_it_goes_through_a_portal_for_what_is_beyond_it_and_to_get_home(start):
    body = body_with(inventory=MINER)
    body.world[5, 64, 5] = ["nether_portal", {}]
    bot = start(body, goal="remember this place as camp, get a quartz, go to camp, then wait")
    wait_for(lambda: bot.status("aim") == "wait", 60, lambda: bot.status("goal_detail"))
    assert (body.holds("quartz"), len(body.did("cross")), bot.status("dimension")) == (1, 2, "overworld")


def test_the_night_is_used_to_get_what_a_portal_takes(start):
    gear = {"diamond_pickaxe": 1, "diamond_sword": 1, "water_bucket": 1, "bucket": 1}
    body = body_with(inventory=MINER | gear, time=13000, mobs_spawn=True, covered=True)
    body.blocks = ["stone", "iron_ore", "coal_ore", "lava"]
    start(body)
    wait_for(lambda: body.holds("obsidian") == 10, 60)
    assert not body.did("roam")


def test_it_walks_back_to_where_it_saw_what_it_needs_and_forgets_a_place_where_that_is_gone(start):
    body = body_with(inventory=MINER, creatures=[creature("animal", "cow", 30) | {"position": [0, 64, -30]}])
    body.endless = {"roam", "dig"}
    bot = start(body)
    wait_for(lambda: "cow" in bot.memory.progress.sightings)
    body.state.update(creatures=[], position=[0, 64, 2000])
    answer_to(bot, "get beef")
    assert wait_for(lambda: body.did("roam"))[0]["heading"] == pytest.approx(-math.pi / 2)
    body.state["position"] = [0, 64, -25]
    body.hanging = False
    body.send({"senses": body.state})
    body.send({"done": 0})
    wait_for(lambda: len(body.did("roam")) == 2)
    assert "cow" not in bot.memory.progress.sightings


def test_it_waits_by_a_shorn_sheep_instead_of_searching_for_another(start):
    body = body_with(inventory=MINER | {"shears": 1}, creatures=[creature("animal", "sheep")])
    bot = start(body, goal="2 white wool")
    wait_for(lambda: bot.status("task") == "waiting for wool to grow")
    body.state["creatures"] = HERD
    goal_becomes(bot, "reached")
    assert next(name for name, _ in body.actions if name in ("roam", "touch")) == "touch"


def test_it_takes_its_table_and_furnace_along_when_it_moves_on_in_a_mine(start):
    body = body_with(inventory={"stone_pickaxe": 1, "oak_planks": 32}, covered=True)
    body.blocks = ["stone", "iron_ore", "coal_ore"]
    start(body, goal="a diamond")
    wait_for(lambda: body.did("go"))
    assert sorted(arguments["name"] for arguments in body.did("take_back")) == ["crafting_table", "furnace"]


def test_its_body_is_told_which_tools_it_carried_when_it_last_played(start):
    first = start(body_with(inventory=MINER, gear={"36": "iron_pickaxe"}))
    wait_for(lambda: first.status("task"))
    first.stop()
    second = start()
    assert wait_for(lambda: second.body.did("recall_gear")) == [{"gear": {"36": "iron_pickaxe"}}]


def test_at_night_it_does_not_cross_the_open_to_a_far_furnace(start, tmp_path):
    memory = Memory(tmp_path)
    memory.add_station("furnace", [50, 64, 0], covered=True)
    memory.save()
    body = body_with(inventory=MINER, time=13000, mobs_spawn=True, covered=True)
    body.blocks = ["stone", "iron_ore", "coal_ore"]
    start(body)
    assert wait_for(lambda: body.did("load"), 60)[0]["at"] != [50, 64, 0]


def test_a_search_that_a_coast_turns_round_does_not_retrace_its_way(start):
    body = body_with(inventory=MINER)

    def roam(heading, distance):
        x, y, z = body.state["position"]
        body.state["position"] = [x + distance * math.cos(heading), y, z + distance * math.sin(heading)]
        return heading + math.pi * (len(body.did("roam")) == 3)

    body._roam = roam
    start(body, goal="a cactus")
    wait_for(lambda: len(body.did("roam")) > 20)
    out, back = (leg["heading"] for leg in body.did("roam")[2:4])
    assert math.cos(back - out) > -0.8


def test_a_neighbours_plants_do_not_count_as_those_that_it_was_told_to_plant(start):
    body = body_with(inventory={"wheat_seeds": 3, "wooden_hoe": 1})
    tend = body._tend

    def tend_beside_a_neighbour(at, item):
        tend(at, item)
        body.world[len(body.world), 63, 9] = ["wheat", {}]

    body._tend = tend_beside_a_neighbour
    goal_becomes(start(body, goal="plant 3 wheat"), "reached")
    assert body.holds("wheat_seeds") == 0


def test_an_order_that_comes_while_it_looks_around_is_planned_as_an_order(start):
    """Its own plans leave out monsters that are not in sight."""
    body = body_with(inventory=MINER)
    body.endless = {"survey", "roam"}
    bot = start(body)
    wait_for(lambda: body.hanging)
    body.endless, body.hanging = {"roam"}, False  # so that the survey ends well, and is not cancelled
    answer_to(bot, "get a bone")
    body.send({"done": {}})
    wait_for(lambda: body.did("roam"))
    assert bot.status("plans")[0]["state"] == "working"


def test_it_does_not_move_into_a_home_that_another_bot_has_begun_on_its_site(start):
    body = body_with(inventory={"iron_pickaxe": 1})
    body.world = {(10, 64, z): ["oak_planks", {}] for z in range(5)}
    bot = start(body)
    wait_for(lambda: "Built a home." in milestones(bot), 60)
    assert bot.memory.progress.projects["home"]["site"]["corner"] == [18, 64, 0]


def test_it_leaves_its_unfinished_home_when_another_bot_builds_across_it(start):
    body = body_with(inventory={"iron_pickaxe": 1})
    build = body._build

    def beside_a_neighbour(**request):
        body.world |= {(11, 64, z): ["birch_planks", {}] for z in range(1, 4)}
        return build(**request)

    body._build = beside_a_neighbour
    bot = start(body)
    wait_for(lambda: "Built a home." in milestones(bot), 60)
    assert bot.memory.progress.projects["home"]["site"]["corner"] == [18, 64, 0]


def test_at_dawn_it_leaves_the_nights_mining_for_the_work_that_needs_daylight(start):
    body = body_with(inventory=MINER, time=13000, mobs_spawn=True, covered=True)
    body.endless = {"dig"}
    body.blocks = ["stone", "iron_ore", "coal_ore"]
    bot = start(body)
    wait_for(lambda: body.hanging)
    wait_for(lambda: bot.status("aim") == "iron_chestplate")
    body.state["time"] = 3000
    body.hanging = False
    for message in ({"senses": body.state}, {"error": "it found no way there"}):
        body.send(message)
    wait_for(lambda: bot.status("aim") == "build its home")
    assert len(body.did("dig")) < 3


def test_on_a_long_errand_it_makes_a_new_sword(start, monkeypatch):
    monkeypatch.setattr(agenda, "LONG_ERRAND_SECONDS", 0)
    monkeypatch.setattr(executor, "MOST_LEGS", math.inf)
    body = body_with(inventory={"stone_pickaxe": 1, "stone_sword": 1, "oak_planks": 9}, mobs_spawn=True)
    bot = start(body)
    answer_to(bot, "get a cactus")
    del body.state["inventory"]["stone_sword"]
    wait_for(lambda: body.holds("stone_sword"))
    assert bot.status("plans")[0]["state"] == "working"


def test_a_long_errand_in_the_open_waits_for_the_day(start, monkeypatch):
    monkeypatch.setattr(executor, "MOST_LEGS", math.inf)
    body = body_with(inventory=MINER, time=3000, mobs_spawn=True)
    bot = start(body)
    answer_to(bot, "get a cactus")
    body.state["time"] = 13000
    legs = len(body.did("roam"))
    wait_for(lambda: len(body.did("roam")) > legs + 5)
    assert not body.did("burrow")
    monkeypatch.setattr(agenda, "LONG_ERRAND_SECONDS", 0)
    wait_for(lambda: body.did("burrow"))
    body.state["covered"] = True
    wait_for(lambda: bot.status("aim_source") == "curriculum")
    body.state["time"] = 3000
    wait_for(lambda: bot.status("aim") == "cactus")
