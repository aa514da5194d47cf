import socket
import time
from collections import deque

import psutil


def wait_for(condition, timeout=30, what=None):
    """Poll until `condition()` is truthy and return its value. `what` (text or a function) explains a time-out."""
    began = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - began) > timeout:
            raise AssertionError(f"not within {timeout} s: {what() if callable(what) else what or condition}")
        # A quick poll of a long wait would take the CPU from what it waits for.
        time.sleep(min(0.02 + waited / 20, 0.3))
    return value


_given_ports = deque(maxlen=1000)


def free_port():
    """Never one that was just given out, since that may not be bound yet."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if (port := listener.getsockname()[1]) in _given_ports:
            return free_port()
    _given_ports.append(port)
    return port


_held = socket.socket()
_held.bind(("127.0.0.1", 0))
# Refuses every connection. A port that is merely free may be taken by another test's server.
NOWHERE = f"127.0.0.1:{_held.getsockname()[1]}"


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
