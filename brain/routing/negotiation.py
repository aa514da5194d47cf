"""Asking a route again, in another way, when its refusal says what was wrong."""

import contextlib
import json
import re
from collections.abc import AsyncGenerator, Iterable

from brain.errors import BrainError
from brain.predecessor_names import MAIN_NAMES
from brain.protocol.bodies import Json
from brain.routing.dialects import chat_body
from brain.routing.quirks import Quirks, token_limit
from brain.routing.upstream import RouteClient
from brain.settings import MAIN
from brain.usage import Meter

_MODELS_TRIED = 4
_FORMS_TRIED = 10
_MODELS_REMEMBERED = 64
_FEW_TOKENS = 8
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
            asking = client.chat(request, model, meter) if route.link else _adapting(client, request, model, meter)
            async with contextlib.aclosing(asking) as items:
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


async def _adapting(client: RouteClient, request: Json, model: str, meter: Meter) -> AsyncGenerator[Json, None]:
    """A quirk is remembered only once the changed request is answered, so a bad request teaches nothing."""
    route = client.route
    quirks = route.quirks.get(model, Quirks())
    tried = []
    while True:
        tried.append(quirks)
        held, ending = [], _Ending()
        sent = quirks.apply(chat_body(request, model, route.dialect))
        try:
            async with contextlib.aclosing(client.chat(request, model, meter, quirks)) as items:
                async for item in items:
                    ending.add(item)
                    held.append(item)
                    while held and meter.first_token_at:  # a stream that has begun cannot be asked for again
                        yield held.pop(0)
        except BrainError as error:
            is_refusal = error.status in (400, 422) and not meter.first_token_at
            quirks = quirks.after_refusal(error, sent) if is_refusal else quirks
            if quirks in tried or len(tried) == _FORMS_TRIED:
                raise
            continue
        if ending.was_spent_on_reasoning(sent):
            quirks = quirks.with_room_to_reason(sent)
        if quirks in tried or meter.first_token_at:
            break
        meter.settle("ok")  # the provider bills for the answer that we throw away
    if quirks != tried[0]:
        route.quirks = dict([*route.quirks.items(), (model, quirks)][-_MODELS_REMEMBERED:])
    for item in held:
        yield _bare_json(item) if quirks.drops_format(request) else item


class _Ending:
    """How an answer ended, from its completion or its chunks."""

    def __init__(self) -> None:
        self._was_cut = self._has_answer = self._shows_reasoning = False
        self._usage: Json = {}

    def add(self, item: Json) -> None:
        self._usage = item.get("usage") or self._usage
        for choice in item["choices"]:
            message = choice.get("message") or choice.get("delta") or {}
            self._was_cut |= choice["finish_reason"] == "length"
            self._has_answer |= bool(message.get("content") or message.get("tool_calls"))
            self._shows_reasoning |= bool(message.get("reasoning_content"))

    def was_spent_on_reasoning(self, sent: Json) -> bool:
        limit = token_limit(sent)
        if not (self._was_cut and limit):
            return False
        match self._usage:
            case {"completion_tokens_details": {"reasoning_tokens": int(reasoning)}}:
                pass
            case {"total_tokens": int(total), "prompt_tokens": int(prompt), "completion_tokens": int(completion)}:
                reasoning = total - prompt - completion
            case _:
                reasoning = 0
        if self._has_answer or reasoning > 0:
            return 2 * reasoning > limit
        # With no sign of reasoning, a limit spent on nothing may also be half a tool call, or half a character.
        return self._shows_reasoning or (limit >= _FEW_TOKENS and "tools" not in sent)


def _bare_json(completion: Json) -> Json:
    """A model that is only asked for JSON tends to put it in a code fence or a sentence."""
    for choice in completion["choices"]:
        text = choice.get("message", {}).get("content") or ""
        bare = text[text.find("{") : text.rfind("}") + 1]
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(json.loads(bare), dict) and not text.lstrip().startswith("["):
                choice["message"]["content"] = bare
    return completion


async def _listed_model(client: RouteClient, refused: list[str]) -> str | None:
    try:
        names = chat_models(entry["id"] for entry in await client.models())
    except BrainError:
        return None
    return next((name for name in names if name not in refused), None)
