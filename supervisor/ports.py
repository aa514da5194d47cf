"""Free ports, and who holds the others."""

import contextlib
import random
import socket
from pathlib import Path

import psutil

from common.files import load_json, save_json

FORMAT = 1
# Below the range from which Linux numbers outgoing connections, one of which could take the port during a restart.
_PRIVATE_PORTS = range(26_000, 32_768)

_chosen: dict[Path, int] = {}  # so that a port which a full disk cannot hold stays the same


def is_free(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError:
            return False
    return True


def stable_port(file: Path) -> int:
    """A loopback port that was free when first chosen, and is the same on every later call."""
    port = load_json(file, FORMAT).get("port")
    if not isinstance(port, int):
        unused = (port for port in random.sample(_PRIVATE_PORTS, len(_PRIVATE_PORTS)) if port not in _chosen.values())
        port = _chosen.get(file) or next(filter(is_free, unused))
        with contextlib.suppress(OSError):  # a full disk must not keep the panel from starting
            save_json(file, FORMAT, {"port": port})
    _chosen[file] = port
    return port


def holder_of(port: int) -> str | None:
    """The program that listens on a port, in words; None if none does."""
    with contextlib.suppress(psutil.Error, OSError):
        for connection in psutil.net_connections("inet"):
            if connection.laddr and connection.laddr.port == port and connection.status in ("LISTEN", "NONE"):
                pid = connection.pid
                return f"{psutil.Process(pid).name()} (pid {pid})" if pid else "another program"
    return None
