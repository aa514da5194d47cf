"""Reads the sign-in and the Xbox session's state from the log of Beacon or nether2rak."""

import re
import threading

from supervisor.spec import Diagnosis, Run, Watcher

# A failed update is retried every 30 s and a good one is not logged, so silence is the only sign of recovery.
QUIET_SECONDS = 100.0

# Messages are matched from their start, because gamertags appear further along.
_PREFIX = r'^(?:time=\S+ level=\w+ msg="|\[[\d:]+ \w+\] )'
_SIGN_IN = re.compile(r"Authenticate at (https://(?:[a-z]+\.)*(?:microsoft|live)\.com/\S*) using the code ([\w-]+)\.")
_SIGNED_IN = "Authentication successful."
_LIVE = re.compile(_PREFIX + r"session is live")
_RECONNECTED = re.compile(_PREFIX + r"reconciled session connection id")
_STUMBLED = re.compile(_PREFIX + r"(?:failed to (?:update session|refresh session nonces)|rta connection dropped)")
_LOST = re.compile(_PREFIX + r"(?:session ended, restarting|listener stopped with no error|repeated session failures)")
_RETRYING = "No Xbox session, so the world is off the Friends tab. It keeps trying by itself."

DIAGNOSES = (
    Diagnosis(
        re.compile(_PREFIX + r"failed to load (config\.json|beacon\.toml)"),
        lambda found: f"This version refuses the {found[1]} written for it. Check `program`, or try another release.",
        blocks=True,
    ),
    Diagnosis(
        re.compile(_PREFIX + r"failed to authenticate"),
        "The Microsoft sign-in failed, or its code expired. A new code follows.",
    ),
    Diagnosis(
        re.compile(_PREFIX + r"(?:failed to start minecraft auth session|failed to reach Minecraft's services)"),
        "Minecraft's services cannot be reached, or refuse the account. Check the network and its Xbox profile.",
    ),
    Diagnosis(
        re.compile(_PREFIX + r"primary broadcast failed to start"),
        "Xbox Live would not host the world. Check that the account's privacy settings allow multiplayer.",
    ),
)


class FriendsWatcher(Watcher):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.sign_in: re.Match[str] | None = None  # of the link and the code
        self._was_live = False
        self._has_session = False
        self._recovery: threading.Timer | None = None

    def line(self, text: str) -> None:
        if found := _SIGN_IN.fullmatch(text):
            # The detail goes to alerts and to visitors, so the code stays out of it.
            self.sign_in = found
            self._no_session("Waiting for the operator to sign in to Microsoft.")
        elif text == _SIGNED_IN:
            self.sign_in = None
            self._no_session("Signed in, and opening the Xbox session.")
        elif _LIVE.match(text) or (self._has_session and _RECONNECTED.match(text)):
            self._cancel_recovery()
            self.sign_in = None
            self._was_live = self._has_session = True
            self.run.ready()
        elif _LOST.match(text):
            self._no_session(_RETRYING)
        elif self._has_session and _STUMBLED.match(text):
            self._stumbled()

    def ended(self) -> None:
        self.sign_in = None
        self._cancel_recovery()

    def _no_session(self, detail: str) -> None:
        self._cancel_recovery()
        self._has_session = False
        if self._was_live:
            self.run.degraded(detail)
        else:
            self.run.note(detail)

    def _stumbled(self) -> None:
        self._cancel_recovery()
        self.run.degraded("Xbox Live does not answer, so the world may leave the Friends tab. It keeps trying.")
        self._recovery = threading.Timer(QUIET_SECONDS, self.run.ready)
        self._recovery.daemon = True
        self._recovery.start()

    def _cancel_recovery(self) -> None:
        if self._recovery:
            self._recovery.cancel()
