"""The server: its log is understood, and it answers each command that the panel relies on."""

import contextlib
from collections.abc import Sequence

from panel.check.report import Failed, Skipped
from panel.check.trial import CheckRun
from stacks.minecraft.console import kind_of
from stacks.minecraft.health import ping
from stacks.minecraft.log_rules import LineKind
from stacks.minecraft.watcher import ServerWatcher
from storage.errors import BackupError
from supervisor.spec import ConsoleError

ANSWER_SECONDS = 15.0
REPORT_IT = "If no plugin has taken it over or translated it, report this with the support bundle."


def check_server(trial: CheckRun) -> str:
    status, minecraft = trial.server(), trial.minecraft
    if not status.wanted:
        raise Skipped("It is stopped. Start it, and check again.")
    if minecraft.flavour.external:
        return _check_external(trial)
    if not status.state.is_up or not (watcher := minecraft.live.running()):
        raise Failed(f"It is not running. {status.detail}")
    if not watcher.version:
        raise Failed("Its log does not name its version in a form that Craftdeck knows. Report this.")
    if not (listing := _answered(trial, watcher, watcher.list_commands, LineKind.PLAYER_COUNT)):
        raise Failed(f"Its answer to `list` is not understood, so a hang would not be noticed. {REPORT_IT}")
    ticks = _answered(trial, watcher, minecraft.flavour.tick_commands, LineKind.TPS, LineKind.TICK_TIME)
    try:
        trial.outcome_of(minecraft.backups.try_saving(watcher), "Asking it to save")
    except BackupError as error:
        raise Failed(f"{error} A backup of it may catch the world half written. {REPORT_IT}") from error
    require_no_damage(watcher, "It")
    commands = ", ".join(f"`{each}`" for each in (listing, "save-off", "save-all flush", "save-on", ticks) if each)
    lacking = "" if ticks else " It does not tell its tick rate."
    return f"The log of {minecraft.flavour.title} {watcher.version} is understood, and it answers {commands}.{lacking}"


def require_no_damage(watcher: ServerWatcher, who: str) -> None:
    if watcher.damage_reports:
        raise Failed(f"{who} said “{watcher.damage_reports[0].text}”. Restore that area from an older backup.")
    if watcher.save_failure:
        raise Failed(f"{who} said “{watcher.save_failure}”. Check the disk.")


def _answered(trial: CheckRun, watcher: ServerWatcher, commands: Sequence[str], *answers: LineKind) -> str | None:
    """The first of the commands that gets such an answer."""
    for command in list(commands):
        trial.progress(f"Asking it `{command}`")
        trial.wait(lambda: not watcher.is_saving)
        with contextlib.suppress(ConsoleError):
            line = watcher.run.ask(
                command, lambda line: kind_of(line) in (*answers, LineKind.UNKNOWN_COMMAND), ANSWER_SECONDS
            )
            if kind_of(line) in answers:
                return command
    return None


def _check_external(trial: CheckRun) -> str:
    access = trial.minecraft.access
    try:
        answer = ping(access.host, access.port, ANSWER_SECONDS)
    except ConnectionError as error:
        raise Failed(f"There is {error}. Check that server, and its address.") from error
    return f"It answers a ping as {answer.version.name[:100]}. Its log and console are not here to be checked."
