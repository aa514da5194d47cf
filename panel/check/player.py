"""A player: a short-lived bot joins as players do, walks and chats. What it leaves behind is removed."""

import contextlib
import re
from pathlib import Path

from panel.check.report import Failed, Skipped
from panel.check.server import ANSWER_SECONDS
from panel.check.trial import CheckRun, Interrupted
from stacks.minecraft import players
from stacks.minecraft.health import round_trip
from stacks.minecraft.live import CHECK_PLAYER
from stacks.minecraft.stack import MinecraftStack
from stacks.node import mineflayer_versions, node_script
from stacks.relays.kind import reachable
from stacks.relays.listeners import GateSettings
from storage.errors import BackupError
from supervisor.spec import Blocked, Component, ConsoleError, Diagnosis, Launch, Preparation

VISIT_SECONDS = 120

_SCRIPT = Path(__file__).with_name("visitor.js")
_PLAYER_FOLDERS = ("playerdata", "stats", "advancements", "players/*")  # the last from 26.1 on
_UNSUPPORTED = "Bots cannot play"


def check_player(trial: CheckRun) -> str:
    minecraft = trial.minecraft
    if not trial.server().state.is_up:
        raise Skipped("The server is not running.")
    if minecraft.online_mode():
        raise Skipped("The server checks accounts, and a bot has none.")
    host, port, path = _way_in(trial)
    watcher = minecraft.live.running()
    trial.progress(f"A bot is joining {path}")
    try:
        if watcher and watcher.allowlist_is_on:
            players.allow_offline(watcher.folder.path, [CHECK_PLAYER])
            watcher.send("whitelist reload")
            round_trip(watcher, ANSWER_SECONDS)
        try:
            with trial.running(visitor(trial, host, port)):
                is_seen = not watcher or trial.wait(lambda: CHECK_PLAYER in watcher.players, ANSWER_SECONDS)
        except Failed as failure:
            if str(failure).startswith(_UNSUPPORTED):
                raise Skipped(str(failure)) from None
            raise Failed(f"{failure} Look for a ban, an allowlist or a plugin that stops new players.") from None
        if watcher and not (is_seen and trial.wait(lambda: CHECK_PLAYER not in watcher.players, ANSWER_SECONDS)):
            raise Failed(
                f"A bot played, but the log did not show it {'leaving' if is_seen else 'joining'} in a form that "
                "Craftdeck knows, so the list of players is wrong. Report this with the support bundle."
            )
    finally:
        if watcher:  # the sandbox writes a player who has left only at its next save
            with contextlib.suppress(BackupError, ConsoleError, Interrupted):
                trial.outcome_of(minecraft.backups.try_saving(watcher), "Removing what the bot left")
        forget_visitor(minecraft)
    return f"A bot joined {path}, walked and chatted."


def visitor(trial: CheckRun, host: str, port: int) -> Component:
    """It is ready once it has played."""
    cache, version = trial.context.cache, trial.minecraft.version() or ""

    def launch(preparation: Preparation) -> Launch:
        if version and version not in mineflayer_versions(cache, preparation):
            raise Blocked(f"{_UNSUPPORTED} Minecraft {version}.")
        return node_script(_SCRIPT, host, str(port), CHECK_PLAYER, version, cache=cache, preparation=preparation)

    return Component(
        "visitor",
        "check",
        launch,
        ready=re.compile("^Played$"),
        start_timeout=VISIT_SECONDS,
        diagnoses=(Diagnosis(re.compile(r"^Failed: (.{1,300})"), lambda found: f"{found[1].rstrip('.')}."),),
        confinement=trial.confinement("visitor"),
    )


def forget_visitor(minecraft: MinecraftStack) -> None:
    """Also called when the panel starts, in case it was killed during a check."""
    if not minecraft.backups.available:
        return
    watcher, folder = minecraft.live.running(), minecraft.folder
    with contextlib.suppress(ConsoleError, OSError, ValueError):  # the next check or start tries again
        if players.strike(folder.path, "allowed", [CHECK_PLAYER]) and watcher:
            watcher.send("whitelist reload")
        if watcher and watcher.ready:
            round_trip(watcher, ANSWER_SECONDS)  # it saves a player who leaves
        for place in _PLAYER_FOLDERS:
            for file in folder.world.glob(f"{place}/{players.offline_uuid(CHECK_PLAYER)}*"):
                file.unlink()


def _way_in(trial: CheckRun) -> tuple[str, int, str]:
    """The players' gate if it would admit the bot, or else the way that bots take."""
    access, statuses = trial.minecraft.access, trial.context.supervisor.statuses()
    for name, gate in trial.settings.relays.items():
        if isinstance(gate, GateSettings) and statuses[name].wanted:
            if not (status := trial.settled(name)).state.is_up:
                raise Failed(f"The gate {name} is not running, so no player can join. {status.detail}")
            if not (gate.allow_names or gate.allow_addresses):
                return reachable(gate.host), gate.port or trial.settings.minecraft.port, "through the players' gate"
    return access.host, access.port, "the server directly, as bots do"
