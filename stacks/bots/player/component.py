"""The built-in player as the panel sees it: a component, and what its process has reported."""

import contextlib
import json
import queue
import secrets
import threading
import time
from collections import deque
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from common.errors import Refused
from common.files import NewerFormat
from common.settings import Seconds
from stacks.bots.kind import Bot, Model, game_name
from stacks.bots.player.assignments import Assignment
from stacks.bots.player.consent import Consent
from stacks.bots.player.live_settings import KEY_VARIABLE, SETTINGS_VARIABLE, TOKEN_VARIABLE, LiveSettings
from stacks.bots.player.memory import Memory
from stacks.bots.player.stuck import FRUITLESS_SECONDS
from stacks.bots.player.team import notes_for
from stacks.context import Context, Notice, python_module
from stacks.kinds import KindSettings, Server
from stacks.minecraft.flavours import flavour_of
from stacks.node import mineflayer_versions, node_script
from stacks.options import GoalText
from stacks.versions import VersionSupport
from supervisor import checks
from supervisor.spec import Blocked, Component, ConsoleError, Health, Launch, Preparation, Run, Watcher

BODY = Path(__file__).parent / "body" / "main.js"
STEPS_KEPT = 100
MAX_SILENCE = 15
JOIN_TIMEOUT = 120  # for each stage of the login
ANSWER_SECONDS = 5
TEAM_NOTES_EVERY = 0.5
# What the status keeps of a bot that is not running.
_LAST_KNOWN = ("inventory", "worn", "milestones", "buildings")


class PlayerSettings(KindSettings):
    kind: Literal["player"] = Field("player", description="The built-in player.")
    goal: GoalText | None = Field(
        None, description="What it should do, in plain words, such as `get 8 torches` or `build a small house`."
    )
    default_goal: GoalText | None = Field(None, description="The goal to use when `goal` is not set.")
    model: Model = Field("main", description="The model that plans for free text and chooses its aims.")
    embedding_model: Model = Field("text-embedding-ada-002", description="The model that recalls past outcomes.")
    think_every: Seconds = Field(20, description="The fewest seconds between two requests for an aim.")
    obeys: list[Annotated[str, Field(pattern=r"^[.*]?[A-Za-z0-9_]{1,16}$")]] = Field(
        [], max_length=200, description="The players whose orders it takes in chat."
    )
    asks_first: bool = Field(
        False, description="It asks before it plays in a world that the panel did not make. The default bot does."
    )


class Player(Bot[PlayerSettings]):
    """`steps` and `history` outlast the process, so that a page shows them while the bot is down."""

    settings_model = PlayerSettings
    variables: ClassVar = {"MINECRAFT_GAME_GOAL": "default_goal"}
    made_by_variable = False
    live_settings: LiveSettings

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name, context)
        self.steps: deque[dict[str, Any]] = deque(maxlen=STEPS_KEPT)
        self.history: list[dict[str, Any]] = []
        # Changed in place, since the supervisor may keep an earlier description of an unchanged component.
        self._absent: dict[str, Any] = dict.fromkeys(
            ("position", "health", "goal", "task", "goal_state", "goal_detail")
        )
        self._absent["inventory"] = {}
        self._goal: str | None = None
        self.answers: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._ordering = threading.Lock()
        self._key = secrets.token_hex()
        self._awaited: Consent | None = None

    def configure(self, settings: PlayerSettings, server: Server) -> Component:
        self.live_settings = LiveSettings(
            goal=(settings.goal or settings.default_goal or "").strip(),
            model=settings.model,
            embedding_model=settings.embedding_model,
            think_every=settings.think_every,
            obeys=settings.obeys,
        )
        if (goal := self.live_settings.goal or None) != self._goal:
            self._goal, detail = goal, "The bot is not running, so it has not read this goal."
            self._absent.update(goal=goal, goal_state=goal and "working", goal_detail=goal and detail)
        if run := self.context.supervisor.run_of(self.name):
            self.send_settings(run)
        elif not self.steps:
            self._recall()
        return super().configure(settings, server)

    def describe(self, settings: PlayerSettings, server: Server) -> Component:
        return replace(
            super().describe(settings, server),
            ready="watcher",
            start_timeout=JOIN_TIMEOUT,
            health=(Health(checks.heartbeat(MAX_SILENCE), every=2, failures=2, while_degraded=True),),
            watcher=lambda run: _Reports(run, self),
            idle_status={"player": self._absent},
            fingerprint=server.access,
        )

    def versions(self, settings: PlayerSettings) -> VersionSupport:
        return partial(mineflayer_versions, self.context.cache)

    @staticmethod
    def memory_mb(settings: PlayerSettings) -> int:
        return 200

    def send_settings(self, run: Run) -> None:
        with contextlib.suppress(ConsoleError):  # a process that cannot hear it gets it when it next joins
            self.tell(run, settings=asdict(self.live_settings))

    def tell(self, run: Run, **message: object) -> None:
        run.send(self._key + json.dumps(message))

    def order(self, text: str) -> str:
        """The bot's answer. Raises Refused with its refusal, or ConsoleError."""
        if not text.strip():
            raise Refused("Type an order first, such as: get 4 oak logs.")
        with self._ordering:
            self.answers = queue.SimpleQueue()
            self.context.supervisor.console(self.name, text)
            try:
                step = self.answers.get(timeout=ANSWER_SECONDS)
            except queue.Empty:
                return f"{self.name} has not answered yet, and may be asking its brain. Its answer will be in its log."
        if not step["ok"]:
            raise Refused(step["result"])
        return str(step["result"])

    def _recall(self) -> None:
        """What its memory says, for a bot that has not run since the panel started."""
        with contextlib.suppress(OSError, NewerFormat):
            progress = Memory(self.memory).progress
            self._absent.update(inventory=progress.carried, milestones=progress.milestones, buildings=progress.finished)
            if self._goal and progress.goal == self._goal and "operator" in progress.plans:
                goal = Assignment.restore("operator", progress.plans["operator"])
                self._absent.update(goal_state=goal.state, goal_detail=goal.detail())

    def remember(self, status: dict[str, Any]) -> None:
        self._absent.update({key: status[key] for key in _LAST_KNOWN})
        if (status["goal_state"] and status["goal"]) == self._goal:  # and not one that has just been replaced
            self._absent.update({key: status[key] for key in ("goal", "goal_state", "goal_detail")})

    def warnings(self) -> list[str]:
        status = self.context.supervisor.statuses().get(self.name)
        if not status or not status.published.get("player", {}).get("fruitless"):
            return []
        return [
            f"It has worked for over {FRUITLESS_SECONDS // 60} minutes and gained nothing. "
            "Its decisions on the Bots tab show what fails. Give it another goal, or restart it."
        ]

    def notices(self) -> list[Notice]:
        if not (consent := self._awaited):
            return super().notices()
        text = (
            "It has not joined this world, since it would dig, cut trees and hunt animals there. "
            "Let it play, or stop it on the Bots tab."
        )
        return [Notice(self.name, text, None, f"Let {self.name} play here", consent.give)]

    def _await_consent(self, preparation: Preparation) -> None:
        consent = Consent(self.context, self.server, self.memory) if self.settings.asks_first else None
        try:
            while consent and self.settings.asks_first and not consent.is_given:
                self._awaited = consent
                preparation.wait("Waiting for the owner to let it play in this world.", 0.5)
        finally:
            self._awaited = None

    def launch(self, preparation: Preparation) -> Launch:
        server = self.server
        if server.online_mode():
            raise Blocked(
                "The server is in online mode, and the built-in player has no Microsoft account. "
                "Turn online mode off, or remove this bot."
            )
        self._await_consent(preparation)
        access = server.access
        # Knowing the version saves a ping, but an external server may change it at any time.
        version = "" if flavour_of(access.flavour).external else server.version() or ""
        arguments = (access.host, str(access.port), self.game_name, version)
        body = node_script(BODY, *arguments, cache=self.context.cache, preparation=preparation)
        return python_module(
            "stacks.bots.player",
            self.game_name,
            str(self.context.bot_memory / self.name),
            self.context.brain_url,
            *body.command,
            env={
                **body.env,
                "CRAFTDECK_MAP_FOLDER": str(self.context.bot_memory / self.name / "map"),
                "CRAFTDECK_FEED_FOLDER": str(self.context.workdir(self.name)),
                SETTINGS_VARIABLE: json.dumps(asdict(self.live_settings)),
                KEY_VARIABLE: self._key,
                TOKEN_VARIABLE: self.context.brain_token(self.name),
            },
        )


class _Reports(Watcher):
    def __init__(self, run: Run, player: Player) -> None:
        super().__init__(run)
        self._player = player
        self._joined = False
        self._team_notes: dict[str, Any] = {}
        self._next_team_notes = 0.0

    def report(self, message: dict[str, Any]) -> None:
        match message:
            case {"player": status}:
                self._tick(status)
            case {"joining": stage}:
                self.run.extend_start(stage)
            case {"step": step}:
                self._player.steps.append(step)
                if step["source"] == "order" and step["action"] in ("answer", "refuse"):
                    self._player.answers.put(step)
            case {"event": {"kind": "goal" | "milestone" | "death" | "note" as kind, "text": text}}:
                self._player.context.supervisor.record(self._player.name, text, kind=kind)
            case {"stuck": None}:
                self.run.ready()
            case {"history": history}:
                self._player.history = history
            case {"left": why} | {"stuck": why}:
                self.run.degraded(why)
            case {"failed": why}:
                self.run.fail(why)
            case {"blocked": why}:
                self.run.block(why)

    def _tick(self, status: dict[str, Any]) -> None:
        self.run.publish("player", status)
        self.run.beat()
        self._player.remember(status)
        self._pass_team_notes(status)
        if not self._joined:
            self._joined = True
            self.run.ready()
            self._player.send_settings(self.run)

    def _pass_team_notes(self, status: dict[str, Any]) -> None:
        if time.monotonic() < self._next_team_notes:
            return
        self._next_team_notes = time.monotonic() + TEAM_NOTES_EVERY
        statuses = self._player.context.supervisor.statuses()
        players = {game_name(name): other.published.get("player", {}) for name, other in statuses.items()}
        notes = notes_for(self._player.game_name, players | {self._player.game_name: status})
        if notes != self._team_notes:
            with contextlib.suppress(ConsoleError):  # the next report tries again
                self._player.tell(self.run, team=notes)
                self._team_notes = notes
