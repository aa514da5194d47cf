"""Each caller's latest chats, for the owner to read. They are kept in memory alone, since prompts may be private."""

import contextlib
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from brain.errors import BrainError
from brain.protocol.bodies import Json
from brain.protocol.turn import Turn
from brain.usage import Meter

MAX_CALLERS = 64
MAX_EXCHANGES = 20  # for each caller
MAX_MESSAGES = 12  # of each request: the first, and the latest
MAX_CHARACTERS = 4000  # of each text: its start and its end


@dataclass
class Exchange:
    time: float
    model: str
    messages: list[tuple[str, str]]  # role and text
    left_out: int  # messages after the first
    answer: list[tuple[str, str]] = field(default_factory=list)  # the same for its reasoning, text and calls
    route: str | None = None
    error: str | None = None
    seconds: float | None = None  # None until it has ended
    tokens: int = 0
    cost: float = 0


class Exchanges:
    """Written on the event loop and read from any thread."""

    def __init__(self) -> None:
        self._by_caller: dict[str, deque[Exchange]] = {}

    def of(self, caller: str) -> list[Exchange]:
        """The newest first."""
        return list(self._by_caller.get(caller, ()))

    @contextlib.contextmanager
    def recording(self, caller: str, request: Json, meter: Meter) -> Iterator[Turn]:
        """Add the answer's first choice to the turn that this gives."""
        first, *rest = request["messages"]
        messages = [part for message in (first, *rest[1 - MAX_MESSAGES :]) for part in _texts(message)]
        exchange = Exchange(time.time(), request["model"], messages, max(0, 1 + len(rest) - MAX_MESSAGES))
        kept = self._by_caller[caller] = self._by_caller.pop(caller, deque(maxlen=MAX_EXCHANGES))
        kept.appendleft(exchange)
        if len(self._by_caller) > MAX_CALLERS:
            del self._by_caller[next(iter(self._by_caller))]
        turn = Turn()
        try:
            yield turn
        except BaseException as error:
            exchange.error = error.message if isinstance(error, BrainError) else "Its caller left before the end."
            raise
        finally:
            exchange.answer = _texts({**turn.message, "role": "answer", "tool_calls": turn.calls.values()})
            exchange.route, exchange.tokens, exchange.cost = meter.route, meter.total, meter.cost
            exchange.seconds = round(time.monotonic() - meter.started, 2)


def _texts(message: Json) -> list[tuple[str, str]]:
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(_shortened(part.get("text") or f"[{part['type']}]") for part in content)
    functions = (call["function"] for call in message.get("tool_calls", ()))
    calls = "\n".join(f"{function.get('name')}({_shortened(function.get('arguments', ''))})" for function in functions)
    texts = {"reasoning": str(message.get("reasoning_content") or ""), message["role"]: content, "tool calls": calls}
    return [(role, _shortened(text)) for role, text in texts.items() if text]


def _shortened(text: str) -> str:
    half, extra = MAX_CHARACTERS // 2, len(text) - MAX_CHARACTERS
    return f"{text[:half]}\n[{extra:,} characters are left out]\n{text[-half:]}" if extra > 0 else text
