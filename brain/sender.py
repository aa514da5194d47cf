"""Who sent a request, and the headers by which a caller or another panel says more about it."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from brain.budget import NOT_BOTS

TIMEOUT_HEADER = "X-Craftdeck-Timeout"

_VIA, _BOT, _PURPOSE = "X-Craftdeck-Via", "X-Craftdeck-Bot", "X-Craftdeck-Purpose"
_TIMEOUT_HEADERS = (TIMEOUT_HEADER, "X-Stainless-Read-Timeout", "X-Stainless-Timeout")  # ours, and OpenAI's SDKs'
_MARGIN_SECONDS = 5  # for our error to reach the caller before it gives up
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


@dataclass(frozen=True)
class Sender:
    caller: str
    via: tuple[str, ...] = ()  # the panels that the request has come through; once it is being served, this one too
    bot: str | None = None  # the caller, or a bot behind another panel; it only steers the choice among equal routes
    deadline: float = math.inf  # by the monotonic clock, shortly before the caller will give up
    is_chat: bool = False  # a player whom the bot does not obey has caused the request

    @classmethod
    def of(cls, caller: str, headers: Mapping[str, str]) -> Self:
        via = tuple(filter(_NAME.fullmatch, headers.get(_VIA, "").split(",")))
        named = headers[_BOT] if _NAME.fullmatch(headers.get(_BOT, "")) else None
        bot = named if caller in NOT_BOTS else caller
        return cls(caller, via, bot, _deadline(headers), headers.get(_PURPOSE) == "chat")

    @property
    def headers(self) -> dict[str, str]:
        """For a route, which may be another panel."""
        headers = {_VIA: ",".join(self.via), _BOT: self.bot, _PURPOSE: "chat" if self.is_chat else None}
        return {name: value for name, value in headers.items() if value}


def _deadline(headers: Mapping[str, str]) -> float:
    for given in (headers.get(name, "") for name in _TIMEOUT_HEADERS):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", given) and (seconds := float(given)):
            return time.monotonic() + seconds - min(_MARGIN_SECONDS, seconds / 5)
    return math.inf
