"""Work on a thread of its own, which does not keep the program from ending."""

import logging
import threading
import time
from collections.abc import Callable

_logger = logging.getLogger(__name__)


class Chore:
    """Calls `work` after `every` seconds of rest, or sooner when woken, and at least `pause` seconds apart."""

    def __init__(self, name: str, work: Callable[[], object], every: float, pause: float = 0) -> None:
        self.is_closed = False
        self._due = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work, every, pause), name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if not self.is_closed:
            self._due.set()

    def close(self) -> None:
        """If it has been woken, that call is still made."""
        self.is_closed = True

    def _run(self, work: Callable[[], object], every: float, pause: float) -> None:
        while self._due.wait(every) or not self.is_closed:
            self._due.clear()
            try:
                work()
            except Exception:
                _logger.exception("Internal error in the thread %s", self._thread.name)
            time.sleep(pause)
