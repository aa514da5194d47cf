"""The store: a backup is taken and read back, and a second server runs on a copy of it."""

import contextlib
import shutil
from dataclasses import replace
from pathlib import Path

from jinja2.filters import do_filesizeformat as spoken_size

from common.files import files_under
from common.units import MB
from panel.check.player import visitor
from panel.check.report import Failed, Skipped
from panel.check.server import require_no_damage
from panel.check.trial import CheckRun
from stacks.minecraft import properties
from stacks.minecraft.compatibility import Compatibility
from stacks.minecraft.folder import LOOPBACK, ServerFolder
from stacks.minecraft.java_server import java_launch
from stacks.minecraft.runnable import PROGRAM_FOLDERS
from stacks.minecraft.watcher import ServerWatcher
from stacks.sandbox import sandbox_launch
from storage.errors import BackupError, explain
from supervisor.ports import stable_port
from supervisor.spec import Component, Launch, Preparation, Run, Stop

HEAP_MB = 1536  # for one player
SPARE_BYTES = 512 * MB  # of memory and of disk, which stay the real server's

_BYTES_OF_SANDBOX = 500 * MB  # with the bot
_BYTES_BESIDE_HEAP = 700 * MB
_PRIVATE = {
    "server-ip": LOOPBACK,
    "view-distance": "4",
    **dict.fromkeys(("online-mode", "white-list", "enable-rcon", "enable-query", "management-server-enabled"), "false"),
}


def check_backup(trial: CheckRun) -> str:
    backups = trial.minecraft.backups
    _require_world(trial)
    try:
        backup = trial.outcome_of(backups.verify(), "Taking a backup, and reading it back")
    except (BackupError, OSError) as error:
        raise Failed(explain(error)) from error
    taken = f"A backup of {spoken_size(backup.size)} was taken and read back"
    if trial.minecraft.in_force.would_be_wiped():
        raise Failed(f"{taken}, but it lies on this Space's disk, which is wiped. Set BACKUP_DIR to a bucket.")
    return f"{taken} from the {'store' if trial.settings.backups.folder else 'data folder'}."


def check_restore(trial: CheckRun) -> str:
    minecraft = trial.minecraft
    _require_world(trial)
    _require_room(trial)
    copy, watchers = ServerFolder(trial.folder / "server", minecraft.folder.flavour), list[ServerWatcher]()
    try:
        trial.outcome_of(minecraft.backups.drill_copy(copy.path), "Restoring a backup into a scratch folder")
        port = _make_private(copy, minecraft.folder)
    except (BackupError, OSError) as error:
        raise Failed(f"The backup could not be restored. {explain(error)}") from error

    def watch(run: Run) -> ServerWatcher:
        watchers.append(ServerWatcher(run, copy, (), lambda _: None))
        return watchers[0]

    trial.progress("Starting a second server on the copy")
    visited = ""
    try:
        with trial.running(replace(_second_server(trial, copy), watcher=watch)):
            trial.progress("A bot is visiting the copy")
            # A server reads little of its world until a player joins. Whether one can is the player step's question.
            with contextlib.suppress(Failed), trial.running(visitor(trial, LOOPBACK, port)):
                visited = ", loaded the land around a bot,"
    except Failed as failure:
        raise Failed(f"A second server did not start on the backup. {failure}") from None
    require_no_damage(watchers[0], "A second server on the backup")
    minecraft.backups.drill_passed()
    return f"A second server started on a copy from the backup{visited} and reported no damage."


def _require_world(trial: CheckRun) -> None:
    trial.server()
    if not trial.minecraft.backups.available:
        raise Skipped("The server runs elsewhere, so it has no backups here.")
    if not trial.minecraft.folder.has_world():
        raise Skipped("There is no world yet.")


def _require_room(trial: CheckRun) -> None:
    context, minecraft = trial.context, trial.minecraft
    memory = context.supervisor.usage.free_memory(context.memory_limit)
    wanted = _heap_mb(trial) * MB + _BYTES_BESIDE_HEAP if minecraft.flavour.java else _BYTES_OF_SANDBOX
    size = sum(map(_size_of, files_under(minecraft.folder.path)))
    for what, free, needed in (("memory", memory, wanted), ("disk", shutil.disk_usage(context.data).free, size)):
        if free < needed + SPARE_BYTES:
            raise Skipped(
                f"A second server needs {(needed + SPARE_BYTES) / MB:,.0f} MB of {what}, "
                f"and {free / MB:,.0f} MB are free."
            )


def _size_of(path: Path) -> int:
    try:
        return path.lstat().st_size
    except FileNotFoundError:  # the server is running
        return 0


def _heap_mb(trial: CheckRun) -> int:
    return min(trial.minecraft.in_force.heap_mb, HEAP_MB)


def _make_private(copy: ServerFolder, real: ServerFolder) -> int:
    """Returns its port. Plugins are left out, since they would act on the real databases and chat rooms."""
    shutil.rmtree(copy.path / "plugins", ignore_errors=True)
    # No backup holds what a server downloads at its first start, and the copy has no network.
    for name in (*PROGRAM_FOLDERS, ".fabric"):
        if (real.path / name).is_dir() and not (copy.path / name).exists():
            shutil.copytree(real.path / name, copy.path / name, symlinks=True)
    port = stable_port(copy.path.with_name("port.json"))
    properties.update(copy.properties_file, {**_PRIVATE, "server-port": str(port)})
    if real.eula_accepted():
        copy.accept_eula()
    return port


def _second_server(trial: CheckRun, copy: ServerFolder) -> Component:
    settings, cache, flavour = trial.settings.minecraft, trial.context.cache, trial.minecraft.flavour

    def launch(preparation: Preparation) -> Launch:
        if flavour.built_in:
            return sandbox_launch(copy.path, cache, preparation)
        heap, anything = _heap_mb(trial), Compatibility()
        java = java_launch(
            settings,
            copy,
            cache=cache,
            heap=heap,
            preparation=preparation,
            back_up=lambda: None,
            compatibility=anything,
        )
        return replace(java, env=settings.env)

    return Component(
        "copy",
        "check",
        launch,
        ready="watcher",
        start_timeout=settings.start_timeout or flavour.start_timeout,
        stop=Stop("stop", timeout=30),
        nice=10,
        confinement=replace(trial.confinement("copy", copy.path), connects=False),
    )
