"""Makes reports, remembers when each person last looked in, and sends the daily one."""

import contextlib
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from datetime import time as time_of_day
from typing import NamedTuple
from zoneinfo import ZoneInfo

from common.files import NewerFormat, load_json, save_json
from common.threads import Chore
from common.units import DAY
from panel.history_series import Series
from panel.report import Report, World, gather
from panel.settings.model import AlertSettings
from stacks.backups.risks import Safety
from stacks.context import Context
from supervisor.core import SELF

FORMAT = 1
AWAY_SECONDS = 60.0  # a shorter absence is no absence
UNREAD_SECONDS = 1800  # after a shorter visit than this, its report is part of the next, unless it was dismissed
DAILY_CHECK_SECONDS = 30.0  # also the time that the history has to come back after a wipe
_SENT = "The daily report was sent."


class Visit(NamedTuple):
    left: float
    came: float
    seen: float


class Reporter:
    def __init__(
        self,
        context: Context,
        series: Series,
        safety: Callable[[], Safety | None],
        settings: Callable[[], AlertSettings],
        address: Callable[[], str],
    ) -> None:
        self._supervisor, self._series, self._safety = context.supervisor, series, safety
        self._settings, self._address = settings, address
        self._file = context.data / "state" / "visits.json"
        self._visits: dict[str, Visit] = {}
        self._saved_at = self._sent_at = 0.0
        self._lock = threading.Lock()
        self._daily = Chore("daily report", self._send_if_due, DAILY_CHECK_SECONDS)
        self._daily.start()

    def load(self) -> None:
        with self._lock, contextlib.suppress(NewerFormat, OSError, TypeError):
            stored = {name: Visit(*times) for name, times in load_json(self._file, FORMAT).get("visits", {}).items()}
            self._visits = stored | self._visits

    def close(self) -> None:
        self._daily.close()
        with self._lock:
            self._save()

    def world(self) -> World | None:
        return World(safety.is_safe, safety.text) if (safety := self._safety()) else None

    def report(self, since: float) -> Report:
        self._series.record_spending(end_minute=True)
        until = time.time()
        self._supervisor.history.flush()
        return gather(self._supervisor.history, since, until, self.world())

    def visit(self, name: str) -> Visit:
        """This person has the page open. Somebody who has never been here gets the last day."""
        with self._lock:
            now = time.time()
            last = self._visits.get(name) or Visit(0, 0, now - DAY)
            if is_back := now - last.seen > AWAY_SECONDS:
                is_unread = last.left < last.came and now - last.came < UNREAD_SECONDS
                last = Visit(last.left if is_unread else last.seen, now, now)
            self._visits[name] = visit = last._replace(seen=now)
            if is_back or now - self._saved_at > AWAY_SECONDS:
                self._save()
        return visit

    def dismiss(self, name: str) -> None:
        with self._lock:
            self._visits[name] = Visit(*[time.time()] * 3)
            self._save()

    def _save(self) -> None:
        self._saved_at = time.time()
        if self._visits:
            with contextlib.suppress(OSError):  # a full disk must not keep the page down
                save_json(self._file, FORMAT, {"visits": self._visits})

    def _send_if_due(self) -> None:
        """One that was missed while the panel was down is sent late."""
        if not (settings := self._settings()).report_at or not settings.urls:
            return
        now = datetime.now(zone := ZoneInfo(settings.timezone))
        due = datetime.combine(now, time_of_day.fromisoformat(settings.report_at), zone)
        due -= timedelta(days=due > now)
        sent = self._supervisor.history.events(_SENT, SELF, "note", limit=1)
        last = max([self._sent_at, *(event.time for event in sent)])
        if last >= due.timestamp():
            return
        report = self.report(max(last, time.time() - 7 * DAY) if last else time.time() - DAY)
        lines = [
            f"{datetime.fromtimestamp(line.time, zone):%a %H:%M} {line.text}" if line.time else line.text
            for line in report.lines
        ]
        calm = [] if report.outages else ["Nothing went down."]
        since = f"Since {datetime.fromtimestamp(report.since, zone):%a %H:%M %Z}: {self._address()}"
        # The world comes first, since a long report is cut short.
        first, rest = (lines[-1:], lines[:-1]) if report.world else ([], lines)
        self._supervisor.alerts.announce("daily report", "\n".join([since, *first, *calm, *rest]))
        self._sent_at = time.time()
        self._supervisor.record(SELF, _SENT)
