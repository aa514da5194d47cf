"""Runs the panel until a signal ends it."""

import gc
import logging
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

from common.errors import Refused
from common.files import NewerFormat
from panel import startup
from panel.deck import Deck
from panel.settings.configuration import Configuration
from panel.settings.environment import read_environment
from supervisor.folder import FolderInUse


def serve() -> int:
    exit_codes: queue.SimpleQueue[int] = queue.SimpleQueue()  # unlike an Event, safe in a signal handler
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number is signal.SIGTERM or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: exit_codes.put(0))
    startup.log_to_console()
    startup.protect_secrets()
    startup.return_freed_memory()
    startup.settle_temporary_folder()
    listening = threading.Event()
    try:
        environment = read_environment(os.environ, Path(".env"))
        os.environ.update(environment)  # libraries read the proxy and hub settings from there
        deck = Deck(Configuration.load(environment), startup.require_free_port, listening)
    except (Refused, FolderInUse, NewerFormat, OSError) as error:
        print(f"Craftdeck cannot start.\n{error}", file=sys.stderr)
        return 2

    def open_the_panel() -> None:
        try:
            from panel.web import launch  # Gradio takes seconds to import, while the world starts

            launch(deck)
            listening.set()
            gc.collect()
            gc.freeze()
            gc.enable()
        except Exception:
            logging.getLogger("panel").exception("The panel cannot be served.")
            exit_codes.put(1)

    # On a thread, so that a signal during those seconds is acted on at once.
    threading.Thread(target=open_the_panel, name="panel-launch", daemon=True).start()
    while exit_codes.empty():  # a blocking wait would sleep through a signal that the kernel gave to another thread
        time.sleep(0.1)
    deck.close()
    return exit_codes.get()
