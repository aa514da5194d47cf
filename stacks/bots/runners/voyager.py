"""Voyager, in the operator's own installation and interpreter. `shims/voyager_driver.py` drives it."""

import contextlib
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from common.settings import Seconds
from stacks.bots.kind import OPERATOR_MARK, Bot, Model
from stacks.bots.runners import requirements
from stacks.kinds import KindSettings, Server
from stacks.node import find_node, path_with
from stacks.versions import GameVersions
from supervisor import checks
from supervisor.ports import stable_port
from supervisor.spec import Blocked, Component, Diagnosis, Health, Launch, Preparation, Watcher

EMBEDDING_MODEL = "text-embedding-ada-002"  # Voyager has no setting for it
VERSIONS = GameVersions("1.17", "1.21.10")  # 1.17 brought the /item command, and 1.21.11 renamed the game rules

_WARNING = (
    "Voyager is an operator in the game and changes the world for everyone: it sets the time and difficulty before "
    "each task, stops the day cycle and turns on keepInventory. Give it a world that you can spare."
)


def _fault(pattern: str, fix: str) -> Diagnosis:
    return Diagnosis(re.compile(pattern), lambda found: found.expand(fix), blocks=True)


# The driver marks the error that ended it, so text that a model wrote earlier in the log diagnoses nothing.
_DIAGNOSES = (
    _fault(r"^Voyager ended: .*No module named 'pkg_resources'", "Voyager's interpreter needs setuptools below 81."),
    _fault(
        r"^Voyager ended: (?:Import|ModuleNotFound|Attribute)Error: .*(?:langchain|openai|pydantic)",
        "Voyager needs libraries of its own period in its interpreter: langchain 0.0.244, openai 0.27 and pydantic 1.",
    ),
    _fault(
        r"^Voyager ended: ModuleNotFoundError: No module named '([\w.]+)'",
        r"Voyager's interpreter lacks \1. Install its requirements there, or correct VOYAGER_PYTHON.",
    ),
    _fault(r"^Voyager ended: .*unsupported operand type\(s\) for \|", "Voyager needs Python 3.10 or newer."),
    _fault(
        r"^Voyager ended: CannotParse",
        "Voyager cannot parse even valid code. Its `javascript` package needs version 7 of @babel/core and "
        "@babel/generator, and installs 8 unless they are there.",
    ),
    _fault(
        r"^Voyager ended: DamagedCheckpoint: (.+)",
        r"Voyager's checkpoint has a damaged file, \1. Restore a backup, or delete that file.",
    ),
    _fault(
        r"^\[bridge\] .*plugin needs to be a function",
        "Voyager's bridge needs minecrafthawkeye 1.3.6, and has a newer one.",
    ),
    _fault(
        r"^\[bridge\] Error: Cannot find module '([^']+)'",
        r"Voyager's bridge lacks \1. Install its Node packages, and compile its mineflayer-collectblock.",
    ),
    _fault(
        r"^\[bridge\] .*Error: (?:[Uu]nsupported protocol version|Server version .* is not supported|No data avail)",
        "Voyager's mineflayer does not know this server's version. Use Minecraft 1.19, or update its mineflayer.",
    ),
    Diagnosis(re.compile(r"^Voyager ended: (.{1,300})"), lambda found: f"Voyager failed with {found[1]}"),
)


class VoyagerSettings(KindSettings):
    kind: Literal["voyager"] = Field("voyager", description="Voyager, which has a model write its skills as code.")
    path: Path | None = Field(None, description="The folder of your Voyager installation.")
    python: Path | None = Field(None, description="Its interpreter, if not in `.venv` or `venv` of that folder.")
    model: Model = Field("main", description="The model for each role that has none of its own.")
    action_model: Model | None = Field(None, description="The model that writes code.")
    curriculum_model: Model | None = Field(None, description="The model that proposes tasks.")
    qa_model: Model | None = Field(None, description="The model that answers questions about the game.")
    critic_model: Model | None = Field(None, description="The model that judges whether a task is done.")
    skill_model: Model | None = Field(None, description="The model that describes new skills.")
    max_iterations: int = Field(160, ge=1, le=1_000_000, description="It finishes past this many, over all its runs.")
    request_timeout: Seconds = Field(600, description="Seconds it waits for one answer of a model.")
    stall_after: Seconds = Field(1800, description="Seconds without progress after which it is restarted.")


class Voyager(Bot[VoyagerSettings]):
    settings_model = VoyagerSettings
    is_operator = True
    variables: ClassVar = {"VOYAGER_PATH": "path", "VOYAGER_PYTHON": "python"}

    def describe(self, settings: VoyagerSettings, server: Server) -> Component:
        return replace(
            super().describe(settings, server),
            ready="watcher",
            start_timeout=900,  # it may have to embed all its skills again
            health=(Health(checks.heartbeat(settings.stall_after), every=min(30, settings.stall_after), failures=1),),
            watcher=_VoyagerWatcher,
            diagnoses=_DIAGNOSES,
        )

    def configure(self, settings: VoyagerSettings, server: Server) -> Component:
        component = super().configure(settings, server)
        if (self.memory / "checkpoint").is_dir():  # it has played, perhaps under a release that left no mark
            with contextlib.suppress(OSError):
                (self.memory / OPERATOR_MARK).touch()
        return component

    def versions(self, settings: VoyagerSettings) -> GameVersions:
        return VERSIONS

    @staticmethod
    def memory_mb(settings: VoyagerSettings) -> int:
        return 1024

    def warnings(self) -> list[str]:
        return [_WARNING]

    def launch(self, preparation: Preparation) -> Launch:
        settings, server = self.settings, self.server
        folder = requirements.installation(settings.path, "Voyager", "voyager/env/mineflayer/index.js")
        python = _interpreter(settings.python, folder)
        _require_suitable(server)
        node = find_node(self.context.cache, preparation)
        models = _models(settings)
        for model in dict.fromkeys(models.values()):
            requirements.wait_for_chat(self.context, self.name, model, preparation)
        embeddings = requirements.wait_for_embeddings(self.context, self.name, EMBEDDING_MODEL, preparation)
        self.become_operator()

        workdir = self.context.workdir(self.name)
        workdir.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(workdir / "logs", ignore_errors=True)  # Voyager adds a file at each start
        arguments = {
            **models,
            "mc_port": server.access.port,
            "server_port": stable_port(workdir / "bridge-port.json"),
            "max_iterations": settings.max_iterations,
            "openai_api_request_timeout": settings.request_timeout,
            "ckpt_dir": str(self.memory / "checkpoint"),
        }
        env = {
            "PATH": path_with(node),
            "PYTHONPATH": str(folder),
            "OPENAI_API_BASE": self.context.brain_url,
            "OPENAI_BASE_URL": self.context.brain_url,
            "OPENAI_API_KEY": self.context.brain_token(self.name),
            "ANONYMIZED_TELEMETRY": "False",
            "TIKTOKEN_CACHE_DIR": str(workdir / "tiktoken"),
            "CRAFTDECK_SERVER_HOST": server.access.host,
            "CRAFTDECK_BOT_NAME": self.game_name,
        }
        driver = requirements.SHIMS / "voyager_driver.py"
        return Launch((str(python), str(driver), json.dumps(arguments), embeddings), cwd=workdir, env=env)


def _models(settings: VoyagerSettings) -> dict[str, str]:
    roles = {
        "action_agent_model_name": settings.action_model,
        "curriculum_agent_model_name": settings.curriculum_model,
        "curriculum_agent_qa_model_name": settings.qa_model,
        "critic_agent_model_name": settings.critic_model,
        "skill_manager_model_name": settings.skill_model,
    }
    return {role: model or settings.model for role, model in roles.items()}


def _interpreter(chosen: Path | None, folder: Path) -> Path:
    candidates = [chosen.expanduser()] if chosen else [folder / name / "bin" / "python" for name in (".venv", "venv")]
    for python in candidates:
        if python.is_file() and os.access(python, os.X_OK):
            return python.absolute()
    raise Blocked(
        f"Voyager needs a Python environment of its own, and there is none at {candidates[0]}. "
        "Make one there, or set VOYAGER_PYTHON to its interpreter."
    )


def _require_suitable(server: Server) -> None:
    requirements.require_offline_mode(server, "Voyager")
    if (version := requirements.release_of(server)) and version not in VERSIONS:
        raise Blocked(
            f"Voyager's commands work on Minecraft {VERSIONS}, and the server is {version}. "
            "It was written for 1.19: set MINECRAFT_VERSION to that, for a new world."
        )


class _VoyagerWatcher(Watcher):
    """Reads the driver's reports and not Voyager's log, where a model's words could pass for Voyager's own."""

    def report(self, message: dict[str, Any]) -> None:
        self.run.beat()
        if message.get("ready"):
            self.run.ready()
        if progress := message.get("progress"):
            self.run.publish("progress", progress)
        if finished := message.get("finished"):
            self.run.finish(
                f"Finished after {finished['iterations']} iterations, with {finished['successes']} tasks done. "
                "Raise its max_iterations to go on."
            )
