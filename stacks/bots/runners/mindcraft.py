"""Mindcraft, in the operator's own installation, which is only read."""

import contextlib
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from common.errors import InstallFailed
from common.files import write_atomically
from common.settings import FILE_ONLY, Seconds
from stacks.bots.kind import Bot, Model, PlayerName
from stacks.bots.runners import requirements
from stacks.install.config_files import set_keys
from stacks.kinds import KindSettings, Server
from stacks.minecraft.flavours import flavour_of
from stacks.node import find_node, mineflayer_versions, path_with
from stacks.options import GoalText
from stacks.versions import GameVersions, VersionSupport
from supervisor import checks
from supervisor.ports import stable_port
from supervisor.spec import Blocked, Component, Confinement, Diagnosis, Health, Launch, Preparation, Run, Watcher

DEFAULT_GOAL = "Survive, gather resources, and craft ever better tools."
# Its "openai" client may call /responses and its "vllm" one sends no key; this one is plain chat completions.
_CHAT_API = "deepseek"
_SELF_PROMPTING = 1

_AGENT_EXITED = re.compile(r"Agent process exited with (code \w+ and signal \w+)")
_ERROR = re.compile(r"\w*Error(?: \[\w+\])?: .{1,150}")
_EXECUTED = re.compile(r"Agent executed: (!\w+) and got:")
_GAVE_UP = re.compile(r"Agent did not use command in the last \d+ auto-prompts\. Stopping auto-prompting\.")
_DIAGNOSES = (
    Diagnosis(
        re.compile(r"^Error(?: \[ERR_MODULE_NOT_FOUND\])?: Cannot find (?:package|module) '([^']+)'"),
        lambda found: f"Mindcraft lacks {found[1]}. Its setup must run `npm install` in its folder.",
        blocks=True,
    ),
    Diagnosis(
        re.compile(r"^[\w :]*Error: (?:[Uu]nsupported protocol version|Server version .* is not supp|No data avail)"),
        "Mindcraft does not know this server's version. Update it, or use an older Minecraft.",
        blocks=True,
    ),
)


def _not_local(model: str) -> str:
    if "local" in model:
        raise ValueError("Mindcraft sends any model whose name contains 'local' to Ollama; use another of its names")
    return model


MindcraftModel = Annotated[Model, AfterValidator(_not_local)]


class MindcraftSettings(KindSettings):
    kind: Literal["mindcraft"] = Field("mindcraft", description="Mindcraft, in which a model chats and gives commands.")
    path: Path | None = Field(None, description="The folder of your Mindcraft installation.")
    goal: GoalText | None = Field(None, description="What it works towards; else ever better tools.")
    default_goal: GoalText | None = Field(None, description="The goal to use when `goal` is not set.")
    model: MindcraftModel = Field("main", description="The model that it talks to.")
    embedding_model: MindcraftModel = Field("text-embedding-ada-002", description="The model that picks its examples.")
    obeys: list[PlayerName] = Field([], max_length=200, description="The only players that it listens to.")
    allow_code: bool = Field(
        False, description="Let the model write code, which runs confined to its folders.", json_schema_extra=FILE_ONLY
    )
    stall_after: Seconds = Field(1800, description="Seconds without progress after which it is restarted.")


class Mindcraft(Bot[MindcraftSettings]):
    settings_model = MindcraftSettings
    variables: ClassVar = {"MINECRAFT_GAME_GOAL": "default_goal", "MINDCRAFT_PATH": "path"}
    _watcher: "_MindcraftWatcher"

    def describe(self, settings: MindcraftSettings, server: Server) -> Component:
        heartbeat = checks.heartbeat(settings.stall_after)

        def watch(run: Run) -> Watcher:
            self._watcher = _MindcraftWatcher(run, self.game_name, _goal(settings))
            return self._watcher

        def is_not_wedged(run: Run, timeout: float) -> None:
            if self._watcher.pursuing_goal:  # else it waits for a player's word, and silence is right
                heartbeat(run, timeout)

        def is_in_world(run: Run, timeout: float) -> None:
            # A ping of an external server names only a few of its players.
            if not flavour_of(server.access.flavour).external and self.game_name not in self.server.players():
                raise RuntimeError("it is no longer in the world")

        return replace(
            super().describe(settings, server),
            ready="watcher",
            start_timeout=600,  # it embeds all its examples first
            health=(Health(is_not_wedged, every=min(30, settings.stall_after), failures=1), Health(is_in_world)),
            watcher=watch,
            diagnoses=_DIAGNOSES,
        )

    def confinement(self, settings: MindcraftSettings) -> Confinement:
        """Its work folder holds links, so it may only read that."""
        folder = (settings.path or self.memory).expanduser()
        reads = (folder, self.context.workdir(self.name))
        return replace(self.context.confinement(self.name, self.memory), reads=reads, hidden=(folder / "keys.json",))

    def versions(self, settings: MindcraftSettings) -> VersionSupport:
        def ask(preparation: Preparation) -> GameVersions:
            # Until it is installed, our own mineflayer stands for the one that it will get.
            own = settings.path and settings.path.expanduser() / "node_modules"
            packages = own if own and (own / "mineflayer" / "lib" / "version.js").is_file() else None
            with contextlib.suppress(InstallFailed):  # a broken installation must not keep the server down
                return mineflayer_versions(self.context.cache, preparation, packages)
            return GameVersions()

        return ask

    @staticmethod
    def memory_mb(settings: MindcraftSettings) -> int:
        return 600

    def launch(self, preparation: Preparation) -> Launch:
        settings, server = self.settings, self.server
        folder = requirements.installation(settings.path, "Mindcraft", "main.js")
        requirements.require_offline_mode(server, "Mindcraft")
        node = find_node(self.context.cache, preparation)
        requirements.wait_for_chat(self.context, self.name, settings.model, preparation)
        requirements.wait_for_embeddings(self.context, self.name, settings.embedding_model, preparation)

        workdir = self.context.workdir(self.name)
        _set_goal(self.memory / "memory.json", _goal(settings))
        _mirror(folder, workdir / "run", self.game_name, self.memory)
        write_atomically(workdir / "profile.json", json.dumps(self._profile(settings, folder), indent=1).encode())
        overrides = {
            "profiles": [str(workdir / "profile.json")],
            "host": server.access.host,
            "port": server.access.port,
            # Its own detection gives a busy server one second. An external one may name itself in any way.
            "minecraft_version": (not flavour_of(server.access.flavour).external and server.version()) or "auto",
            "auth": "offline",
            "mindserver_port": stable_port(workdir / "mindserver-port.json"),
            "base_profile": "survival",
            "load_memory": True,
            "init_message": None,
            "only_chat_with": settings.obeys or [self.game_name],  # to Mindcraft an empty list means everyone
            "allow_insecure_coding": settings.allow_code,
            **dict.fromkeys(("auto_open_ui", "render_bot_view", "allow_vision", "speak"), False),
        }
        token = self.context.brain_token(self.name)
        return Launch(
            (str(node), str(requirements.SHIMS / "mindcraft_main.js"), json.dumps(overrides)),
            cwd=workdir / "run",
            env={"PATH": path_with(node), "OPENAI_API_KEY": token, f"{_CHAT_API.upper()}_API_KEY": token},
        )

    def _profile(self, settings: MindcraftSettings, folder: Path) -> dict[str, Any]:
        def model(api: str, name: str) -> dict[str, str]:
            # Versions with this file take the first "api/" out of a name, so one that holds it needs a spare.
            spare = f"{api}/" in name and (folder / "src" / "models" / "_model_map.js").exists()
            return {"api": api, "model": f"{api}/{name}" if spare else name, "url": self.context.brain_url}

        return {
            "name": self.game_name,
            # Those versions also drop a name that is an API's, such as "qwen", but send `params` unchanged.
            "model": {**model(_CHAT_API, settings.model), "params": {"model": settings.model}},
            "embedding": model("openai", settings.embedding_model),
        }


def _mirror(installation: Path, mirror: Path, name: str, memory: Path) -> None:
    """A working folder of links: without the operator's keys.json, and with the bot's memory where backups find it."""
    shutil.rmtree(mirror, ignore_errors=True)
    (mirror / "bots").mkdir(parents=True)
    for entry in (*installation.iterdir(), *installation.glob("bots/*.js")):
        if entry.name not in ("bots", "keys.json"):
            (mirror / entry.relative_to(installation)).symlink_to(entry)
    (mirror / "bots" / name).symlink_to(memory)


def _goal(settings: MindcraftSettings) -> str:
    return settings.goal or settings.default_goal or DEFAULT_GOAL


def _set_goal(file: Path, goal: str) -> None:
    """Mindcraft has no setting for a goal, but takes up the one in its memory."""
    ours, empty = {"self_prompt": goal, "self_prompting_state": _SELF_PROMPTING}, {"memory": "", "turns": []}
    try:
        set_keys(file, ours, empty)
    except Blocked:  # it does not write the file atomically
        file.replace(file.with_name(f"{file.name}.damaged"))
        set_keys(file, ours, empty)


class _MindcraftWatcher(Watcher):
    def __init__(self, run: Run, name: str, goal: str) -> None:
        super().__init__(run)
        self.pursuing_goal = True
        self._name = name
        self._spawned = False
        self._fault: str | None = None
        self._error = ""  # the last since it made progress
        self._progress: dict[str, Any] = {"task": goal, "iterations": 0, "successes": 0, "last_command": ""}

    def line(self, text: str) -> None:
        if found := _ERROR.match(text):
            self._error = f" It last said “{found[0]}”."
        if found := _AGENT_EXITED.fullmatch(text):
            self._agent_exited(found[1])
        elif not self._spawned:
            self._starting(text)
        elif text.startswith(f"{self._name} full response to "):
            self._advance(iterations=self._progress["iterations"] + 1)
        elif found := _EXECUTED.match(text):
            self._advance(last_command=found[1], successes=self._progress["successes"] + (found[1] == "!endGoal"))
        elif text in ("starting self-prompt loop", "self prompt loop stopped"):
            self.run.beat()
            self.pursuing_goal = text.startswith("starting")
        elif _GAVE_UP.fullmatch(text):
            self.run.fail("It dropped its goal: the model failed, or gave no command, three times in a row.")

    def report(self, message: dict[str, Any]) -> None:
        """From shims/mindcraft_agent.js. This is no heartbeat, since a wedged agent still has a position."""
        if state := message.get("state"):
            items = sorted(state["inventory"].items(), key=lambda item: -item[1])
            self._publish(
                action=state["action"] or "idle",
                position="{x:.0f} {y:.0f} {z:.0f}".format_map(state["position"]),
                health=round(state.get("health") or 0),
                food=state.get("food"),
                inventory=", ".join(f"{count} {name}" for name, count in items) or "empty",
            )
        elif said := message.get("said"):
            self._publish(last_said=said)

    def _starting(self, text: str) -> None:
        if text == f"{self._name} spawned.":
            self._spawned, self._fault = True, None
            self._advance()
            self.run.ready()
        for diagnosis in _DIAGNOSES:
            if found := diagnosis.pattern.search(text):
                self._fault = diagnosis.cause(found) if callable(diagnosis.cause) else diagnosis.cause

    def _agent_exited(self, how: str) -> None:
        """The parent process stays up without a bot, and may never start another."""
        if self._fault:
            self.run.block(self._fault)
        else:
            self.run.fail(f"Mindcraft's agent exited with {how}.{self._error}")

    def _advance(self, **changes: object) -> None:
        self._error = ""
        self.run.beat()
        self._publish(**changes)

    def _publish(self, **changes: object) -> None:
        self._progress = self._progress | changes
        self.run.publish("progress", self._progress)
