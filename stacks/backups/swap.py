"""Replace several folders and files as one, even if the panel is killed halfway.

Each replacement is built beside its target. Writing the journal commits them all: until then nothing has changed, and
from then on whoever finds the journal finishes the renames.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from common.files import load_json, save_json

_JOURNAL_FORMAT = 1


def staged(target: Path) -> Path:
    """Where to build the replacement for `target`."""
    return target.with_name(f".{target.name}.incoming")


def _displaced(target: Path) -> Path:
    return target.with_name(f".{target.name}.outgoing")


def clear(targets: Iterable[Path]) -> None:
    """Remove what lies beside the targets. Only while no journal is open."""
    for target in targets:
        for path in (staged(target), _displaced(target)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def commit(journal: Path, targets: Iterable[Path]) -> None:
    """Put the staged replacements in place, and remove the targets that have none. On an error nothing changes."""
    plan = {str(target): staged(target).exists() for target in targets}
    _sync(Path(target).parent for target in plan)
    save_json(journal, _JOURNAL_FORMAT, {"replaced": plan})
    _sync([journal.parent])
    done: list[tuple[Path, Path]] = []
    try:
        _carry_out(plan, done)
    except OSError:
        for source, destination in reversed(done):
            destination.rename(source)
        journal.unlink()
        raise
    _close(journal, plan)


def recover(journal: Path) -> bool:
    """Finish a swap that was cut short. False if there was none."""
    plan = load_json(journal, _JOURNAL_FORMAT).get("replaced")
    if plan:
        _carry_out(plan, [])
        _close(journal, plan)
    return bool(plan)


def _carry_out(plan: Mapping[str, bool], done: list[tuple[Path, Path]]) -> None:
    for name, replaced in plan.items():
        target = Path(name)
        if replaced and not staged(target).exists():
            continue  # already in place
        for source, destination in ((target, _displaced(target)), (staged(target), target)):
            if source.exists():
                source.rename(destination)
                done.append((source, destination))


def _close(journal: Path, plan: Mapping[str, bool]) -> None:
    _sync(Path(target).parent for target in plan)
    journal.unlink()
    _sync([journal.parent])
    clear(map(Path, plan))


def _sync(folders: Iterable[Path]) -> None:
    for folder in filter(Path.is_dir, set(folders)):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
