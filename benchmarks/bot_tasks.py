"""Tasks in plain words, judged by the world and the inventories. Run `python -m benchmarks.bot_tasks --help`."""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.bot_task_list import HELD_OUT, TUNING, Task
from benchmarks.bots import INVALID_ACTION, say, seconds_until, show
from benchmarks.brain_servers import local_brain
from tests.stacks.bots.game import Game
from tests.stacks.bots.scene import Scene
from tests.stacks.bots.stand_ins import StandInBrain
from tests.support.panel import NO_GAME
from tests.support.sandbox import Client, SandboxServer

SETS = {"tuning": TUNING, "held-out": HELD_OUT}
TARGETS = {"scripted": 0.9, "model": 0.7}
MODEL_SECONDS = 300  # on top of a task's own limit
TEAM_SPEEDUP = 1.8
HOUSE = Task("build a large house", 1, lambda scene: len(scene.blocks("_planks")) >= 119, seconds=900)


def scripted_answer(task: Task, chat: dict) -> str:
    calls = [dict(zip(("skill", "arguments"), call.split(" ", 1), strict=False)) for call in task.calls]
    return json.dumps({"plan": calls, "say": ""})


@contextlib.contextmanager
def staged(folder: Path, task: Task, brain_url: str | None, bots: int) -> Iterator[Scene]:
    """A new world, with the bots and Alex at its spawn."""
    (folder / "server").mkdir(parents=True)
    with (
        SandboxServer(folder / "server", level_seed=task.seed, view_distance=4, difficulty="normal") as server,
        Game(folder / "data", {}, brain_url=brain_url, flavour="external", address=f"localhost:{server.port}") as game,
        Client(server.port, "Alex") as alex,
    ):
        scene = Scene(game, server, alex, [f"bot{number + 1}" for number in range(bots)])
        task.prepare(scene)
        yield scene


@dataclass(frozen=True)
class Result:
    seconds: float | None  # None if the judge was not satisfied
    asked: bool  # whether the bot turned to its brain, and found none


def attempt(folder: Path, brain: str, url: str | None, task: Task, bots: int = 1) -> Result:
    """The bot's own word only says when to look."""
    with contextlib.ExitStack() as cleanup:
        if brain == "scripted":
            url = cleanup.enter_context(StandInBrain(partial(scripted_answer, task))).url
        scene = cleanup.enter_context(staged(Path(tempfile.mkdtemp(dir=folder)), task, url, bots))
        scene.set_goal(task.words)
        start = time.monotonic()

        def has_ended() -> bool:
            if scene["goal_state"] not in (None, "working"):
                return True
            time.sleep(0.5 * task.endless)  # each look costs Alex's client a script
            return bool(task.endless and task.done(scene))

        seconds = seconds_until(has_ended, start, task.seconds + MODEL_SECONDS * (brain == "model"))
        state, detail = scene["goal_state"], scene["goal_detail"]
        done = seconds is not None and seconds_until(lambda: task.done(scene), time.monotonic(), 3) is not None
        invalid = sum(bool(INVALID_ACTION.search(line)) for line in scene.server.output)
        verdict = show(seconds) if done else "FAILED"
        say(f"  {verdict:>8}  {task.words!r}, seed {task.seed}, {invalid} invalid actions: {state}. {detail}")
        return Result(seconds if done else None, "The brain did not answer" in (detail or ""))


def tasks(folder: Path, options: argparse.Namespace, url: str | None) -> bool:
    """A task that the bot reads by itself never reaches the brain, so it is played once and counts for each brain."""
    met = True

    def play(brain: str, chosen: list[Task]) -> list[Result]:
        say(f"brain: {brain}")
        with ThreadPoolExecutor(1 if brain == "model" else options.side_by_side) as pool:
            return list(pool.map(partial(attempt, folder, brain, url if brain == "model" else None), chosen))

    for title in options.sets or SETS:
        chosen = [task for task in SETS[title] if not options.only or any(part in task.words for part in options.only)]
        results = play("none", chosen)
        alone = sum(result.seconds is not None for result in results)
        asked = [task for task, result in zip(chosen, results, strict=True) if result.asked and result.seconds is None]
        say(f"{title}, no brain: {alone} of {len(chosen)}")
        for brain in ["scripted", "model"] if url else ["scripted"]:
            done = alone + sum(result.seconds is not None for result in play(brain, asked))
            say(f"{title}, brain {brain}: {done} of {len(chosen)}")
            met &= done >= TARGETS[brain] * len(chosen)
    return met


def team(folder: Path) -> bool:
    alone, together = (attempt(folder, "none", None, HOUSE, bots).seconds for bots in (1, 3))
    speedup = alone / together if alone and together else 0
    say(f"one bot {show(alone)}, three bots {show(together)}: {speedup:.2f} times as fast")
    return speedup >= TEAM_SPEEDUP


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bot_tasks", description=__doc__)
    parser.add_argument("--set", dest="sets", action="append", choices=SETS, help="only this set of tasks")
    parser.add_argument("--model", type=Path, metavar="GGUF", help="also play with this local model as the brain")
    parser.add_argument("--team", action="store_true", help="instead, time one bot and three at one house")
    parser.add_argument("--only", action="append", metavar="WORDS", help="only tasks with these words; may be repeated")
    parser.add_argument("--side-by-side", type=int, default=3, help="how many games run at once")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the worlds and logs in this folder")
    options = parser.parse_args()
    with contextlib.ExitStack() as cleanup:
        folder, url = (options.keep or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))).absolute(), None
        folder.mkdir(parents=True, exist_ok=True)
        if options.model:
            url = cleanup.enter_context(local_brain(folder / "brain", NO_GAME, options.model.absolute())).url + "/v1"
        return 0 if (team(folder) if options.team else tasks(folder, options, url)) else 1


if __name__ == "__main__":
    sys.exit(main())
