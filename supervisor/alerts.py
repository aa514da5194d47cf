"""Tells the operator of trouble through apprise, on a thread of its own. What does not arrive is tried again."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from common.threads import Chore
from common.units import HOUR
from supervisor.logs import covered
from supervisor.unit import Alert

MAX_MESSAGES_AN_HOUR = 60  # to one address; further alerts wait, and go together
MAX_WAITING = 200
MOST_SINGLY = 20  # more than this many that wait go as one message
RETRY_SECONDS = (5.0, 15.0, 60.0, 300.0)
MAX_CHARACTERS = 1900  # Discord takes 2,000
TEST_TEXT = "This is a test. Alerts from this panel will arrive here."
_LATE_SECONDS = 60
# What differs between two reports of one problem: amounts, times and ids.
_VARYING = re.compile(
    r"[\d.,]+ ?(?=(ms|s|seconds?|min|minutes?|h|hours?|[kMG]B|tokens|failures)\b|%)|\d+:[\d:]+|\d{6,}"
)


class Message(NamedTuple):
    title: str
    text: str
    time: float = 0


class Failure(NamedTuple):
    cause: str
    is_final: bool = False  # the service will never take this message


@dataclass
class _Address:
    waiting: deque[Message] = field(default_factory=lambda: deque(maxlen=MAX_WAITING))
    sent_at: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_MESSAGES_AN_HOUR))
    due: float = 0
    failures: int = 0
    trouble: str = ""


class Alerts:
    def __init__(self, say: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._say, self._clock = say, clock
        self._addresses: dict[str, _Address] = {}
        self._repeat_after = 0.0
        self._last_sent: dict[tuple[str, Alert, str], float] = {}
        self._unresolved: set[str] = set()
        self._lock = threading.RLock()
        self._chore = Chore("supervisor-alerts", self._serve_all, every=0.5)
        self._chore.start()

    def configure(self, urls: Sequence[str], repeat_after: float) -> None:
        """The same problem of the same component is sent at most once in `repeat_after` seconds."""
        with self._lock:
            self._addresses = {url: self._addresses.get(url) or _Address() for url in urls}
            self._repeat_after = repeat_after

    def troubles(self) -> list[str]:
        return [address.trouble for address in self._addresses.values() if address.trouble]

    def send(self, name: str, alert: Alert, text: str) -> None:
        with self._lock:
            if self._addresses and self._admit(name, alert, text):
                self.announce(f"{name}: {alert}", text)

    def announce(self, title: str, text: str) -> None:
        """Unlike an alert, this is never held back."""
        with self._lock:
            for address in self._addresses.values():
                address.waiting.append(Message(f"Craftdeck: {title}", covered(text), time.time()))
        self._chore.wake()

    def test(self, urls: Sequence[str]) -> list[str]:
        """Blocks. Returns why each address that failed did."""
        failed = []
        for number, url in enumerate(urls, 1):
            failure, name = _deliver(url, Message("Craftdeck: test", TEST_TEXT)), _named(url, number)
            failed += [f"The test did not reach {name}. {failure.cause}"] if failure else []
            if address := self._addresses.get(url):
                address.due, address.trouble = 0, _trouble(name, failure)
        return failed

    def close(self) -> None:
        self._chore.close()

    def _admit(self, name: str, alert: Alert, text: str) -> bool:
        if alert is Alert.RECOVERED:  # exactly one follows each trouble that the operator heard of
            was_unresolved = name in self._unresolved
            self._unresolved.discard(name)
            return was_unresolved
        now, problem = self._clock(), (name, alert, _VARYING.sub("", text))
        self._last_sent = {key: then for key, then in self._last_sent.items() if now - then < self._repeat_after}
        if problem in self._last_sent:
            return False
        self._last_sent[problem] = now
        self._unresolved.add(name)
        return True

    def _serve_all(self) -> None:
        while due := [(url, address) for url, address in self._addresses.items() if self._is_due(address)]:
            for url, address in due:
                self._serve(url, address)

    def _is_due(self, address: _Address) -> bool:
        is_spent = len(address.sent_at) == MAX_MESSAGES_AN_HOUR and self._clock() - address.sent_at[0] < HOUR
        return bool(address.waiting) and self._clock() >= address.due and not is_spent

    def _serve(self, url: str, address: _Address) -> None:
        with self._lock:
            messages = list(address.waiting)[: None if len(address.waiting) > MOST_SINGLY else 1]
            name = _named(url, [*self._addresses, url].index(url) + 1)
        failure = _deliver(url, _together(messages))
        with self._lock:
            if not failure or failure.is_final:
                address.waiting = deque((each for each in address.waiting if each not in messages), MAX_WAITING)
                address.sent_at.append(self._clock())
            before, address.trouble = address.trouble, _trouble(name, failure)
            address.failures = address.failures + 1 if failure else 0
            address.due = self._clock() + (0, *RETRY_SECONDS)[min(address.failures, len(RETRY_SECONDS))]
        if address.trouble != before:
            self._say(address.trouble or f"Alerts reach {name} again.")


def _together(messages: Sequence[Message]) -> Message:
    def text_of(message: Message) -> str:
        when = time.strftime("%d %b %H:%M UTC", time.gmtime(message.time))
        return f"At {when}: {message.text}" if time.time() - message.time > _LATE_SECONDS else message.text

    if len(messages) == 1:
        return Message(messages[0].title, text_of(messages[0]))
    lines = (f"{each.title.removeprefix('Craftdeck: ')}: {text_of(each)[:200]}" for each in reversed(messages))
    return Message(f"Craftdeck: {len(messages)} alerts, newest first", "\n".join(lines))


def _trouble(name: str, failure: Failure | None) -> str:
    return f"Alerts do not reach {name}. {failure.cause}" if failure else ""


def _named(url: str, number: int) -> str:
    """The rest of an address may be a secret."""
    return f"address {number} ({url.partition('://')[0][:20]})"


def _deliver(url: str, message: Message) -> Failure | None:
    import apprise  # slow to import, and most panels never alert

    cut = "… The History tab has the rest."
    text = message.text if len(message.text) <= MAX_CHARACTERS else message.text[: MAX_CHARACTERS - len(cut)] + cut
    try:
        # Marked as text, so that services which take markup escape it.
        result = apprise.Apprise([url]).notify(title=message.title, body=text, body_format=apprise.NotifyFormat.TEXT)
        if result:
            return None
        said = " ".join(entry.message for entry in result.logs())
    except Exception:  # its plugins raise anything
        said = ""
    return _failure_in(said, url)


def _failure_in(said: str, url: str) -> Failure:
    """What apprise says may hold the address's secret, so it is never passed on."""
    if not (found := re.search(r"error=(\d{3})", said)):
        if "connection" not in said.lower():
            return Failure("The service did not take it. Check the address.")
        is_often_blocked = re.match(r"tgram|discord|https://discord", url)
        hint = " Some hosts, such as Spaces, may block this service; try ntfy." if is_often_blocked else ""
        return Failure(f"The service cannot be reached.{hint}")
    status = int(found[1])
    if status in (401, 403, 404, 410):
        return Failure("The service does not know this address, or refuses its token. Check the address.")
    if status == 429:
        return Failure("The service is limiting how often it is called.")
    if status >= 500:
        return Failure("The service has a fault of its own.")
    return Failure("The service refused the message. Check the address.", is_final=True)
