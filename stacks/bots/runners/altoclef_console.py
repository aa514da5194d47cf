"""Leads HeadlessMC from sign-in to the task through its console, and reads what the game says."""

import json
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stacks.context import ServerAccess
from supervisor.spec import Diagnosis, Run, Watcher

RECONNECT_SECONDS = 60

# Patterns begin at the start of a line, so what a player says, which follows "[CHAT] <name>", matches none.
_PREFIX = r"^(?:\[[\d:]+\] \[[^\]]+\]:? (?:\(\w+\) )?)?(?:\[STD(?:OUT|ERR)\]: )?"
_COLOURS = r"(?:[§?]\w)*"
_MOD = rf"{_PREFIX}(?:ALTO CLEF: |(?:\[System\] )?\[CHAT\] {_COLOURS}\[Alto Clef\] {_COLOURS})"

_SIGN_IN = re.compile(r"Go to (https://(?:[a-z]+\.)*(?:microsoft|live)\.com/\S*)")
_SIGN_IN_FAILED = re.compile(r"Failed to (?:login with device code|validate \w+): ")
_NOT_OWNED = "This account does not own Minecraft!"
_NO_ACCOUNT = "You can't play the game without an account! Please use the login command."
_PLAYER_NAME = re.compile(_PREFIX + r"Setting user: (\w{1,16})$")
_TITLE_SCREEN = re.compile(_MOD + r"Global Init$")
_TASK_SET = re.compile(_MOD + r"User Task Set: ")
_TASK_FINISHED = re.compile(_MOD + r"User task FINISHED\.")
_DIED = re.compile(_MOD + r"RESPAWNING\.\.\. ")
_STATUS = re.compile(_MOD + r"(?:CURRENT TASK: (.*)|No tasks currently running\.)")
_NOT_IN_WORLD = re.compile(_PREFIX + r"You need to be ingame to send a message!")

DIAGNOSES = (
    Diagnosis(
        re.compile(_PREFIX + r"(?:Incompatible mods? (?:set|found)|Mod resolution failed)"),
        "Fabric refuses the mods in its game/mods folder. The log says which; remove it, or change `release`.",
        blocks=True,
    ),
    Diagnosis(
        re.compile(_PREFIX + r"(?:Terminating due to )?java\.lang\.OutOfMemoryError"),
        "The game ran out of memory. Raise its heap_mb.",
    ),
    Diagnosis(re.compile(r"^Couldn't launch \S+: (.{1,200})"), lambda found: f"HeadlessMC cannot launch: {found[1]}"),
    Diagnosis(re.compile(r"^Minecraft exited with code: (-?\d+)"), lambda found: f"The game exited with {found[1]}."),
)


@dataclass(frozen=True)
class GameSession:
    accounts_file: Path
    version: str
    server: ServerAccess
    task: str
    stays: bool  # whether it waits for players' commands once its task is done


class AltoClefConsole(Watcher):
    """`line` runs on the reading thread. The two checks run on another, where they may wait for answers."""

    def __init__(self, run: Run, session: GameSession) -> None:
        super().__init__(run)
        self.sign_in_link: str | None = None
        self.player_name: str | None = None
        self._session = session
        self._sent: set[str] = set()
        self._at_title_screen = False
        self._connect_at = 0.0
        self._progress: dict[str, Any] = {"task": session.task, "iterations": 0, "successes": 0, "deaths": 0}

    def lead_into_world(self, timeout: float) -> None:
        """The readiness check: each call takes the next step that is due, and passes once the task is sent."""
        if not self._has_account():
            self._send_once("login")
            self.run.extend_start("Waiting for the operator to sign in to Microsoft.")
            raise RuntimeError("nobody has signed in")
        self.sign_in_link = None
        if self._send_once(f"launch fabric:{self._session.version} -lwjgl -specifics"):
            self.run.extend_start("Starting the game. The first start downloads it.")
        if not self._at_title_screen:  # where the mod starts up, so joining at launch would leave it off
            raise RuntimeError("the game has not reached its title screen")
        if not self._ask_status(timeout):
            if time.monotonic() >= self._connect_at:
                self._connect_at = time.monotonic() + RECONNECT_SECONDS
                self.run.note("Joining the server.")
                self.run.send(f"connect {self._session.server.host} {self._session.server.port}")
            raise RuntimeError("it has not joined the server")
        self._send_once(f"msg {self._session.task}")
        if self._ask_status(timeout) and not self._progress["iterations"]:
            self.run.block(f"AltoClef started no task for {self._session.task}. Correct its `task`.")
            raise RuntimeError("it has no task")

    def check(self, timeout: float) -> None:
        """An answer has passed through the game's main thread and the mod, so neither is wedged."""
        if not self._ask_status(timeout):
            raise RuntimeError("it is no longer in the world")

    def line(self, text: str) -> None:
        if not self._at_title_screen:
            self._before_title_screen(text)
        elif _TASK_SET.match(text):
            self._count("iterations")
        elif _DIED.match(text):
            self._count("deaths")
        elif _TASK_FINISHED.match(text):
            self._count("successes")
            if not self._session.stays:
                self.run.finish(f"Finished its task, {self._session.task}.")

    def ended(self) -> None:
        self.sign_in_link = self.player_name = None

    def _before_title_screen(self, text: str) -> None:
        if found := _SIGN_IN.fullmatch(text):
            self.sign_in_link = found[1]
        elif _SIGN_IN_FAILED.match(text):
            self.run.fail("The Microsoft sign-in failed, or its link expired. A new link follows.")
        elif text == _NOT_OWNED:
            self.run.block("That account does not own Minecraft. Start it again, and sign in with one that does.")
        elif text == _NO_ACCOUNT:
            self._session.accounts_file.unlink(missing_ok=True)
            self.run.fail("HeadlessMC can no longer use the saved sign-in. A new link follows.")
        elif found := _PLAYER_NAME.match(text):
            self.player_name = found[1]
        elif _TITLE_SCREEN.match(text):
            self._at_title_screen = True

    def _has_account(self) -> bool:
        try:
            return bool(json.loads(self._session.accounts_file.read_bytes())["accounts"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return False

    def _send_once(self, line: str) -> bool:
        if line in self._sent:
            return False
        self.run.send(line)
        self._sent.add(line)
        return True

    def _ask_status(self, timeout: float) -> bool:
        """Whether it is in the world."""
        answer = self.run.ask(
            "msg @status", lambda text: _STATUS.match(text) or _NOT_IN_WORLD.match(text), timeout, quiet=True
        )
        if found := _STATUS.match(answer):
            self._progress["task"] = (found[1] or "")[:200]
            self.run.publish("progress", dict(self._progress))
        return found is not None

    def _count(self, key: str) -> None:
        self._progress[key] += 1
        self.run.publish("progress", dict(self._progress))
