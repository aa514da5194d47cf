"""Take checkpoints of one server folder, thin them out, and turn one into a zip file."""

import contextlib
import io
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stacks.backups import archive, contents, saving
from stacks.backups.archive import Manifest, Reason
from stacks.backups.archives import ROUTINE
from stacks.backups.catalog import CheckpointBackup
from stacks.backups.target import Target
from stacks.minecraft.watcher import ServerWatcher
from storage import retention
from storage.capture import Item
from storage.checkpoints import Checkpoint
from storage.errors import BackupError

_ENGINE_WAIT_SECONDS = 600
_WORLD_WAIT_SECONDS = 3
_LEASE_WAIT_SECONDS = 10
_ZIP_PART_BYTES = 1 << 20


class ServerBusy(BackupError):
    pass


def take(target: Target, reason: Reason, label: str | None = None, *, stopped: bool = False) -> CheckpointBackup:
    """`stopped` is for callers who know that the server is down. Otherwise this waits until it is up or down."""
    deadline = time.monotonic() + _LEASE_WAIT_SECONDS
    storage = target.live.context.storage
    while storage.tenure is None and not storage.problems() and time.monotonic() < deadline:
        time.sleep(0.05)  # the panel has only just started
    while True:
        with contextlib.nullcontext() if stopped else target.live.at_rest(target.folder, target.progress):
            pass
        with contextlib.suppress(ServerBusy):
            return _take(target, reason, label, stopped=stopped, always=True)


def take_if_changed(target: Target, reason: Reason, *, stopped: bool = False) -> CheckpointBackup:
    """An idle world stores nothing, and gives its last checkpoint. Raises ServerBusy, and does not wait."""
    return _take(target, reason, None, stopped=stopped, always=False)


def _take(target: Target, reason: Reason, label: str | None, *, stopped: bool, always: bool) -> CheckpointBackup:
    catalog, live = target.catalog, target.live
    with _exclusively(target):
        if not target.position.state.stamp:
            catalog.scan_archives()  # a world's first stamp follows all that the store has
        catalog.engine.scan()
        parent = _parent(target)
        source = contents.source(target.folder, live.context, catalog.archives.folder)
        with catalog.engine.draft(source, parent.checkpoint if parent else None) as draft:
            with _at_rest_now(target, stopped) as running:
                target.require_world(reason, running)
                manifest = target.describe(reason, running).model_copy(update={"label": label and label[:300]})
                with _paused(running, quiet=not always) if running else contextlib.nullcontext():
                    draft.capture.finish()
                about = manifest.model_dump(include={"world_id", "flavour", "version", "reason", "damage", "label"})
                level = contents.read_level(target.folder.world)
                about |= {"folder": target.folder.world.name, "level": level.digest, "ticks": level.ticks}
                unrecorded = target.position.state.unrecorded
                if parent and not (always or unrecorded or draft.is_needed or _differs(parent, manifest, about)):
                    return parent
                stamp = target.next_stamp()
            outline = Checkpoint(stamp=stamp, health=manifest.health, created=manifest.created, about=about)
            checkpoint = catalog.engine.commit(draft, outline)
        catalog.parent = checkpoint.id
        live.context.storage.last_written["checkpoint"] = checkpoint.path
        if unrecorded:
            target.position.update(unrecorded=False)
    return catalog.wrap(checkpoint)


def prune(target: Target) -> None:
    position = target.position.state.stamp
    if not position or not target.may_prune:
        return

    def select(some: Sequence[Checkpoint]) -> list[Checkpoint]:
        deliberate = [each for each in some if each.about.get("reason") not in ROUTINE]
        return retention.thinned(some, target.settings.keep_daily) + deliberate[: retention.KEEP_NEWEST]

    def expired(found: list[Checkpoint]) -> Iterator[Checkpoint]:
        ours = [each for each in found if each.about.get("flavour") == target.folder.flavour]
        for world_id in {each.about.get("world_id") for each in ours}:
            own = [each for each in ours if each.about.get("world_id") == world_id]
            yield from retention.expired(own, position, select)

    with _exclusively(target):
        target.catalog.engine.prune(expired)


@contextlib.contextmanager
def _at_rest_now(target: Target, stopped: bool) -> Iterator[ServerWatcher | None]:
    """It never waits long for the world's lock, whose holder may be waiting to take a checkpoint."""

    def give_up(_: str) -> None:
        raise ServerBusy("The server is starting or stopping.")

    if not target.live.world_lock.acquire(timeout=_WORLD_WAIT_SECONDS):
        give_up("")
    try:
        with contextlib.nullcontext() if stopped else target.live.at_rest(target.folder, give_up) as running:
            yield running
    finally:
        target.live.world_lock.release()


@contextlib.contextmanager
def _paused(running: ServerWatcher, *, quiet: bool) -> Iterator[None]:
    running.saves_quietly = quiet
    try:
        with saving.paused(running.run, quiet=quiet):
            yield
    finally:
        running.saves_quietly = False


@contextlib.contextmanager
def _exclusively(target: Target) -> Iterator[None]:
    if not target.catalog.engine_lock.acquire(timeout=_ENGINE_WAIT_SECONDS):
        raise BackupError("An earlier checkpoint is still being stored. Try again later.")
    try:
        yield
    finally:
        target.catalog.engine_lock.release()


def as_zip(backup: CheckpointBackup, manifest: Manifest | None = None) -> tuple[Manifest, Iterator[bytes]]:
    """An ordinary archive, part by part, with the further worlds added."""
    everything = backup.engine.files(backup.checkpoint)
    files = {name: item for name, item in everything.items() if not name.startswith(f"{contents.FILES}/")}
    count = sum(not name.endswith("/") for name in files)
    manifest = (manifest or backup.manifest).model_copy(update={"files": count})
    return manifest, _zipped(backup, manifest, files)


def _zipped(backup: CheckpointBackup, manifest: Manifest, files: Mapping[str, Item]) -> Iterator[bytes]:
    sink = _Sink()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
        for name, content in backup.engine.read(backup.checkpoint, files):
            if name.endswith("/"):
                zipped.mkdir(name, 0o755)
                continue
            zipped.compresslevel = 0 if name.endswith(".mca") else 1  # chunks are compressed already
            with zipped.open(name, "w", force_zip64=files[name].size > 1 << 30) as entry:
                for piece in content:
                    entry.write(piece)
                    if len(sink.data) > _ZIP_PART_BYTES:
                        yield sink.drain()
    yield sink.drain()


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: Any, /) -> int:
        self.data += data
        return len(data)

    def drain(self) -> bytes:
        data, self.data = bytes(self.data), bytearray()
        return data


def _parent(target: Target) -> CheckpointBackup | None:
    position = target.position.state.stamp
    ours = [each for each in target.catalog.known_checkpoints() if each.manifest.flavour == target.folder.flavour]
    followed = [each for each in ours if position and position.follows(each.stamp)]
    return next((each for each in followed if each.id == target.catalog.parent), followed[0] if followed else None)


def _differs(parent: CheckpointBackup, manifest: Manifest, about: Mapping[str, object]) -> bool:
    """Whether there is news that no file shows."""
    return manifest.health not in (parent.health, "untried") or about["level"] != parent.checkpoint.about.get("level")
