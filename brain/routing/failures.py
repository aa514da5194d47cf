"""Reading a provider's refusal: whose fault it is, and how long it asks us to wait."""

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from brain.errors import BrainError
from brain.protocol.bodies import Json

LOOP_DETECTED = 508
SPENT_QUOTA_WAIT = 600.0  # waiting as long as such a refusal suggests cures nothing, so look again only now and then

_MAX_MESSAGE = 1000
_NO_SUCH_MODEL = re.compile(
    r"(?:unknown|invalid|no such|not a valid|not a chat) model\b"
    r"|\bmodel\b:? ?\S* ?(?:(?:does |was |is )?not (?:exist|found)|has been decommissioned)",
    re.IGNORECASE,
)
# Providers send these with any status. The word "billing" is no sign: plain rate limits advertise it too.
_CREDIT_SPENT = re.compile(
    r"(?:balance|credits?) (?:is |are )?(?:too low|depleted|exhausted)|out of (?:credit|extra usage)|arrearage"
    r"|insufficient[ _](?:\w+ )?(?:balance|credit|fund|quota)|(?:used all|any|more) (?:available )?credits"
    r"|billing_(?:hard_limit|not_active)|usage[ _]limit|spend(?:ing)?[ _](?:limit|cap)"
    r"|budget(?: has been| limit)?[ _]exceeded|key limit exceeded",
    re.IGNORECASE,
)
_ACCOUNT_BARRED = re.compile(
    r"(?:account|organi[sz]ation|project)(?: has been| is| was)?[ _](?:disabled|deactivated|suspended|restricted)"
    r"|(?:location|country|region|territory)(?: is)?[ _]not[ _]supported|must be verified|requires terms accept",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"\bAPI key\b|invalid_api_key|invalid x-api-key", re.IGNORECASE)
_ABOUT_REQUEST = re.compile(r"context|too (?:long|large|many)|messages?\b|schema|tool|image|content", re.IGNORECASE)
_VARIABLES = {"remote": "BRAIN", "gemini": "GEMINI"}
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(eq=False, kw_only=True)
class RouteFailure(BrainError):
    """This route did not answer, but another might. A plain BrainError is the request's own fault."""

    transient: bool = False  # worth asking the same route again within this request


def refusal(route: str, status: int, headers: Mapping[str, str], text: str, url: str = "") -> BrainError:
    """What an answer with an error status means. `headers` must ignore letter case."""
    error = error_object(text)
    said = error_message(error) if error else "its body is not an OpenAI error; check the route's address"
    message = f"The route {route} answered {status}{f' at {url}' if url and status in (404, 405) else ''}: {said}"
    code = error["code"][:100] if isinstance(error.get("code"), str) else None
    if failure := account_failure(route, status, error):
        return failure
    if (status == 404 and error) or (status in (400, 422) and _NO_SUCH_MODEL.search(said)):
        return RouteFailure(404, f"{message.rstrip('.')}. {how_to_choose(route)}", code="model_not_found")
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


def account_failure(route: str, status: int, error: Json) -> RouteFailure | None:
    """A refusal that is about the account or its key, and so would meet any request."""
    said = error_message(error).rstrip(".")
    words = f"{said} {error.get('code')} {error.get('type')}"
    is_about_a_field = status in (400, 422) and error.get("param")  # its words may then be the caller's own
    if 402 in (status, error.get("code")) or (_CREDIT_SPENT.search(words) and not is_about_a_field):
        message = f"The credit of the route {route} is spent: {said}. Top it up, and press Try now on the Brain tab."
        return RouteFailure(429, message, code="insufficient_quota")
    if _ACCOUNT_BARRED.search(words) and not is_about_a_field:
        return RouteFailure(502, f"The route {route} refuses this account: {said}.", code="route_account_refused")
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(words) and not is_about_a_field):
        fix = f"Give it another on the Brain tab{_or_variable(route, 'API_KEY')}."
        return RouteFailure(502, f"The route {route} refused its API key: {said}. {fix}", code="route_key_refused")
    return None


def how_to_choose(route: str) -> str:
    return f"Choose its model on the Brain tab{_or_variable(route, 'MODEL')}."


def _or_variable(route: str, name: str) -> str:
    return f", or with {_VARIABLES[route]}_{name}" if route in _VARIABLES else ""


def blames_request(refused: BrainError) -> bool:
    """Whether a refusal names something in the request. If not, it may be the route's fault in unknown words."""
    return bool(refused.param or refused.status == 413 or _ABOUT_REQUEST.search(f"{refused.code} {refused.message}"))


def refused_by(route: str, refused: BrainError) -> str:
    return f"The route {route} refused a request ({refused.status}): {refused.message}"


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
    if "PerDay" in details or re.search(r"\blimit: 0\b", message):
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
