"""What this process may really use, which in a container is less than the host has."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil


def cpu_budget(root: Path = Path("/")) -> int:
    """The smaller of CPU affinity and the cgroup quota, rounded down, and at least 1."""
    cores = len(os.sched_getaffinity(0))
    return max(1, int(min(cores, cpu_quota(root) or cores)))


def cpu_quota(root: Path = Path("/")) -> float | None:
    """The cores that the cgroup allows, or None if it sets no limit."""
    limits = (
        _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        for folder in _cgroup_folders(root, "cpu")
    )
    return min((limit[0] / limit[1] for limit in limits if len(limit) == 2), default=None)


def memory_limit(root: Path = Path("/")) -> int:
    """Bytes: the smaller of the machine's memory and the cgroup limit."""
    limits = [int(psutil.virtual_memory().total)]
    for folder in _cgroup_folders(root, "memory"):
        limits += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(limits)


def _cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    """Our cgroup and all above it, for v2 and v1: a limit on any of them binds."""
    unified = root / "sys/fs/cgroup"
    yield from (unified, unified / controller)  # a container sees its own group mounted at the top
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            mount = unified / controller if controllers else unified
            yield from (mount / part for part in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The positive numbers in the files, or none if any of them says "no limit" (`max` or -1)."""
    words = [word for file in files for word in _read(file).split()]
    return [int(word) for word in words] if all(word.isdigit() and int(word) for word in words) else []


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
