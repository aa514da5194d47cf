"""Runs the steps one after another, keeps the last report, and drills the backup each week."""

import contextlib
import logging
import platform
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from brain.gateway import Gateway
from common.files import NewerFormat, load_json, save_json
from common.units import DAY
from panel.check import outside
from panel.check.player import check_player, forget_visitor
from panel.check.report import CheckReport, Failed, Outcome, Skipped, StepResult, read_report
from panel.check.server import check_server
from panel.check.store import check_backup, check_restore
from panel.check.trial import CheckRun, Interrupted, scratch_folder
from panel.settings.model import Settings
from panel.version import version
from stacks.context import Context
from stacks.minecraft.live import SERVER
from stacks.minecraft.stack import MinecraftStack
from supervisor.core import SELF

FORMAT = 1
LOOK_SECONDS = 60.0

Step = tuple[str, Callable[[CheckRun], str]]  # its name, and what returns the text of a pass

_logger = logging.getLogger(__name__)


class Checker:
    def __init__(
        self, context: Context, minecraft: MinecraftStack, brain: Gateway, settings: Callable[[], Settings]
    ) -> None:
        self._context, self._minecraft, self._brain, self._settings = context, minecraft, brain, settings
        self._file = context.data / "state" / "check.json"
        self._running: CheckReport | None = None
        self._job: Future[CheckReport] | None = None
        self._starting = threading.Lock()
        self._turn = threading.Lock()  # a check and a drill share the scratch folder
        self._closing = threading.Event()

    def start(self) -> None:
        """Once the settings are in force."""
        threading.Thread(target=self._drill_weekly, name="drill", daemon=True).start()

    def report(self) -> CheckReport | None:
        """Of the check that is running, or else of the last."""
        with contextlib.suppress(ValidationError):
            return self._running or read_report(self._recalled().get("report"))
        return None

    def run(self, actor: str | None = None) -> Future[CheckReport]:
        """A second click shares the check that is running."""
        with self._starting:
            if not self._job or self._job.done():
                self._job, self._running = Future(), CheckReport(time.time(), self._versions())
                threading.Thread(target=self._check, args=(self._job, actor), name="check", daemon=True).start()
            return self._job

    def interrupt(self) -> None:
        """Before the components stop, which a step would take for their failure."""
        self._closing.set()

    def close(self) -> None:
        self._turn.acquire(timeout=10)  # a step that waits for a model is left behind

    def _check(self, job: Future[CheckReport], actor: str | None) -> None:
        record, lines = self._context.supervisor.record, dict[str, StepResult]()

        def show(line: StepResult) -> None:
            lines[line.step] = line
            self._running = self._running and replace(self._running, lines=tuple(lines.values()))

        try:
            self._take(_all_steps, show)
            assert self._running
            report = replace(self._running, versions=self._versions(), ended=time.time())
            for line in report.lines:
                record(SELF, f"Check of {line.step}: {line.outcome}. {line.text}")
            verdict = f"failed at {', '.join(report.failed)}" if report.failed else "passed"
            record(SELF, f"The check {verdict}. {report.versions}.", actor=actor)
            self._remember(report=asdict(report))
            self._running = None
            job.set_result(report)
        except Exception as error:
            self._running = None
            job.set_exception(error)

    def _take(self, steps: Callable[[CheckRun], Iterable[Step]], show: Callable[[StepResult], None]) -> None:
        def tell(outcome: Outcome, text: str) -> None:
            show(StepResult(name, outcome, self._context.supervisor.masked(text)))

        trial = CheckRun(
            self._context, self._settings(), self._minecraft, self._brain, self._closing, partial(tell, "running")
        )
        with self._turn, contextlib.closing(trial):
            shutil.rmtree(trial.folder, ignore_errors=True)
            for name, step in steps(trial):  # noqa: B007 - `tell` reads it
                trial.progress("Starting")
                tell(*_outcome(step, trial))

    def _drill_weekly(self) -> None:
        with self._turn:  # what a killed panel left
            shutil.rmtree(scratch_folder(self._context), ignore_errors=True)
            forget_visitor(self._minecraft)
        while not self._closing.wait(LOOK_SECONDS):
            with contextlib.suppress(Interrupted, OSError, NewerFormat):
                if self._is_drill_due():
                    self._drill()

    def _is_drill_due(self) -> bool:
        """It is tried at most once a day. It waits for the players to leave, but for no more than a day."""
        every, safety = self._settings().backups.drill_days * DAY, self._minecraft.backups.safety()
        if not every or not safety or not (watcher := self._minecraft.live.running()):
            return False
        if not (tried_at := self._recalled().get("drill_tried_at")):
            self._remember(drill_tried_at=time.time())
            return False
        overdue = time.time() - max((safety.drilled_at or 0) + every, float(tried_at) + min(every, DAY))
        return overdue > DAY * bool({*watcher.players} - {*self._minecraft.live.bot_names})

    def _drill(self) -> None:
        lines: list[StepResult] = []
        self._remember(drill_tried_at=time.time())
        self._take(lambda _: [("restore", check_restore)], lambda line: lines.insert(0, line))
        text = f"The drill of the backup {'was ' * (lines[0].outcome == 'skipped')}{lines[0].outcome}. {lines[0].text}"
        self._context.supervisor.record(SERVER, text, alert=lines[0].outcome == "failed")

    def _versions(self) -> str:
        minecraft, python = self._minecraft, f"Python {platform.python_version()}, {platform.platform()}"
        server = f"{minecraft.flavour.name} {minecraft.version() or ''}" if self._settings().minecraft.enabled else ""
        return ", ".join(filter(None, (f"Craftdeck {version()}", server.strip(), python)))

    def _recalled(self) -> dict[str, Any]:
        with contextlib.suppress(NewerFormat, OSError):
            return load_json(self._file, FORMAT)
        return {}

    def _remember(self, **values: object) -> None:
        with self._starting, contextlib.suppress(NewerFormat, OSError):  # the supervisor log has it too
            save_json(self._file, FORMAT, load_json(self._file, FORMAT) | values)


def _all_steps(trial: CheckRun) -> Iterator[Step]:
    yield from (
        ("server", check_server),
        ("player", check_player),
        ("backup", check_backup),
        ("restore", check_restore),
    )
    routes: list[Step] = [
        (f"brain {name}", partial(outside.check_route, name)) for name in outside.routes_that_chat(trial)
    ]
    yield from routes or [("brain", outside.check_no_route)]
    yield "alerts", outside.check_alerts


def _outcome(step: Callable[[CheckRun], str], trial: CheckRun) -> tuple[Outcome, str]:
    try:
        if trial.closing.is_set():
            raise Interrupted
        return "passed", step(trial)
    except Interrupted:
        raise Interrupted("The panel stopped during the check.") from None
    except Skipped as why:
        return "skipped", str(why)
    except Failed as why:
        return "failed", str(why)
    except Exception as error:  # the other steps must still be tried
        _logger.exception("A step of the check broke off.")
        return "failed", f"It broke off: {error}"
