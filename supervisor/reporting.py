"""For children: send structured messages to the component's Watcher, apart from the log.

The channel is a pipe that takes one JSON object a line, of at most MAX_REPORT_BYTES.
"""

import contextlib
import json
import os
import threading
from collections.abc import Mapping
from typing import Any

REPORT_FD_VARIABLE = "CRAFTDECK_REPORT_FD"
MAX_REPORT_BYTES = 1 << 20

_lock = threading.Lock()


def report(message: Mapping[str, Any]) -> None:
    """Does nothing when the process runs without a supervisor, or the supervisor is gone."""
    descriptor = os.environ.get(REPORT_FD_VARIABLE)
    if descriptor is None:
        return
    data = json.dumps(message, separators=(",", ":")).encode() + b"\n"
    with _lock, contextlib.suppress(BrokenPipeError):
        while data:
            data = data[os.write(int(descriptor), data) :]
