"""One life of the bot's process, from a started body to the report of why it ended."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from common.files import NewerFormat
from stacks.bots.player import endings
from stacks.bots.player.body_link import Disconnected, Pipes
from stacks.bots.player.brain_client import BrainClient
from stacks.bots.player.journal import one_line
from stacks.bots.player.live_settings import SETTINGS_VARIABLE, LiveSettings
from stacks.bots.player.memory import Memory
from stacks.bots.player.mind import Mind
from supervisor.reporting import report

# When the server went down, the supervisor stops the bot within this time, and no crash is counted against it.
GRACE_SECONDS = 1


def run(name: str, folder: Path, brain_url: str, token: str, key: str, process: "subprocess.Popen[bytes]") -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    pipes = Pipes(process)
    threading.Thread(target=_read_console, args=(pipes, key), daemon=True).start()
    try:
        settings = LiveSettings(**json.loads(os.environ[SETTINGS_VARIABLE]))
        mind = Mind(name, pipes, Memory(folder), BrainClient(brain_url, token), settings)
        print(f"{name} is in the world", flush=True)
        try:
            mind.play()
        finally:
            mind.journal.save()
    except NewerFormat as error:
        _report_end(str(error), needs_operator=True)
    except Disconnected as cause:
        _report_end(*endings.explain(name, one_line(str(cause))))
    return 1


def _report_end(why: str, needs_operator: bool) -> None:
    print(why, flush=True)
    if not needs_operator:
        report({"left": why})
        time.sleep(GRACE_SECONDS)
    report({"blocked" if needs_operator else "failed": why})
    time.sleep(GRACE_SECONDS)  # lets the supervisor act on the report before it sees the exit


def _read_console(pipes: Pipes, key: str) -> None:
    # Not sys.stdin, whose lock this thread would still hold when the interpreter shuts down.
    with open(sys.stdin.fileno(), errors="replace", closefd=False) as console:
        for line in console:
            pipes.inbox.put(json.loads(line.removeprefix(key)) if line.startswith(key) else {"order": line.strip()})
    pipes.inbox.put({"left": "the panel is gone"})
