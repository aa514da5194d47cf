"""What `craftdeck join --memory` runs: llama.cpp's RPC server, as a child that ends with the command."""

import math
import secrets
import subprocess
import time
from importlib.metadata import PackageNotFoundError
from typing import Any
from urllib.parse import urlsplit

import psutil
from pydantic import ValidationError

from brain.local.api import Loan, engine_version
from brain.resources import memory_limit
from common.network import is_loopback
from common.units import MB
from panel.api.client import REFUSED, fail
from stacks.brain import TUNING
from stacks.context import python_module
from supervisor import direct

_GRACE_SECONDS = 10


class Lender:
    def __init__(self, megabytes: int, address: str, ttl: float, panel_url: str) -> None:
        if megabytes * MB > memory_limit():
            fail(f"--memory is in MB, and this machine has only {memory_limit() // MB}.", REFUSED)
        try:
            self._loan = Loan(address=address, memory_bytes=megabytes * MB, ttl=ttl, version=engine_version())
        except PackageNotFoundError:
            fail("Lending memory needs llama-cpp-python. Run `make install` in a checkout.", REFUSED)
        except ValidationError as error:
            fail(f"--listen {error.errors()[0]['ctx']['error']}.", REFUSED)
        if is_loopback(address.partition(":")[0]) and not is_loopback(urlsplit(panel_url).hostname or ""):
            fail(
                f"A panel on another machine cannot reach {address}. Give --listen this machine's address on a private "
                "network. Anyone who reaches that port can run code here.",
                REFUSED,
            )
        self._process: subprocess.Popen[bytes] | None = None
        self._dropped_at = math.inf

    def renew(self) -> None:
        """The panel has taken a heartbeat."""
        self._dropped_at = time.monotonic() + self._loan.ttl + _GRACE_SECONDS

    def offer(self) -> dict[str, Any]:
        """What to register. Starts the server if it is not running."""
        # If the panel lost power, its connection would hold the server and the memory for ever.
        if not self._process or self._process.poll() is not None or time.monotonic() > self._dropped_at:
            self.close()
            self._start()
        return self._loan.model_dump()

    def close(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
        self._process = None

    def _start(self) -> None:
        self._loan.run, self._dropped_at = secrets.token_hex(8), math.inf
        launch = python_module("brain.local.rpc", self._loan.address, env=TUNING)
        # In a session of its own, since Ctrl-C must reach the command first, which tells the panel.
        self._process = process = direct.start(launch, stdin=subprocess.PIPE, start_new_session=True)
        while process.poll() is None:
            if any(each.status == psutil.CONN_LISTEN for each in psutil.Process(process.pid).net_connections()):
                return
            time.sleep(0.1)
        fail("The RPC server did not start.", REFUSED)
