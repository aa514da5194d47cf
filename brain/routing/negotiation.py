"""Asking a route again, in another way, when its refusal says what was wrong."""

import contextlib
import re
from collections.abc import AsyncGenerator, Iterable

from brain.errors import BrainError
from brain.predecessor_names import MAIN_NAMES
from brain.protocol.bodies import Json
from brain.routing.upstream import RouteClient
from brain.settings import MAIN
from brain.usage import Meter

_MODELS_TRIED = 4
# A list of models does not say which of them chat, so the names have to.
_NOT_CHAT = re.compile(
    r"embed|rerank|whisper|\btts\b|transcribe|audio|realtime|moderation|guard|dall-e|image|sora|\bveo\b|babbage|davinci"
    r"|\bbge\b|minilm",
    re.IGNORECASE,
)


def chat_models(names: Iterable[str]) -> list[str]:
    """The names that seem to be chat models, the likeliest to be the endpoint's main one first."""
    chatting = [name for name in names if not _NOT_CHAT.search(name)]
    return sorted(chatting, key=lambda name: (name != MAIN, name != MAIN_NAMES[0], "aux" in name))


async def chat(client: RouteClient, request: Json, model: str, meter: Meter) -> AsyncGenerator[Json, None]:
    """A route with no model set is asked for `main`, and if it does not know that name, for a model that it lists."""
    route = client.route
    may_choose = model == MAIN and not route.settings.model
    model = (may_choose and route.chosen_model) or model
    refused: list[str] = []
    while True:
        try:
            async with contextlib.aclosing(client.chat(request, model, meter)) as items:
                async for item in items:
                    if may_choose:
                        route.chosen_model = None if model == MAIN else model
                    yield item
            return
        except BrainError as error:
            refused.append(model)
            if not may_choose or error.code != "model_not_found" or len(refused) == _MODELS_TRIED:
                raise
            if not (other := await _listed_model(client, refused)):
                raise
            model = other


async def _listed_model(client: RouteClient, refused: list[str]) -> str | None:
    try:
        names = chat_models(entry["id"] for entry in await client.models())
    except BrainError:
        return None
    return next((name for name in names if name not in refused), None)
