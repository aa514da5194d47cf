"""Well-known providers, and trying an endpoint before it becomes a route. These functions block."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from brain.errors import BrainError
from brain.protocol.bodies import Json
from brain.routing import checks, negotiation
from brain.routing.route import Route
from brain.routing.upstream import RouteClient, new_session
from brain.settings import MAIN, PRESET_URLS, RouteSettings
from brain.usage import Meter

PROVIDERS = {
    "Anthropic": "https://api.anthropic.com/v1",
    "DeepSeek": "https://api.deepseek.com/v1",
    "Gemini": PRESET_URLS["gemini"],
    "Groq": "https://api.groq.com/openai/v1",
    "Hugging Face": "https://router.huggingface.co/v1",
    "Mistral": "https://api.mistral.ai/v1",
    "OpenAI": PRESET_URLS["openai"],
    "OpenRouter": "https://openrouter.ai/api/v1",
}

_Result = TypeVar("_Result")

_LIST_SECONDS = 10
_CHECK_SECONDS = 20
_TRIAL_SECONDS = 60
_SCHEMA = {
    "type": "object",
    "properties": {"count": {"type": "integer", "minimum": 1, "maximum": 64}},
    "required": ["count"],
    "additionalProperties": False,
}
# It has the form of a bot's question, so it meets the refusals that a bot would.
_QUESTION: Json = {
    "messages": [
        {"role": "system", "content": "Answer in JSON."},
        {"role": "user", "content": 'How many sides has a square? Answer as {"count": ...}'},
    ],
    "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": _SCHEMA}},
    "max_tokens": 256,
}


@dataclass(frozen=True)
class TrialAnswer:
    model: str
    seconds: float
    answer: str
    learnt: list[str]
    dimensions: int | None  # of the embedding model's vectors, if one is set


def list_models(name: str, settings: RouteSettings) -> list[str]:
    listed = _run(Route(name, "remote", settings), _LIST_SECONDS, RouteClient.models)
    return [entry["id"].removeprefix("models/") for entry in listed]  # Gemini's have this prefix


def check_route(route: Route) -> str | None:
    """Why it does not answer the smallest question, if it does not."""
    return _run(route, _CHECK_SECONDS, lambda client: checks.check(client, route.chat_breaker))


def try_route(name: str, settings: RouteSettings) -> TrialAnswer:
    """Asks one question, and for one embedding. Raises BrainError."""
    return _run(Route(name, "remote", settings), _TRIAL_SECONDS, _try)


async def _try(client: RouteClient) -> TrialAnswer:
    route, settings, started = client.route, client.route.settings, time.monotonic()
    [chunk] = [item async for item in negotiation.chat(client, _QUESTION, settings.model or MAIN, Meter())]
    seconds, dimensions = time.monotonic() - started, None
    if settings.embed_model:
        try:
            [vectors] = [item async for item in client.embed(["square"], settings.embed_model, Meter())]
        except BrainError as error:
            raise BrainError(error.status, f"It chats, but made no embedding. {error.message}") from None
        dimensions = len(vectors.rows[0])
    answer = chunk["choices"][0]["delta"].get("content") or ""
    return TrialAnswer(settings.model or route.chosen_model or MAIN, seconds, answer, route.learnt, dimensions)


def _run(route: Route, seconds: float, ask: Callable[[RouteClient], Awaitable[_Result]]) -> _Result:
    async def with_client() -> _Result:
        async with new_session() as session:
            return await ask(RouteClient(session, route, {}, seconds, deadline=time.monotonic() + seconds))

    return asyncio.run(with_client())
