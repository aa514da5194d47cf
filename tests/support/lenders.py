"""A panel whose model is split, and the commands that lend it memory."""

import contextlib
import sys

import psutil

from tests.support.panel import NO_GAME, ROOT, Panel
from tests.support.waiting import free_port

PASSWORD = "a-long-password"


def split_brain(folder, model, **settings):
    brain = {"server_only": False, "main": {"path": str(model)}, "embed": {"enabled": False}, "split": "main"}
    return Panel(folder, {**NO_GAME, "brain": brain | settings}, env={"PANEL_PASSWORD": PASSWORD})


@contextlib.contextmanager
def lending(panel, name, megabytes, *arguments):
    own = ["--name", name, "--memory", str(megabytes), "--listen", f"127.0.0.1:{free_port()}", *arguments]
    command = [sys.executable, ROOT / "app.py", "join", panel.url, *own]
    with psutil.Popen(command, env={"PANEL_PASSWORD": PASSWORD}, cwd=panel.folder) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def model_of(panel):
    return panel.get("/v1/status").json()["models"][0]


def holders(panel):
    """The machines that hold layers of `main`."""
    return [part["machine"] for part in model_of(panel)["split"] if part["layers"]]
