"""Plain words, read with no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacks.bots.player import skills
from stacks.bots.player.memory import Memory
from stacks.bots.player.skills.skill import Request
from stacks.bots.player.words import Refusal
from tests.stacks.bots.game_data import creature, knowledge, senses


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    memory = Memory(tmp_path_factory.mktemp("bots") / "scout")
    memory.add_place("home", [1, 64, 2])
    seen = senses(creatures=[creature("player", "Alex")], inventory={"dirt": 12})

    def read(text, speaker="", version="1.18.2"):
        aims = skills.read(text, Request(knowledge(version), seen, "order", "", speaker, memory))
        return "; ".join(aim.call for aim in aims)

    return read


READINGS = {
    "get me two oak logs please": "get 2 oak_log",
    "get a diamond": "get 1 diamond",
    "iron_pickaxe": "get 1 iron_pickaxe",
    "minecraft:glass": "get 1 glass",
    "8 torches": "get 8 torch",
    "Could you chop some wood?": "get 4 log",
    "I need half a stack of cobble": "get 32 cobblestone",
    "gather twenty-four blocks of dirt, thanks!": "get 24 dirt",
    "mine 3 iron ore": "get 3 raw_iron",
    "mine 10 stone": "get 10 cobblestone",
    "mine down to diamonds": "get 1 diamond",
    "make a wood pick": "get 1 wooden_pickaxe",
    "build a furnace": "get 1 furnace",
    "make 6 cobblestone walls": "get 6 cobblestone_wall",
    "craft a flint and steel and 2 sticks": "get 1 flint_and_steel; get 2 stick",
    "bake 2 loaves of bread": "farm 6 wheat; get 2 bread",
    "build a small house": "build a hut of planks, 4 by 4 and 3 high",
    "Build me a 6x7 birch cabin": "build a hut of birch_planks, 6 by 7 and 4 high",
    "build a house with a door and a roof": "build a hut of planks, 5 by 5 and 4 high",
    "build a wall of dirt, 5 long and 2 high": "build a wall of dirt, 5 long and 2 high",
    "put up a stone tower eight blocks tall": "build a tower of cobblestone, 3 by 3 and 8 high",
    "make a sheep pen": "build a pen of fence, 5 by 5 and 1 high",
    "give Alex 2 sticks and a torch": "give 2 stick to Alex; give 1 torch to Alex",
    "get 3 logs, then give them to alex": "get 3 log; give 3 log to Alex",
    "hand me all your dirt": "give 12 dirt to Alex",
    "follow me": "follow Alex",
    "come here": "come to Alex",
    "go to Alex": "come to Alex",
    "go home": "go to home",
    "go to 10, 64, -20 and wait": "go to 10 64 -20; wait",
    "remember this place as the mine and guard the mine": "remember this place as mine; guard mine",
    "protect me from monsters": "guard Alex",
    "put everything in a chest": "store everything but its tools and food",
    "get 4 coal from the chest": "withdraw 4 coal",
    "put on a gold helmet": "wear golden_helmet",
    "wear leather armor": "wear leather_chestplate; wear leather_leggings; wear leather_helmet; wear leather_boots",
    "light up the area": "light the area with 4 torch",
    "make a wheat farm": "plant 6 wheat",
    "plant 3 seeds": "plant 3 wheat",
    "harvest the wheat and replant it": "harvest the ripe crops and replant",
    "go to bed": "sleep until morning",
}


@pytest.mark.parametrize("text", READINGS)
def test_words_are_read_as_people_write_them(read, text):
    assert read(text) == READINGS[text]


def test_what_a_player_asks_to_be_got_is_handed_over(read):
    assert read("get me two oak logs", speaker="Alex") == "give 2 oak_log to Alex"


def test_kinds_follow_the_versions_own_items(read):
    assert read("get 2 logs and build a cherry hut", version="26.1").endswith("of cherry_planks, 5 by 5 and 4 high")


@pytest.mark.parametrize(
    ("text", "state", "why"),
    [
        ("8 tourches", "not_understood", "Did you mean torches?"),
        ("get an iron pickax", "not_understood", "Did you mean iron pickaxes?"),
        ("build a towr", "not_understood", "Did you mean tower?"),
        ("build a castle", "not_understood", "It builds: hut, wall, tower, pen"),
        ("dance for me", "not_understood", "begins with none of"),
        ("get 2 logs and dance", "not_understood", "“dance”"),
        ("do not build a house", "not_understood", "begins with none of"),
        ("go to hoem", "not_understood", "Did you mean home?"),
        ("follow Nobody", "not_understood", "Nobody is out of sight"),
        ("elytra", "impossible", "elytra is nothing that the bot can mine, hunt or make"),
        ("get a blaze powder", "impossible", "needs blaze_rod"),
        ("netherrack", "impossible", "only in the Nether"),
        ("get 0 torches", "impossible", "Ask for 1 to 2304"),
        ("get 99999999 dirt", "impossible", "Ask for 1 to 2304"),
        ("build a 100x100 house", "impossible", "to 15 by 15"),
        ("build a sand tower", "impossible", "not a solid block that stays"),
        ("go to 9999999 64 0", "impossible", "at most 10000 blocks"),
        ("follow Alex, then get a stick", "impossible", "has no end"),
        (", ".join(["get a stick"] * 9), "impossible", "more than 8 steps"),
    ],
)
def test_a_refusal_says_why(read, text, state, why):
    with pytest.raises(Refusal) as refusal:
        read(text)
    assert refusal.value.state == state
    assert why in str(refusal.value)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(sorted({*" ".join(READINGS).split(), "", ",", "-1", "\u0663", "("})), max_size=7))
def test_any_words_are_read_or_refused(read, words):
    try:
        assert read(" ".join(words))
    except Refusal as why:
        assert str(why).endswith((".", "?"))
