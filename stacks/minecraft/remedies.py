"""Show the problems in the server's log as notices, with a button for each that one can cure."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common.errors import Refused
from stacks.backups.service import Backups
from stacks.context import Notice
from stacks.install.plugins import jars
from stacks.install.plugins.stack import Plugins
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.live import SERVER, LiveServer
from stacks.minecraft.log_problems import LogProblems, Problem
from stacks.minecraft.log_rules import Remedy
from supervisor.status import State

NOTICES_SHOWN = 5
_Button = tuple[str, Callable[[], object], str]  # its label, what it does, and the question before it


class Remedies:
    def __init__(self, live: LiveServer, backups: Backups, plugins: Plugins) -> None:
        self._plugins = plugins
        self._backups = backups
        self._live = live
        self._hidden: set[Problem] = set()  # by the operator, who need not see them again after each restart

    def notices(self) -> list[Notice]:
        """Fatal problems while the server is blocked by them, and the others while it runs."""
        watcher = self._live.watcher
        problems = watcher.problems.found if watcher else []
        if not watcher or not problems:
            return []
        status = self._live.context.supervisor.status(SERVER)
        if status.state is State.BLOCKED and not self._live.could_not_start:
            shown = watcher.problems.causes()
        else:
            shown = [each for each in problems if watcher.alive and not each.fatal and each not in self._hidden]
        notices: list[Notice] = []
        rest = []
        for problem in shown:
            if len(notices) < NOTICES_SHOWN and (button := self._button(problem, watcher.folder)):
                label, action, question = button
                notices.append(Notice(SERVER, problem.text, None, label, action, question))
            elif not problem.fatal:
                rest.append(problem)
        if rest:
            more = f" The log has {len(rest) - NOTICES_SHOWN} more." if len(rest) > NOTICES_SHOWN else ""
            text = " ".join(problem.text for problem in rest[:NOTICES_SHOWN]) + more
            notices.append(Notice(SERVER, text, button="Hide", action=partial(self._hidden.update, rest)))
        return notices

    def _button(self, problem: Problem, folder: ServerFolder) -> _Button | None:
        name, file = problem.target, Path(problem.target).name

        def restarting(label: str, question: str, remedy: Callable[[], object]) -> _Button:
            return label, partial(self._then_restart, remedy), question

        disabling = partial(restarting, f"Disable {name}", f"Disable {name}, and restart the server?")
        match problem.remedy:
            case Remedy.DISABLE_PLUGIN:
                return disabling(lambda: self._disable(folder.path / "plugins" / file))
            case Remedy.DISABLE_MOD:
                return disabling(lambda: self._disable(_jar_of_mod(folder.path / "mods", name)))
            case Remedy.DISABLE_PACK:
                move = partial(_move, folder.world, f"datapacks/{file}", f"datapacks-disabled/{file}")
                question = "Move it to datapacks-disabled? What it added may vanish from the world."
                return restarting(f"Disable {name}", question, move)
            case Remedy.SET_ASIDE_PLAYERS:
                move = partial(_move, folder.world, "players", "players-old")
                return restarting("Move it away", "Rename the folder to players-old?", move)
            case Remedy.NO_CODE_OF_CONDUCT:
                turn_off = partial(folder.edit_properties, {"enable-code-of-conduct": "false"})
                return restarting("Turn it off", "Turn enable-code-of-conduct off?", turn_off)
            case Remedy.USE_JAVA:
                change = partial(self._live.context.change_setting, "minecraft.java_version", int(name))
                return f"Use Java {name}", change, f"Restart the server on Java {name}?"
            case Remedy.RESTORE:
                question = "Restore the newest good backup? The present world is kept as a safety copy."
                return "Restore a backup", self._restore, question
        return None

    def _disable(self, jar: Path) -> None:
        if not self._plugins.switch_off(jar.name):
            _move(jar.parent, jar.name, f"{jar.name}.disabled")

    def _then_restart(self, remedy: Callable[[], object]) -> None:
        remedy()
        if self._live.watcher:
            self._live.watcher.problems = LogProblems()  # so that a second click finds no button
        self._live.context.supervisor.restart(SERVER)

    def _restore(self) -> None:
        good = next((backup for backup in self._backups.vault.lineage() if backup.health == "good"), None)
        if not good:
            raise Refused("No backup of this world is known to be good. Choose one on the Backups tab, or import one.")
        self._backups.restore(good.id)


def _move(folder: Path, name: str, new_name: str) -> None:
    path, to = folder / name, folder / new_name
    if name.rpartition("/")[2] in ("", "..") or not path.exists():
        raise Refused(f"{path.name} is no longer there. Restart the server.")
    if to.exists():
        raise Refused(f"{to.name} is in the way in {to.parent.name}. Delete or rename it first.")
    to.parent.mkdir(exist_ok=True)
    path.rename(to)


def _jar_of_mod(mods: Path, mod: str) -> Path:
    for jar in sorted(mods.glob("*.jar")):
        with contextlib.suppress(OSError, Refused):
            if jars.describe(jar, jar.name, ["fabric"]).name == mod:
                return jar
    raise Refused(f"No file in the mods folder is {mod} itself, so it is part of another mod. The log says which.")
