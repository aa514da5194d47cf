"""Daily budgets, and what each caller has used of them. The counts are on disk, so a restart grants no fresh budget."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, get_args

from pydantic import NonNegativeFloat, TypeAdapter

from brain.routing.failures import RouteFailure
from brain.routing.route import Route
from brain.settings import KEYED_DAILY_TOKENS, BrainSettings
from common.files import NewerFormat, load_json, save_json
from common.units import DAY

CHECK_CALLER = "deployment-check"
NOT_BOTS = ("operator", "api-key", "anonymous", CHECK_CALLER)

# All tokens; those on routes with a key; those of them that were for chat; and dollars, which have no budget.
Account = Literal["tokens", "keyed", "chat", "cost"]

_FORMAT = 1
_COUNTS = TypeAdapter(dict[str, NonNegativeFloat])
_WORDS: dict[Account, tuple[str, str]] = {
    "tokens": ("", "daily_tokens or budgets"),
    "keyed": (" on routes with a key", "daily_tokens or budgets"),
    "chat": (" for chat with players whom it does not obey", "chat_tokens"),
}

_log = logging.getLogger(__name__)


def accounts(route: Route, *, is_chat: bool) -> list[Account]:
    """Those that a request to this route is counted in."""
    if not route.is_billed:
        return ["tokens"]
    return ["tokens", "keyed", "chat"] if is_chat else ["tokens", "keyed"]


def budgets_of(caller: str, settings: BrainSettings) -> dict[Account, int]:
    """A budget that the operator has set holds on every route. Without one, only what is billed has a limit."""
    chosen = settings.budgets.get(caller, None if caller in NOT_BOTS else settings.daily_tokens)
    if chosen is None:
        return {"keyed": max(KEYED_DAILY_TOKENS, settings.daily_tokens or 0), "chat": settings.chat_tokens}
    return {"tokens": chosen, "keyed": chosen, "chat": settings.chat_tokens}


class DailyTokens:
    def __init__(self, file: Path, wall_clock: Callable[[], float] = time.time) -> None:
        self._file = file
        self._wall_clock = wall_clock
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._saved: object = None
        self._may_write = True
        self._day = 0  # since the epoch
        self._counts: dict[Account, dict[str, float]] = {account: {} for account in get_args(Account)}
        self.load()

    def add(self, caller: str, amounts: Mapping[Account, float]) -> None:
        with self._lock:
            for account, amount in amounts.items():
                if amount:
                    counts = self._today()[account]
                    counts[caller] = counts.get(caller, 0) + amount

    def spent(self, caller: str, account: Account = "tokens") -> float:
        with self._lock:
            return self._today()[account].get(caller, 0)

    def callers(self) -> set[str]:
        with self._lock:
            return {caller for counts in self._today().values() for caller in counts}

    def exhausted(self, caller: str, settings: BrainSettings) -> dict[Account, str]:
        """A sentence for each budget that the caller has spent."""
        return {
            account: f"{caller} has spent its daily budget of {budget:,} tokens{_WORDS[account][0]}. It starts again "
            f"at 00:00 UTC. To allow more, raise {_WORDS[account][1]} in the settings of the brain."
            for account, budget in budgets_of(caller, settings).items()
            if self.spent(caller, account) >= budget
        }

    def check(self, caller: str, charged: list[Account], settings: BrainSettings) -> None:
        for account, message in self.exhausted(caller, settings).items():
            if account in charged:
                raise RouteFailure(429, message, code="insufficient_quota", retry_after=DAY - self._wall_clock() % DAY)

    def load(self) -> None:
        """The store may bring the file back after counting has begun, so the larger of two counts is kept."""
        try:
            saved = load_json(self._file, _FORMAT)
            day = int(saved.get("day", 0))
            stored = {account: _COUNTS.validate_python(saved.get(account, {})) for account in self._counts}
        except (NewerFormat, OSError, ValueError, TypeError) as error:
            self._may_write = not isinstance(error, NewerFormat)
            _log.warning("%s is damaged or from a later release, so today's tokens start at 0.", self._file)
            return
        with self._lock:
            for account, counts in self._today().items() if day >= self._wall_clock() // DAY else ():
                counts |= {name: count for name, count in stored[account].items() if count > counts.get(name, 0)}

    def save(self) -> None:
        """Blocks. After a failure, such as a full disk, counting goes on and the next call tries again."""
        with self._saving, contextlib.suppress(OSError):
            with self._lock:
                content = {"day": self._day, **{str(account): dict(each) for account, each in self._counts.items()}}
            if self._may_write and content != self._saved and any(self._counts.values()):
                save_json(self._file, _FORMAT, content)
                self._saved = content

    def _today(self) -> dict[Account, dict[str, float]]:
        day = int(self._wall_clock() // DAY)
        if day > self._day:  # a clock set back over midnight grants nothing
            self._counts = {account: {} for account in self._counts}
        self._day = day
        return self._counts
