"""What the panel's process sees to before it starts anything."""

import contextlib
import ctypes
import logging
import os
import queue
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from common.errors import Refused
from common.units import MB
from panel.settings.configuration import DEFAULT_FILE, Configuration
from panel.settings.model import Settings
from supervisor.keeper import tree
from supervisor.ports import holder_of, is_free
from supervisor.spec import Component, Launch, Preparation

_MAX_UNPRINTED_LINES = 10_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


class _Console(logging.Handler):
    """Prints on a thread of its own, since a full pipe on stderr would otherwise stall the supervisor."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_MAX_UNPRINTED_LINES)
        threading.Thread(target=self._print, name="panel-console", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def flush(self) -> None:
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(lambda: not self._lines.unfinished_tasks, timeout=1)

    def _print(self) -> None:
        while True:
            line = self._lines.get()
            with contextlib.suppress(OSError):
                print(line, file=sys.stderr, flush=True)
            self._lines.task_done()


def log_to_console() -> None:
    """The supervisor log goes to stderr too, which is all that a Space's Logs panel shows."""
    console = _Console()
    for package in ("common", "storage", "supervisor", "stacks", "brain", "panel"):
        logger = logging.getLogger(package)
        logger.addHandler(console)
        logger.setLevel(logging.INFO)
        logger.propagate = False


def protect_secrets() -> None:
    """Where there is no Landlock, this alone keeps children from reading our environment and memory."""
    tree.prctl(tree.PR_SET_DUMPABLE, 0)


def private_paths(configuration: Configuration) -> list[Path]:
    """What no confined child may read or write, whether or not it exists yet."""
    store = configuration.settings.backups.folder or configuration.data / "backups"
    settings_file = configuration.sources.environment.get("CRAFTDECK_CONFIG", DEFAULT_FILE)
    return [Path(each).expanduser().absolute() for each in (".env", settings_file, store) if "://" not in str(each)]


def return_freed_memory() -> None:
    """Once glibc has freed a large block, it keeps later ones of up to 32 MB, such as a request's body, for good."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2 * MB)
        mallopt(_M_TRIM_THRESHOLD, 4 * MB)


def settle_temporary_folder() -> None:
    """Python finds it by writing a file, and Gradio asks for it on import. A full disk must not keep the page down."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        tempfile.tempdir = os.environ.get("TMPDIR") or "/tmp"


def require_free_port(settings: Settings) -> None:
    host, port = settings.panel.host, settings.panel.port
    if is_free(port, host):
        return
    if holder := holder_of(port):
        raise Refused(f"Port {port} is already in use by {holder}. Stop that program, or set PORT to another.")
    raise Refused(f"Cannot listen on {host}, port {port}. Check CRAFTDECK_HOST and PORT.")


def after_listening(listening: threading.Event, spec: Component) -> Component:
    """A bot calls the panel's /v1 as soon as it runs, so it is prepared at once but launched when that answers."""

    def launch(preparation: Preparation) -> Launch | None:
        prepared = spec.launch(preparation) if callable(spec.launch) else spec.launch
        while not listening.is_set():
            preparation.wait("Waiting for the panel to open its port.", 0.05)
        return prepared

    return replace(spec, launch=launch) if spec.stack == "bots" else spec
