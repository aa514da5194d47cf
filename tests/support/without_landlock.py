"""`python without_landlock.py COMMAND...` runs it as on a kernel that lacks Landlock, by a seccomp filter."""

import ctypes
import errno
import os
import struct
import sys

LOAD_NUMBER, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x50000, 0x7FFF0000
CREATE_RULESET, SET_SECCOMP, NO_NEW_PRIVS = 444, 22, 38

steps = [
    (LOAD_NUMBER, 0, 0, 0),
    (IF_EQUAL, 0, 1, CREATE_RULESET),
    (RETURN, 0, 0, FAIL | errno.ENOSYS),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert libc.prctl(SET_SECCOMP, ctypes.c_ulong(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
