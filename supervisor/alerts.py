"""Tells the operator of trouble through apprise, on a thread of its own."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from supervisor.logs import covered
from supervisor.unit import Alert

MAX_ALERTS_AN_HOUR = 60
MAX_WAITING = 100


class Alerts:
    def __init__(self, on_trouble: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._on_trouble = on_trouble
        self._clock = clock
        self._urls: Sequence[str] = ()
        self._repeat_after = 0.0
        self._last_sent: dict[tuple[str, Alert], float] = {}
        self._unresolved: set[str] = set()
        self._recent: deque[float] = deque(maxlen=MAX_ALERTS_AN_HOUR)
        self._lock = threading.Lock()
        self._waiting: queue.Queue[tuple[str, str] | None] = queue.Queue(MAX_WAITING)
        threading.Thread(target=self._deliver, name="supervisor-alerts", daemon=True).start()

    def configure(self, urls: Sequence[str], repeat_after: float) -> None:
        """The same kind of alert for the same component is sent at most once in `repeat_after` seconds."""
        self._urls, self._repeat_after = urls, repeat_after

    def send(self, name: str, alert: Alert, text: str) -> None:
        with self._lock:
            if self._urls and self._admit(name, alert):
                with contextlib.suppress(queue.Full):
                    self._waiting.put_nowait((f"Craftdeck: {name}: {alert}", covered(text)))

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._waiting.put_nowait(None)

    def _admit(self, name: str, alert: Alert) -> bool:
        now = self._clock()
        if len(self._recent) == MAX_ALERTS_AN_HOUR and now - self._recent[0] < 3600:
            return False
        if alert is Alert.RECOVERED:
            # Exactly one follows each trouble that the operator heard of.
            if name not in self._unresolved:
                return False
            self._unresolved.remove(name)
        elif now - self._last_sent.get((name, alert), float("-inf")) < self._repeat_after:
            return False
        else:
            self._last_sent[name, alert] = now
            self._unresolved.add(name)
        self._recent.append(now)
        return True

    def _deliver(self) -> None:
        while message := self._waiting.get():
            import apprise  # slow to import, and most panels never alert

            try:
                # Marked as text, so that services which take markup escape it.
                notifier = apprise.Apprise(list(self._urls))
                sent = bool(notifier.notify(title=message[0], body=message[1], body_format=apprise.NotifyFormat.TEXT))
            except Exception:  # its plugins raise anything, and their messages may hold the address's secret
                sent = False
            if not sent:
                self._on_trouble(f"The alert “{message[0]}” could not be delivered. Check ALERT_URLS.")
