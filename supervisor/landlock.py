"""Linux's Landlock, with which a thread gives up rights for itself and all that it starts. It needs no privilege.

Whatever its rules, a process under Landlock cannot read the environment or memory of a process outside them.
"""

import contextlib
import ctypes
import functools
import os
import stat
import struct
from collections.abc import Iterable

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_DIR, REMOVE_FILE = (1 << bit for bit in range(6))
MAKE_CHAR, MAKE_DIR, MAKE_REG, MAKE_SOCK, MAKE_FIFO, MAKE_BLOCK, MAKE_SYM = (1 << bit for bit in range(6, 13))
REFER, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = (1 << bit for bit in range(13, 17))

# The versions of Landlock that brought each feature. The first forbade every move between folders, so it is no use.
USABLE, WITH_TRUNCATE, WITH_PORTS, WITH_SIGNALS, WITH_SOCKETS = 2, 3, 4, 6, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on every processor
_ASK_VERSION = 1
_PATH_RULE, _PORT_RULE = 1, 2
_CONNECT_TCP = 2
_SCOPES = 0b11  # signals and abstract sockets reach only its own processes
_OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX

_libc = ctypes.CDLL(None, use_errno=True)


@functools.cache
def version() -> int:
    """0 where the kernel lacks Landlock, or a container forbids it."""
    found: int = _libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)
    return found if found >= USABLE else 0


def allow_only(rules: Iterable[tuple[str, int]], *, connects: bool) -> None:
    """Each rule gives rights at and beneath a path that holds no link. One whose path is gone gives none."""
    handled = TRUNCATE - 1 | TRUNCATE * (version() >= WITH_TRUNCATE) | RESOLVE_UNIX * (version() >= WITH_SOCKETS)
    ports = _CONNECT_TCP * (not connects and version() >= WITH_PORTS)
    ruleset = _create(handled, ports=ports, scopes=_SCOPES * (version() >= WITH_SIGNALS))
    try:
        for path, rights in rules:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                _allow(ruleset, path, rights & handled)
        _call(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def set_apart(closed_port: int | None) -> None:
    """Take away no right to a file, but only the sight of other processes, and connections to this TCP port."""
    _call(_RESTRICT_SELF, _all_but(closed_port if version() >= WITH_PORTS else None), 0)


@functools.cache
def _all_but(closed_port: int | None) -> int:
    """Rules can only allow, so closing one port takes a rule for each of the others. They are made once."""
    ruleset = _create(REFER, ports=_CONNECT_TCP if closed_port else 0)
    _allow(ruleset, "/", REFER)  # which every ruleset would otherwise deny
    for port in range(1 << 16) if closed_port else ():
        if port != closed_port:
            _call(_ADD_RULE, ruleset, _PORT_RULE, struct.pack("=QQ", _CONNECT_TCP, port), 0)
    return ruleset


def _create(files: int, *, ports: int = 0, scopes: int = 0) -> int:
    attributes = struct.pack("=QQQ", files, ports, scopes)  # an older kernel accepts the zeros that it does not know
    return _call(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _OF_A_FILE
        _call(_ADD_RULE, ruleset, _PATH_RULE, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _call(number: int, *arguments: object) -> int:
    result: int = _libc.syscall(number, *arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock refused to confine it: {os.strerror(ctypes.get_errno())}")
    return result
