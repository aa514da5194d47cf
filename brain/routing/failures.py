"""Reading a provider's refusal: whose fault it is, and how long it asks us to wait."""

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from brain.errors import BrainError
from brain.protocol.bodies import Json

LOOP_DETECTED = 508
SPENT_QUOTA_WAIT = 600.0  # waiting as long as such a refusal suggests cures nothing, so look again only now and then

_MAX_MESSAGE = 1000
_NO_SUCH_MODEL = re.compile(
    r"(?:unknown|invalid|no such|not a valid|not a chat) model\b"
    r"|\bmodel\b:? ?\S* ?(?:does |was |is )?not (?:exist|found)",
    re.IGNORECASE,
)
_KEY_VARIABLES = {"remote": "BRAIN_API_KEY", "gemini": "GEMINI_API_KEY"}
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class RouteFailure(BrainError):
    """This route did not answer, but another might. A plain BrainError is the request's own fault."""

    def __init__(
        self, status: int, message: str, *, code: str, retry_after: float | None = None, transient: bool = False
    ) -> None:
        super().__init__(status, message, code=code, retry_after=retry_after)
        self.transient = transient  # worth asking the same route again within this request


def refusal(route: str, status: int, headers: Mapping[str, str], text: str, url: str = "") -> BrainError:
    """What an answer with an error status means. `headers` must ignore letter case."""
    error = error_object(text)
    said = error_message(error) if error else "its body is not an OpenAI error; check the route's address"
    message = f"The route {route} answered {status}{f' at {url}' if url and status in (404, 405) else ''}: {said}"
    code = error["code"][:100] if isinstance(error.get("code"), str) else None
    if status in (401, 403) or (status == 400 and "API key" in said):  # Gemini's status for a bad key is 400
        message = f"The route {route} refused its API key ({status}): {said.rstrip('.')}."
        fix = f"Correct {_KEY_VARIABLES.get(route, 'its key')}, or give the key on the Brain tab."
        return RouteFailure(502, f"{message} {fix}", code="route_key_refused")
    if (status == 404 and error) or (status in (400, 422) and _NO_SUCH_MODEL.search(said)):
        advice = "Check the route's model (BRAIN_MODEL and BRAIN_EMBED_MODEL for the route remote) and its address."
        return RouteFailure(404, f"{message.rstrip('.')}. {advice}", code="model_not_found")
    if status == 413 or (status in (400, 422) and (error or not text.lstrip().startswith("<"))):
        param = error["param"][:200] if isinstance(error.get("param"), str) else None
        return BrainError(status, said if error else f"{message} ({text[:200]})", code=code, param=param)
    wait = asked_wait(headers, error) if status in (429, 503) else None
    if status == 429:
        return RouteFailure(429, message, code=code or "rate_limit_exceeded", retry_after=wait, transient=True)
    if status == LOOP_DETECTED:
        return RouteFailure(status, message, code="loop_detected")
    transient = (status == 408 or status >= 500) and status != 501 and headers.get("x-should-retry") != "false"
    ours = status if status in (503, 504) else 502
    return RouteFailure(ours, message, code=code or "route_failed", retry_after=wait, transient=transient)


def is_wrong_address(status: int, text: str) -> bool:
    """A web page, a redirect, or a 404 that is not about the model."""
    return status in (200, 405) or 300 <= status < 400 or (status == 404 and not re.search(r"(?i)model(?!s)", text))


def error_object(text: str) -> Json:
    """The error in a body of OpenAI's, Gemini's (a list), Ollama's (a string), vLLM's or FastAPI's shape."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    match body:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            return error
        case {"error": str(message)} | {"message": str(message)} | {"detail": str(message)}:
            return {"message": message}
        case {"message": {"detail": list(faults)}} | {"detail": list(faults)}:  # Mistral's and FastAPI's 422
            return {"message": "; ".join(dict.fromkeys(map(_field_fault, faults)))}
    return {}


def _field_fault(fault: Any) -> str:
    match fault:
        case {"loc": list(path), "msg": reason}:
            return f"{'.'.join(str(part) for part in path if part != 'body')}: {reason}"
    return str(fault)


def error_message(error: Json) -> str:
    message = str(error.get("message") or "no reason given")
    match error:
        case {"metadata": {"raw": str(behind)}}:  # OpenRouter puts the words of the provider behind it here
            message += f": {behind}"
    return message[:_MAX_MESSAGE]


def asked_wait(headers: Mapping[str, str], error: Json) -> float | None:
    """Seconds, by whichever means the provider uses to ask."""
    message, details = str(error.get("message")), str(error.get("details"))
    if error.get("code") == "insufficient_quota" or "PerDay" in details or re.search(r"\blimit: 0\b", message):
        return SPENT_QUOTA_WAIT
    in_details = re.search(r"'retryDelay': '([\d.]+s)'", details)
    in_message = re.search(r"(?:retry|try again) in ([\d.hms]+s)", message)
    resets = [
        _duration(headers.get(f"x-ratelimit-reset-{kind}")) or 0
        for kind in ("requests", "tokens")
        if headers.get(f"x-ratelimit-remaining-{kind}", "0") == "0"
    ]
    candidates = (
        _duration(f"{headers.get('retry-after-ms')}ms"),
        _retry_after(headers.get("retry-after", "")),
        _duration(in_details and in_details[1]),
        _duration(in_message and in_message[1]),
        max(resets, default=0) or None,
    )
    return next((wait for wait in candidates if wait is not None and 0 <= wait < math.inf), None)


def _retry_after(value: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(value)
    with contextlib.suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _duration(text: Any) -> float | None:
    """Go's form, such as `6m0s` or `250ms`."""
    pattern = r"(\d+(?:\.\d+)?)(ms|s|m|h)"
    if not isinstance(text, str) or not re.fullmatch(f"(?:{pattern})+", text):
        return None
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(pattern, text))
