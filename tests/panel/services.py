"""Small services for a panel under test."""

import sys

from tests.support.panel import NO_GAME

MARKUP = '<img src=x onerror="window.broken=1"> <b>bold</b> ${window.broken=1} {{value}} [red]x[/red]'
ECHO = {
    "command": [sys.executable, "-Sc", "print('ready')\nwhile True: print('heard', input())"],
    "ready": {"log": "ready"},
}
SERVICES = {
    **NO_GAME,
    "services": {
        "echo": ECHO,
        "follower": {"command": ["sleep", "600"], "needs": ["echo"]},
        "broken": {"command": ["no-such-program"], "autostart": False},
    },
}
