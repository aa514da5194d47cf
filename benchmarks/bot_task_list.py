"""The tasks of `bot_tasks`, each with its seed and its judge. A model wrote them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from common.files import save_json
from tests.stacks.bots.scene import Scene

Judge = Callable[[Scene], object]


@dataclass(frozen=True)
class Task:
    words: str
    seed: int
    done: Judge
    prepare: Callable[[Scene], object] = lambda scene: None
    calls: Sequence[str] = ()  # the scripted brain's, for words that the bot cannot read by itself
    endless: bool = False  # it is never `reached`, so the judge is asked all along
    seconds: float = 300


def holds(ending: str, count: int = 1) -> Judge:
    return lambda scene: scene.holds(ending) >= count


def alex_holds(ending: str, count: int = 1) -> Judge:
    return lambda scene: sum(n for item, n in scene.alex.inventory().items() if item.endswith(ending)) >= count


def stands(ending: str, count: int, height: int = 1) -> Judge:
    def judge(scene: Scene) -> bool:
        found = scene.blocks(ending, radius=40)
        return len(found) >= count and len({y for _, y, _ in found}) >= height

    return judge


def wears(*endings: str) -> Judge:
    return lambda scene: all(any(item.endswith(ending) for item in scene["worn"]) for ending in endings)


def near_alex(scene: Scene) -> bool:
    return bool(scene.distance_to_alex() < 5.5)


def near(x: int, z: int) -> Judge:
    def judge(scene: Scene) -> bool:
        seen = scene.alex.run(f"return bot.players.{scene.name}.entity?.position.toArray() ?? [1e9, 0, 0]")
        return math.dist(seen[::2], scene.at(x, 0, z)[::2]) < 6

    return judge


def slew(mob: str) -> Judge:
    """On guard, since any bot defends itself."""
    return lambda scene: f"{mob} was slain by {scene.name}" in scene.server.messages and "guard" in (scene["aim"] or "")


def both(first: Judge, second: Judge) -> Judge:
    return lambda scene: first(scene) and second(scene)


def given(**items: int) -> Judge:
    return lambda scene: scene.give(**items)


def steps(*preparations: Judge) -> Judge:
    return lambda scene: [prepare(scene) for prepare in preparations]


def ordered(text: str) -> Judge:
    return lambda scene: scene.finish(text)


def command(line: str) -> Judge:
    return lambda scene: scene.server.command(line)


def ground(scene: Scene, x: int, z: int) -> tuple[int, int, int]:
    """The offset of the free block above the land or water there."""
    east, level, south = scene.at(x, 0, z)
    height = scene.alex.run(f"""
        await until(() => bot.blockAt(at({east}, {level}, {south})))
        let y = {level} + 30
        while (/air|leaves|log|^grass$/.test(bot.blockAt(at({east}, y, {south})).name)) y--
        return y + 1
    """)
    return x, height - level, z


def alex_at(x: int, z: int) -> Judge:
    return lambda scene: scene.place("Alex", *ground(scene, x, z))


def bot_at(x: int, z: int) -> Judge:
    return lambda scene: scene.place(scene.name, *ground(scene, x, z))


def mob_at(mob: str, x: int, z: int) -> Judge:
    return lambda scene: scene.summon(mob, *ground(scene, x, z))


def ripe_field(scene: Scene) -> None:
    scene.fill("air", (2, 0, 2), (5, 2, 4))
    scene.fill("farmland", (2, -1, 2), (5, -1, 2))
    scene.fill("wheat[age=7]", (2, 0, 2), (5, 0, 2))


def arch(scene: Scene) -> None:
    posts = [[x, y, 0] for x in (0, 3) for y in range(3)]
    blocks = {"cobblestone": posts, "glass": [[x, 3, 0] for x in range(4)]}
    save_json(scene.game.context.bot_memory / "_schematics" / "arch.json", 1, {"blocks": blocks})
    scene.give(cobblestone=6, glass=4)


def alex_sleeps(scene: Scene) -> None:
    """The night passes only if every player is in bed."""
    scene.fill("red_bed", (0, 3, 0))
    scene.server.command("time set night", "Set")
    scene.alex.run("await until(() => bot.time.timeOfDay > 12600)")
    scene.alex.run(f"await bot.activateBlock(bot.blockAt(at(...{scene.at(0, 3, 0)})))")


def is_morning(scene: Scene) -> bool:
    return bool(scene.alex.run("return bot.time.timeOfDay") < 2000)


FAST_CROPS = command("gamerule randomTickSpeed 300")

TUNING = [
    Task("get me two oak logs please", 1, holds("oak_log", 2)),
    Task("mine 12 stone", 2, holds("cobblestone", 12)),
    Task("make 8 torches", 3, holds("torch", 8)),
    Task("get a diamond", 4, holds("diamond"), given(iron_pickaxe=1, oak_planks=16), seconds=600),
    Task("build a small house", 5, both(stands("_planks", 38, 3), stands("_door", 2))),
    Task("build a birch wall 5 long and 2 high", 6, stands("birch_planks", 10, 2)),
    Task("build a stone tower 8 blocks tall", 7, stands("cobblestone", 62, 8), given(cobblestone=64)),
    Task("build a sheep pen", 8, both(stands("_fence", 15), stands("_gate", 1))),
    Task("build the arch", 9, both(stands("glass", 4), stands("cobblestone", 6, 3)), arch),
    Task("give Alex 3 sticks", 10, alex_holds("stick", 3), alex_at(6, 3)),
    Task("follow Alex", 11, near_alex, alex_at(18, -12), endless=True, seconds=90),
    Task("come to Alex", 12, near_alex, alex_at(-15, 14)),
    Task("go back to camp", 13, near(0, 0), steps(ordered("remember this place as camp"), bot_at(25, 10))),
    Task("put 5 coal in a chest", 14, both(stands("chest", 1), lambda scene: scene.holds("coal") == 1), given(coal=6)),
    Task(
        "take 4 apples from the chest", 15, holds("apple", 4), steps(given(chest=1, apple=9), ordered("store 9 apples"))
    ),
    Task("wear iron armour", 16, wears("helmet", "chestplate", "leggings", "boots"), given(iron_ingot=24)),
    Task("light up the area", 17, stands("torch", 4), given(coal=1)),
    Task("go to sleep", 18, is_morning, steps(given(white_wool=3, oak_planks=7), alex_sleeps)),
    Task("plant 4 wheat", 19, stands("wheat", 4), given(wheat_seeds=4)),
    Task("harvest the wheat and replant", 20, both(holds("wheat", 4), stands("wheat", 4)), ripe_field),
    Task("bake a loaf of bread", 21, holds("bread"), steps(given(wheat_seeds=3), FAST_CROPS)),
    Task("guard Alex", 22, slew("Zombie"), steps(given(stone_sword=1), mob_at("zombie", 14, 0)), endless=True),
    Task("something to dig stone with, please", 23, holds("_pickaxe"), calls=["get 1 wooden_pickaxe"]),
    Task("Alex could do with 2 logs", 24, alex_holds("_log", 2), alex_at(5, 5), ["give 2 log to Alex"]),
    Task(
        "we have nowhere to live", 25, stands("_planks", 38, 3), given(oak_planks=64, oak_door=1), ["build small hut"]
    ),
    Task("it is too dark around here", 26, stands("torch", 1), given(torch=16), ["light 4 torches"]),
    Task("do not leave Alex's side", 27, near_alex, alex_at(14, 14), ["follow Alex"], endless=True, seconds=180),
    Task("your head needs protection", 28, wears("helmet"), given(iron_ingot=24), ["wear iron_helmet"]),
    Task("those crops look ready", 29, holds("wheat", 4), ripe_field, ["harvest"]),
    Task(
        "the coal belongs in storage", 30, lambda scene: not scene.holds("coal"), given(chest=1, coal=5), ["store coal"]
    ),
]

# Written, with their seeds, after the tuning had ended. Nothing is to be tuned on them.
HELD_OUT = [
    Task("could you chop 5 logs for me", 7311, holds("_log", 5), calls=["get 5 log"]),
    Task("craft a furnace", 4402, holds("furnace"), calls=["get 1 furnace"]),
    Task("I need an iron sword", 9157, holds("iron_sword"), calls=["get 1 iron_sword"]),
    Task("put up a little cabin", 2868, stands("_planks", 38, 3), calls=["build small hut"]),
    Task(
        "make a cobblestone wall, 6 long and 3 high",
        6023,
        stands("cobblestone", 18, 3),
        given(stone_pickaxe=1),
        ["build cobblestone wall 6 long and 3 high"],
    ),
    Task(
        "hand Alex a crafting table",
        1594,
        alex_holds("crafting_table"),
        alex_at(-5, 6),
        ["give 1 crafting_table to Alex"],
    ),
    Task("stay close to Alex", 8740, near_alex, alex_at(-16, -13), ["follow Alex"], endless=True, seconds=120),
    Task(
        "keep Alex safe from zombies",
        3279,
        slew("Zombie"),
        steps(given(iron_sword=1), mob_at("zombie", -13, 4)),
        ["guard Alex"],
        endless=True,
    ),
    Task("head home", 5586, near(0, 0), steps(ordered("remember this place as home"), bot_at(-20, 18)), ["go home"]),
    Task(
        "stash the sand",
        7905,
        both(stands("chest", 1), lambda scene: not scene.holds("sand")),
        given(sand=11),
        ["store sand"],
    ),
    Task(
        "grab 3 bread out of the chest",
        2147,
        holds("bread", 3),
        steps(given(chest=1, bread=7), ordered("store 7 bread")),
        ["withdraw 3 bread"],
    ),
    Task("your legs are unprotected", 6638, wears("leggings"), given(iron_ingot=7), ["wear iron_leggings"]),
    Task("sow 3 carrots", 9462, stands("carrots", 3), given(carrot=3), ["plant 3 carrots"]),
    Task("I can't see a thing out here", 1083, stands("torch", 1), given(torch=8), ["light 4 torches"]),
    Task("time for bed", 4816, is_morning, steps(given(red_bed=1), alex_sleeps), ["sleep"]),
]
