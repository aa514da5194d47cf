"""Replace several folders and files as one, even if the panel is killed halfway.

Each replacement is built beside its target. The journal commits them all: until it says so nothing has changed, and
from then on whoever finds it finishes the renames.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common.files import load_json, save_json

_JOURNAL_FORMAT = 1


class Stage:
    def __init__(self, journal: Path) -> None:
        self.targets: dict[Path, Path] = {}  # each with the place to build its replacement; none there removes it
        self._journal = journal

    def add(self, targets: Iterable[Path]) -> None:
        new = {target: _staged(target) for target in targets if target not in self.targets}
        self.targets |= new
        save_json(self._journal, _JOURNAL_FORMAT, {"staged": list(map(str, self.targets))})
        _clear(new)

    def write(self, target: Path, content: bytes | None) -> Path:
        """None removes it. Returns where its replacement is built."""
        self.add([target])
        if content is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            self.targets[target].write_bytes(content)
        return self.targets[target]

    def clear(self) -> None:
        _clear(self.targets)
        self.targets = {}

    def commit(self) -> None:
        """On an error nothing changes."""
        plan = {str(target): staged.exists() for target, staged in self.targets.items()}
        _sync(path for staged in self.targets.values() for path in (staged, staged.parent, *staged.rglob("*")))
        save_json(self._journal, _JOURNAL_FORMAT, {"replaced": plan})
        _sync([self._journal.parent])
        done: list[tuple[Path, Path]] = []
        try:
            _carry_out(plan, done)
        except OSError:
            for source, destination in reversed(done):
                destination.rename(source)
            self._journal.unlink()
            raise
        _close(self._journal, plan)


@contextlib.contextmanager
def staging(journal: Path) -> Iterator[Stage]:
    recover(journal)
    stage = Stage(journal)
    try:
        yield stage
    finally:
        if not is_unfinished(journal):
            stage.clear()
            journal.unlink(missing_ok=True)


def is_unfinished(journal: Path) -> bool:
    return "replaced" in load_json(journal, _JOURNAL_FORMAT)


def recover(journal: Path) -> None:
    """Finish a swap that was committed, or else remove what was built for one."""
    content = load_json(journal, _JOURNAL_FORMAT)
    if plan := content.get("replaced"):
        _carry_out(plan, [])
    if content:
        _close(journal, plan or content.get("staged", ()))


def _staged(target: Path) -> Path:
    return target.with_name(f".{target.name}.incoming")


def _displaced(target: Path) -> Path:
    return target.with_name(f".{target.name}.outgoing")


def _clear(targets: Iterable[Path]) -> None:
    for path in (beside(target) for target in targets for beside in (_staged, _displaced)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif os.path.lexists(path):
            path.unlink()


def _carry_out(plan: Mapping[str, bool], done: list[tuple[Path, Path]]) -> None:
    for name, replaced in plan.items():
        target = Path(name)
        if replaced and not _staged(target).exists():
            continue  # already in place
        for source, destination in ((target, _displaced(target)), (_staged(target), target)):
            if os.path.lexists(source):
                source.rename(destination)
                done.append((source, destination))


def _close(journal: Path, targets: Iterable[str]) -> None:
    paths = list(map(Path, targets))
    _sync(path.parent for path in paths)
    _clear(paths)
    journal.unlink()
    _sync([journal.parent])


def _sync(paths: Iterable[Path]) -> None:
    def sync(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    with ThreadPoolExecutor(8, "sync") as pool:
        list(pool.map(sync, filter(Path.exists, set(paths))))
