"""Finds every process that descends from a job, wherever it has gone.

Each job is started with a tag in its RLIMIT_RSS, a limit that Linux does not enforce. Descendants inherit it
through setsid, exec and a cleared environment, and it outlives the panel. A stranger with a reused pid lacks it.
"""

import contextlib
import ctypes
import hashlib
import math
import os
import resource
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36

_MARK = 1 << 62  # so large that a program which reads the limit finds no limit in it
_OWNER_BITS, _TIMEOUT_BITS, JOB_BITS = 30, 12, 20
_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")


class Vitals(NamedTuple):
    alive: bool
    cpu_seconds: float  # with its reaped children's
    memory: int


def owner_of(folder: Path) -> int:
    digest = hashlib.sha256(os.fsencode(folder.resolve())).digest()
    return int.from_bytes(digest[:4]) % (1 << _OWNER_BITS)


def new_tag(owner: int, job: int, stop_timeout: float) -> int:
    """The tag holds `stop_timeout`, for a later keeper that finds the job left behind and must stop it."""
    seconds = min(math.ceil(stop_timeout), (1 << _TIMEOUT_BITS) - 1)
    return _MARK | (owner << _TIMEOUT_BITS | seconds) << JOB_BITS | job % (1 << JOB_BITS)


def stop_timeout_of(tag: int) -> int:
    return (tag >> JOB_BITS) % (1 << _TIMEOUT_BITS)


@contextlib.contextmanager
def wearing(tag: int) -> Iterator[None]:
    """A child that is started meanwhile inherits the tag. Setting it in the child would rule out the faster vfork."""
    soft, hard = resource.getrlimit(resource.RLIMIT_RSS)
    with contextlib.suppress(OSError, ValueError):  # under a lower hard limit, only the command's own pid is known
        resource.setrlimit(resource.RLIMIT_RSS, (tag, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_RSS, (soft, hard))


def tagged(owner: int) -> dict[int, list[int]]:
    """Tag -> pids, for all processes of this owner."""
    prefix = new_tag(owner, 0, 0) >> (_TIMEOUT_BITS + JOB_BITS)
    found = defaultdict(list)
    for entry in os.listdir("/proc"):  # noqa: PTH208 - this runs on every exit, and Path objects triple its cost
        if not entry.isdigit():
            continue
        try:
            tag = resource.prlimit(int(entry), resource.RLIMIT_RSS)[0]
        except OSError:
            continue
        if tag >> (_TIMEOUT_BITS + JOB_BITS) == prefix:
            found[tag].append(int(entry))
    return dict(found)


def vitals(pid: int) -> Vitals:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123 - as above
            fields = file.read(4096).rpartition(b")")[2].split()
        # A zombie with threads left has not yet let go of its ports and locks.
        alive = fields[0] not in b"ZX" or int(fields[17]) > 1
        return Vitals(alive, sum(map(int, fields[11:15])) / _TICKS, int(fields[21]) * _PAGE)
    except (OSError, IndexError):
        return Vitals(False, 0, 0)


def cpu_waits(pids: Iterable[int]) -> dict[int, float]:
    """For each of their threads, the seconds for which it was ready to run and had no core."""
    waits = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with contextlib.suppress(OSError):
                    waits[int(thread.name)] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits


def living(pids: Iterable[int]) -> list[int]:
    return [pid for pid in pids if vitals(pid).alive]


def send(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            os.kill(pid, signal.SIGCONT)  # a stopped process cannot act on a request to end


def prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
