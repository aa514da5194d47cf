"""`python voyager_driver.py ARGUMENTS_AS_JSON EMBEDDING_MODEL` runs Voyager, which is a library with no command.

It runs in Voyager's interpreter, whose libraries clash with ours, so it imports nothing of Craftdeck.
"""

from __future__ import annotations

import functools
import importlib
import json
import logging
import os
import shutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

MAX_FAILED_ROUNDS = 3
BRIDGE_SHIM = Path(__file__).with_name("voyager_bridge.js")

SKILLS = "skill/skills.json"
ANSWERS = "curriculum/qa_cache.json"
# Resuming fails if one of these is missing, as some are after a short first run.
EMPTY_CHECKPOINT = {
    SKILLS: "{}",
    ANSWERS: "{}",
    "action/chest_memory.json": "{}",
    "curriculum/completed_tasks.json": "[]",
    "curriculum/failed_tasks.json": "[]",
}


class DamagedCheckpoint(Exception):
    pass


class CannotParse(Exception):
    pass


class GivingUp(BaseException):
    """Passes Voyager's own handler, which would kill the bot, fail the task and try again for ever."""


def report(**message: object) -> None:
    """The supervisor's report channel; see supervisor/reporting.py."""
    os.write(int(os.environ["CRAFTDECK_REPORT_FD"]), json.dumps(message).encode() + b"\n")


def is_json(file: Path) -> bool:
    try:
        json.loads(file.read_bytes())
    except ValueError:
        return False
    return True


def write_whole(content: object, path: str | Path) -> None:
    """Replaces Voyager's writer, so that neither a kill nor a backup meets half a file."""
    partial = Path(f"{path}.tmp")
    partial.write_text(json.dumps(content), encoding="utf-8")
    partial.replace(path)


def make_resumable(checkpoint: Path) -> None:
    for name, empty in EMPTY_CHECKPOINT.items():
        file = checkpoint / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            write_whole(json.loads(empty), file)
        elif not is_json(file):
            raise DamagedCheckpoint(file)
    for record in checkpoint.glob("events/*"):
        if not is_json(record):  # cut short by a kill
            record.unlink()


def open_checkpoint(construct: Callable[[], Any], utils: Any, checkpoint: Path, embedding_model: str) -> Any:
    marker = checkpoint / "embedding_model.json"
    if marker.exists() and is_json(marker) and json.loads(marker.read_bytes()).get("model") == embedding_model:
        try:
            return construct()
        except AssertionError as error:
            if "is not synced with" not in str(error):
                raise
    marker.unlink(missing_ok=True)
    agent = with_new_indexes(construct, utils, checkpoint)
    write_whole({"format": 1, "model": embedding_model}, marker)
    return agent


def with_new_indexes(construct: Callable[[], Any], utils: Any, checkpoint: Path) -> Any:
    """The vector indexes only mirror two JSON files. Voyager is shown both as empty, and then given their content."""
    for part in ("skill", "curriculum"):
        shutil.rmtree(checkpoint / part / "vectordb", ignore_errors=True)
    load = utils.load_json
    utils.load_json = lambda path: {} if str(path).endswith((SKILLS, ANSWERS)) else load(path)
    try:
        agent = construct()
    finally:
        utils.load_json = load
    skills = agent.skill_manager.skills = load(str(checkpoint / SKILLS))
    answers = agent.curriculum_agent.qa_cache = load(str(checkpoint / ANSWERS))
    print(f"Indexing {len(skills)} skills and {len(answers)} questions")
    for name, skill in skills.items():
        agent.skill_manager.vectordb.add_texts(texts=[skill["description"]], ids=[name], metadatas=[{"name": name}])
    for question in answers:
        agent.curriculum_agent.qa_cache_questions_vectordb.add_texts(texts=[question])
    agent.skill_manager.vectordb.persist()
    agent.curriculum_agent.qa_cache_questions_vectordb.persist()
    return agent


def confine_bridge(agent: Any) -> None:
    os.environ["CRAFTDECK_BRIDGE_KEY"] = key = os.urandom(16).hex()
    agent.env.server += f"/{key}"
    agent.env.mineflayer.commands[1:1] = ["--require", str(BRIDGE_SHIM)]
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("[bridge] %(message)s"))
    logger = logging.getLogger("mineflayer")  # which would otherwise fill a file that nobody sees or prunes
    logger.handlers, logger.propagate = [handler], False


def require_working_parser(agent: Any) -> None:
    message = importlib.import_module("voyager.agents.action").AIMessage
    parsed = agent.action_agent.process_ai_message(message=message(content="```js\nasync function f(bot) {}\n```"))
    if isinstance(parsed, str):
        raise CannotParse(parsed)


class Observer:
    """Wraps a few of the agent's methods, to report how it is getting on."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._task = ""
        self._failed_rounds = 0
        self._in_world = False
        self._rollout, agent.rollout = agent.rollout, self._attempt
        self._report_after(agent, "step")
        self._report_after(agent.env, "step")
        self._report_after(agent.curriculum_agent, "update_exploration_progress")

    def progress(self) -> dict[str, object]:
        agent = self._agent
        return {
            "task": self._task[:200],
            "iterations": agent.recorder.iteration,
            "successes": len(agent.curriculum_agent.completed_tasks),
            "failures": len(agent.curriculum_agent.failed_tasks),
            "skills": len(agent.skill_manager.skills),
        }

    def _report_after(self, owner: object, name: str) -> None:
        method = getattr(owner, name)

        def reporting(*arguments: object, **keywords: object) -> object:
            result = method(*arguments, **keywords)
            report(progress=self.progress(), ready=not self._in_world)
            self._in_world = True
            return result

        setattr(owner, name, reporting)

    def _attempt(self, *, task: str, **keywords: object) -> object:
        self._task = task
        report(progress=self.progress())
        try:
            result = self._rollout(task=task, **keywords)
        except Exception as error:
            self._failed_rounds += 1
            # A request that the model refuses, such as one that is too long, fails that task alone.
            brain_is_down = type(error).__module__.startswith("openai") and getattr(error, "http_status", 0) != 400
            if brain_is_down or self._failed_rounds >= MAX_FAILED_ROUNDS:
                raise GivingUp from error
            raise
        self._failed_rounds = 0
        return result


def learn(arguments: dict[str, Any], embedding_model: str) -> None:
    key = os.environ.pop("OPENAI_API_KEY")  # importing Voyager starts a Node process, which has no need of it
    voyager = importlib.import_module("voyager")
    utils: Any = importlib.import_module("voyager.utils")
    utils.dump_json = write_whole
    # Without a position, the recorder fails if the model's first reply holds no code.
    utils.EventRecorder = functools.partial(utils.EventRecorder, init_position=[0, 0])
    checkpoint = Path(arguments["ckpt_dir"])
    make_resumable(checkpoint)
    # Always resumed: a fresh start would clear and kill the bot.
    construct = functools.partial(voyager.Voyager, **arguments, openai_api_key=key, resume=True)
    agent = open_checkpoint(construct, utils, checkpoint, embedding_model)
    os.environ.pop("OPENAI_API_KEY", None)  # the constructor sets it again
    confine_bridge(agent)
    require_working_parser(agent)
    observer = Observer(agent)
    agent.learn()
    agent.close()
    report(finished=observer.progress())


def main() -> int:
    try:
        learn(json.loads(sys.argv[1]), sys.argv[2])
    except (Exception, GivingUp) as error:
        cause = (error.__cause__ or error) if isinstance(error, GivingUp) else error
        # Without the chain, which is long enough to push the bridge's last words out of the diagnosis.
        traceback.print_exception(type(cause), cause, cause.__traceback__, limit=-2, chain=False, file=sys.stdout)
        print(f"Voyager ended: {type(cause).__name__}:", *str(cause).split())
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # Voyager's threads would keep a failed process alive
