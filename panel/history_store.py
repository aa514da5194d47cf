"""Joins the history to the store, on a thread of its own, so that it outlives a wiped disk."""

import sqlite3
import threading
import time

from panel.access.sign_in_codes import covered
from storage.errors import BackupError
from storage.service import Folder
from supervisor.core import SELF, Supervisor
from supervisor.history.mirror import Mirror

EVERY_SECONDS = 300
AFTER_INCIDENT_SECONDS = 5
SOONEST_SECONDS = 60  # between two uploads that incidents cause, and after a failure
CLOSE_SECONDS = 15


class StoredHistory:
    def __init__(self, supervisor: Supervisor, folder: Folder) -> None:
        self._supervisor = supervisor
        self._folder = folder
        self._mirror = Mirror(supervisor.history.database, folder)
        self._due = 0.0
        self._hurried_at = float("-inf")
        self._trouble = ""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="history-store", daemon=True)
        supervisor.history.on_incident = self._hurry
        supervisor.history.redact = covered  # or a viewer's searches could spell a sign-in code
        self._thread.start()

    def close(self) -> None:
        """Ends the history, and stores it once more."""
        self._supervisor.history.close()
        self._closed.set()
        self._thread.join(CLOSE_SECONDS)

    def _hurry(self) -> None:
        soon = max(time.monotonic() + AFTER_INCIDENT_SECONDS, self._hurried_at + SOONEST_SECONDS)
        if soon < self._due:
            self._due = self._hurried_at = soon

    def _run(self) -> None:
        fetched = False
        while not self._closed.wait(1):
            # Until this panel holds the lease it only reads, and once is enough for that.
            if self._folder.readable and time.monotonic() >= self._due and (self._folder.writable or not fetched):
                self._due = time.monotonic() + EVERY_SECONDS * self._folder.writable
                fetched = self._exchange()
        if self._folder.writable:
            self._exchange()

    def _exchange(self) -> bool:
        passed_over = len(self._mirror.unreadable)
        try:
            self._supervisor.history.flush()
            self._mirror.fetch()
            if self._folder.writable:
                self._mirror.store()
        except (BackupError, sqlite3.Error, OSError) as error:
            self._due = time.monotonic() + SOONEST_SECONDS
            self._tell(f"The history could not be exchanged with the store, and will be tried again. {error}")
            return False
        self._trouble = ""
        if len(self._mirror.unreadable) > passed_over:
            self._tell(f"These stored days of history could not be read: {', '.join(sorted(self._mirror.unreadable))}.")
        return True

    def _tell(self, trouble: str) -> None:
        if not self._trouble:
            self._supervisor.record(SELF, trouble, kind="problem")
        self._trouble = trouble
