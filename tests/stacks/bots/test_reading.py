"""Plain words, read with no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stacks.bots.player import skills
from stacks.bots.player.memory import Memory
from stacks.bots.player.skills.skill import Request
from stacks.bots.player.words import NotUnderstood, Refusal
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
    "build a furnace": "place 1 furnace",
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
    "harvest the wheat and replant it": "harvest the ripe wheat and replant",
    "go to bed": "sleep until morning",
    "build an oak fence": "build a fence of oak_fence, 7 long and 1 high",
    "make an oak fence": "get 1 oak_fence",
    "build a tall wall out of stone": "build a wall of cobblestone, 7 long and 5 high",
    "build a 10x2 wall": "build a wall of planks, 10 long and 2 high",
    "come here buddy": "come to Alex",
    "stop digging": "wait",
    "cook 2 chicken": "get 2 cooked_chicken",
    "smelt 3 iron ore": "get 3 iron_ingot",
    "get a pair of sticks and a pair of iron boots": "get 2 stick; get 1 iron_boots",
    "place a chest and a furnace": "place 1 chest; place 1 furnace",
    "put 1 dirt at 3 64 -2": "place 1 dirt at 3 64 -2",
    "drop 5 dirt": "drop 5 dirt",
    "throw everything away": "drop everything but its tools and food",
    "equip your sword": "hold sword",
    "equip a shield": "wear shield",
    "eat something": "eat food",
    "kill the zombie": "attack 1 zombie",
    "hunt 3 cows": "attack 3 cow",
    "kill all the monsters": "attack each monster in sight",
    "dig a 4x2 hole, 3 deep": "dig a hole 4 by 2 and 3 deep",
    "dig down five blocks": "dig down 5 blocks",
    "clear from 5 64 5 to 1 66 2": "dig from 1 64 2 to 5 66 5",
    "walk twenty blocks north": "go 20 blocks north",
    "move forward 3": "go 3 blocks forward",
    "chop down that birch tree": "fell 1 birch tree",
    "cut 3 trees and plant 3 saplings": "fell 3 tree; plant 3 sapling",
    "keep 64 iron in the chest": "keep 64 iron_ingot in its chest",
    "breed the chickens": "breed two chicken",
    "get a bucket of water and a red bed": "get 1 water_bucket; get 1 red_bed",
    "go to the nether, get 4 quartz, then leave the nether": "go to the Nether; get 4 quartz; leave the Nether",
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
        ("build a castle", "not_understood", "It builds: hut, wall, tower, fence, pen"),
        ("dance for me", "not_understood", "no order that it knows"),
        ("get 2 logs and dance", "not_understood", "“dance”"),
        ("do not build a house", "not_understood", "no order that it knows"),
        ("go to hoem", "not_understood", "Did you mean home?"),
        ("follow Nobody", "not_understood", "Nobody is out of sight"),
        ("elytra", "impossible", "since it cannot go to the End"),
        ("get a blaze powder", "impossible", "it does not hunt the blaze. That takes blaze rod."),
        ("get a book and quill", "not_understood", "“quill”"),
        ("writable book", "impossible", "since it cannot dive"),
        ("attack Alex", "not_understood", "attacks no player"),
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


@pytest.mark.parametrize(
    "text",
    [
        "build cabin wall",
        "build the door of the house",
        "build a wall with a door",
        "build a fence around the house",
        "build a house with a furnace",
        "build a house behind me",
        "build a tree house",
        "build a clock tower",
        "build 2 tower",
        "build a wall 2 high and 4 across",
        "build stairs",
        "build an oak door",
        "make a chicken",
        "find a chicken",
        "come inside",
        "come to the house",
        "follow that",
        "get all the coal",
        "get my pickaxe",
        "cut the grass",
        "dig up the torch",
        "dig a hole behind the house",
        "dig a round hole",
        "cut down the trees",
        "place a chest on the roof",
        "name this house Bob",
        "light the house",
        "kill the cow by the river",
        "go north",
    ],
)
def test_words_that_a_rule_does_not_wholly_account_for_go_to_the_model(read, text):
    with pytest.raises(NotUnderstood):
        read(text)


@pytest.mark.parametrize("text", READINGS)
@pytest.mark.parametrize("more", ["{} upside down", "never {}", "{} unless it rains"])
def test_no_rule_drops_a_word(read, text, more):
    with pytest.raises(Refusal):
        read(more.format(text))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(sorted({*" ".join(READINGS).split(), "", ",", "-1", "\u0663", "("})), max_size=7))
def test_any_words_are_read_or_refused(read, words):
    try:
        assert read(" ".join(words))
    except Refusal as why:
        assert str(why).endswith((".", "?"))
