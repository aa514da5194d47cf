"""Whether a bot would get an answer, and if not, why."""

import time
from collections.abc import Callable

from brain.errors import BrainError
from brain.routing.breaker import Breaker
from brain.routing.failures import how_to_choose
from brain.routing.route import Route, Target
from brain.routing.table import Table
from brain.settings import MAIN

ALERT_AFTER_SECONDS = 10.0  # a fault that the first checks find to be over is worth no alert

_CANNOT_ANSWER = "The brain cannot answer."
_LOCAL_HEALTH = {"ready": "healthy", "loading": "loading", "down": "failing"}


def health_of(route: Route, breaker: Breaker) -> str:
    if route.device and route.absence():
        return "loading" if route.device.state()[0] in ("installing", "starting") else "failing"
    if route.silence:
        return "failing"
    if not route.link or (route.has_loaded_model and breaker.last_error):
        return breaker.health
    standing = route.link.standing(route.local_name)
    if standing == "ready" and not route.has_loaded_model and breaker.health == "untried":
        return "untried"  # it loads on first use, which may yet fail
    return _LOCAL_HEALTH[standing]


def error_of(route: Route) -> str | None:
    if route.link and not route.has_loaded_model:
        return route.link.trouble(route.local_name)
    if route.name == "gemini" and not route.settings.model:
        return how_to_choose(route.name)
    if seconds := int(route.silence):
        span = f"{seconds} s" if seconds < 120 else f"{seconds // 60} min"
        return f"The route {route.name} has been silent for {span}."
    embedding = route.embed_breaker.last_error
    return route.absence() or route.chat_breaker.last_error or (embedding and f"Embeddings: {embedding}")


def readiness(table: Table) -> tuple[bool, str]:
    """Whether a request for `main` can expect an answer now, and why."""
    try:
        targets = table.chat(MAIN)
    except BrainError as error:
        return False, error.message
    able = [target for target in targets if _is_able(target)]
    if sound := [_with_model(target.route) for target in able if _health(target) != "unsteady"]:
        return True, f"The model main is served by {', '.join(sound)}."
    if able:
        return True, f"The last request failed. {able[0].breaker.last_error}"
    if any(target.standing == "loading" for target in targets):
        return False, "The local model is loading. Requests wait for it."
    return False, " ".join(error_of(target.route) or "" for target in targets)


def troubles(table: Table) -> list[str]:
    """A sentence for each route that is down. One that is switched off is left out."""
    down = [
        route
        for route in table.routes
        if health_of(route, route.chat_breaker) in ("failing", "rate-limited") and not route.is_switched_off
    ]
    serving_main = table.chat(MAIN) if MAIN in table.chat_names() else []
    errors = [error_of(route) or "" for route in down if any(target.route is route for target in serving_main)]
    if errors and not any(_is_able(target) or target.standing == "loading" for target in serving_main):
        return [f"{_CANNOT_ANSWER} {' '.join(errors)}"]
    # While another route answers, a rate limit is routine.
    return [error_of(route) or "" for route in down if health_of(route, route.chat_breaker) == "failing"]


def _health(target: Target) -> str:
    return health_of(target.route, target.breaker)


def _is_able(target: Target) -> bool:
    return target.standing == "ready" and _health(target) != "failing"


def _with_model(route: Route) -> str:
    return f"{route.name} (as {route.chosen_model}, chosen from its list)" if route.chosen_model else route.name


class TroubleWatch:
    """Reports trouble once when it has lasted, and once when it is over."""

    def __init__(self, report: Callable[[str, bool], object]) -> None:
        self._report = report
        self._since: float | None = None
        self._reported: str | None = None
        self._spent: set[str] = set()

    def update(self, troubles: list[str], spent_budgets: list[str]) -> None:
        for text in set(spent_budgets) - self._spent:
            self._report(text, True)
        self._spent = set(spent_budgets)
        if not troubles:
            if self._reported:
                self._report("No route of the brain is failing any more.", False)
            self._since = self._reported = None
            return
        self._since = self._since or time.monotonic()
        # One route down and then the whole brain down are two pieces of news.
        news = _CANNOT_ANSWER if troubles[0].startswith(_CANNOT_ANSWER) else "a route"
        if time.monotonic() - self._since >= ALERT_AFTER_SECONDS and self._reported not in (news, _CANNOT_ANSWER):
            self._reported = news
            self._report(" ".join(troubles), True)
