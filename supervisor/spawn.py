"""The one place where a process is started. The keeper imports it, so it imports little."""

import ctypes
import errno
import os
import subprocess
import threading
from typing import Any, TypedDict

from supervisor import landlock

_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_VERSION = 0x20080522
# With these root gets round Landlock: DAC_READ_SEARCH, SYS_MODULE, SYS_RAWIO, SYS_PTRACE, SYS_ADMIN, PERFMON and BPF.
_WAYS_OUT = sum(1 << number for number in (2, 16, 17, 19, 21, 38, 39))

_libc = ctypes.CDLL(None)


class Order(TypedDict):
    """A command with all that it may have, as `Boundary.order` works it out."""

    command: list[str]
    cwd: str | None
    env: dict[str, str]
    rules: list[tuple[str, int]] | None  # None leaves it the files of the panel's user
    closed_port: int | None
    connects: bool


def spawn(order: Order, nice: int = 0, **options: Any) -> subprocess.Popen[Any]:
    """`options` are Popen's, for its pipes and its session.

    Rights and niceness belong to a thread, so one is made to give them up and start the command. Doing that in the
    child would rule out vfork, which is several times faster than fork.
    """
    outcome: list[subprocess.Popen[Any] | Exception] = []

    def start() -> None:
        try:
            os.nice(nice)
            _give_up_rights(order)
            outcome.append(subprocess.Popen(order["command"], cwd=order["cwd"], env=order["env"], **options))
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=start, name="spawn")
    try:
        thread.start()
    except RuntimeError as error:
        raise BlockingIOError(errno.EAGAIN, "the machine is out of threads") from error
    thread.join()
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _give_up_rights(order: Order) -> None:
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
    _libc.capget(header, sets)
    for index in range(6):  # the low halves of three sets, then their high halves
        sets[index] &= ~(_WAYS_OUT >> 32 * (index // 3))
    _libc.capset(header, sets)
    if landlock.version():
        if order["rules"] is not None:
            landlock.allow_only(order["rules"], connects=order["connects"])
        landlock.set_apart(order["closed_port"])
