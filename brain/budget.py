"""The tokens that each caller has used today, kept on disk so that a restart grants no fresh budget."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, NonNegativeInt

from brain.errors import BrainError
from brain.settings import BrainSettings
from common.files import NewerFormat, load_json, save_json
from common.units import DAY

NOT_BOTS = ("operator", "api-key", "anonymous")

_FORMAT = 1

_log = logging.getLogger(__name__)


class _Saved(BaseModel):
    day: int = 0  # since the epoch
    tokens: dict[str, NonNegativeInt] = {}


def budget_of(caller: str, settings: BrainSettings) -> int | None:
    return settings.budgets.get(caller, None if caller in NOT_BOTS else settings.daily_tokens)


class DailyTokens:
    def __init__(self, file: Path, wall_clock: Callable[[], float] = time.time) -> None:
        self._file = file
        self._wall_clock = wall_clock
        self._lock = threading.Lock()
        self._is_saved = True
        self._may_write = True
        saved = self._read()
        self._day, self._tokens = saved.day, Counter(saved.tokens)

    def add(self, caller: str, tokens: int) -> None:
        if tokens:
            with self._lock:
                self._today()[caller] += tokens
                self._is_saved = False

    def spent(self, caller: str) -> int:
        with self._lock:
            return self._today()[caller]

    def callers(self) -> list[str]:
        with self._lock:
            return list(self._today())

    def check(self, caller: str, budget: int | None) -> None:
        if budget is not None and (spent := self.spent(caller)) >= budget:
            raise BrainError(
                429,
                f"{caller} has used {spent} tokens of its daily {budget}. The count starts again at 00:00 UTC; "
                "to allow more, raise brain.daily_tokens or brain.budgets.",
                code="insufficient_quota",
                retry_after=DAY - self._wall_clock() % DAY,
            )

    def save(self) -> None:
        """Blocks. After a failure, such as a full disk, counting goes on and the next call tries again."""
        with self._lock:
            if self._is_saved or not self._may_write:
                return
            content = {"day": self._day, "tokens": dict(self._tokens)}
            self._is_saved = True
        try:
            save_json(self._file, _FORMAT, content)
        except OSError:
            self._is_saved = False

    def _today(self) -> Counter[str]:
        day = int(self._wall_clock() // DAY)
        if day > self._day:  # a clock set back over midnight grants nothing
            self._tokens.clear()
        self._day = day
        return self._tokens

    def _read(self) -> _Saved:
        try:
            return _Saved.model_validate(load_json(self._file, _FORMAT))
        except (NewerFormat, OSError, ValueError) as error:
            self._may_write = not isinstance(error, NewerFormat)
            _log.warning("%s is damaged or from a later release, so today's tokens start at 0.", self._file)
            return _Saved()
