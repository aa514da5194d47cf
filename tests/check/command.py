import subprocess
import sys

from tests.support.panel import ROOT


def craftdeck(panel, *words):
    """The command line, in the panel's folder and with its variables."""
    command = [sys.executable, ROOT / "app.py", *words]
    return subprocess.run(command, cwd=panel.folder, env=panel.env, capture_output=True, text=True, timeout=900)
