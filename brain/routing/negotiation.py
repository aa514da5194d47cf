"""Asking a route again, in another way, when its refusal or its answer shows what was wrong."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, Iterable
from dataclasses import replace

from brain.errors import BrainError
from brain.predecessor_names import MAIN_NAMES
from brain.protocol.answers import Answer
from brain.protocol.bodies import Json
from brain.protocol.families import GENERIC
from brain.protocol.terms import Terms, bare_json
from brain.routing.failures import RouteFailure, how_to_choose
from brain.routing.quirks import Quirks, chat_body, instructed, token_limit
from brain.routing.route import Route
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


def must_be_chosen(chatting: list[str], *, has_key: bool) -> bool:
    """Where a key pays, the first of several models may cost a hundred times as much as the next."""
    return has_key and len(chatting) > 1 and chatting[0] not in (MAIN, MAIN_NAMES[0])


async def chat(client: RouteClient, request: Json, model: str, meter: Meter) -> AsyncGenerator[Json, None]:
    """A route with no model set is asked for `main`, and if it does not know that name, for a model that it lists."""
    route = client.route
    may_choose = model == MAIN and not route.settings.model
    model = (may_choose and route.chosen_model) or model
    refused: list[str] = []
    while True:
        try:
            async with contextlib.aclosing(_adapting(client, request, model, meter)) as items:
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
    route, terms = client.route, Terms(request)
    quirks = route.quirks.get(model, Quirks())
    tried: list[Quirks] = []
    correction = None
    while True:
        tried.append(quirks)
        sent = instructed(quirks.apply(chat_body(request, model, route.settings.dialect)), correction)
        answer, held = Answer(terms, model, None if route.link else GENERIC), []
        is_enforced = sent.get("response_format") == request.get("response_format") and not quirks.breaks_schemas
        may_flow = not correction and (terms.schema is None or is_enforced)
        has_begun = False  # a stream that has begun cannot be asked for again
        try:
            async with contextlib.aclosing(client.chat(sent, answer, meter)) as chunks:
                async for chunk in chunks:
                    held.append(chunk)
                    while held and may_flow and all(map(terms.may_show, answer.turns.values())):
                        has_begun = True
                        yield held.pop(0)
        except BrainError as error:
            if error.status in (400, 422) and not route.link:
                quirks = quirks.after_refusal(error, sent)
            if quirks in tried or len(tried) >= _FORMS_TRIED:
                raise
            continue
        if not (has_begun or route.link) and _was_spent_on_reasoning(answer, sent):
            quirks = quirks.with_room_to_reason(sent)
        if quirks in tried:
            if not (breach := await _breach(terms, answer, held)):
                break
            if has_begun and terms.schema is not None:
                _remember(route, model, replace(quirks, breaks_schemas=True))
            if has_begun or correction:
                message = f"The route {route.name} gave an answer that breaks its request: {breach}."
                raise RouteFailure(502, message, code="invalid_answer")
            correction = f"Your last answer was refused, because {breach}. Answer again, exactly as asked."
            if terms.schema is not None and not quirks.no_schema:
                correction += f" The JSON schema of an answer is: {json.dumps(terms.schema)}"
        meter.settle(answered=True)  # the provider bills for the answer that we throw away
    quirks = replace(quirks, reasoning_form=answer.reasoning_form or quirks.reasoning_form)
    if quirks != tried[0]:
        _remember(route, model, quirks)
    for chunk in held:
        yield chunk


def _remember(route: Route, model: str, quirks: Quirks) -> None:
    route.quirks = dict([*route.quirks.items(), (model, quirks)][-_MODELS_REMEMBERED:])


async def _breach(terms: Terms, answer: Answer, held: list[Json]) -> str | None:
    """JSON with words around it is first cut down to the JSON, where none of it has been passed on."""
    if terms.schema is None and not terms.tools:
        return terms.breach(answer.turns.values())
    for index, turn in answer.turns.items():
        deltas = [choice["delta"] for chunk in held for choice in chunk["choices"] if choice["index"] == index]
        texts = [delta for delta in deltas if delta.get("content")]
        is_held = "".join(delta["content"] for delta in texts).strip() == turn.content.strip()
        if terms.schema is not None and is_held and (bare := bare_json(turn.content)) != turn.content:
            for delta in texts:
                delta["content"] = ""
            texts[0]["content"] = turn.message["content"] = bare
    return await asyncio.to_thread(terms.breach, answer.turns.values())


def _was_spent_on_reasoning(answer: Answer, sent: Json) -> bool:
    limit, turns = token_limit(sent), answer.turns.values()
    if not (limit and any(turn.finish_reason == "length" for turn in turns)):
        return False
    match answer.usage:
        case {"completion_tokens_details": {"reasoning_tokens": int(reasoning)}}:
            pass
        case {"total_tokens": int(total), "prompt_tokens": int(prompt), "completion_tokens": int(completion)}:
            reasoning = total - prompt - completion
        case _:
            reasoning = 0
    if reasoning > 0 or any(turn.content or turn.calls for turn in turns):
        return 2 * reasoning > limit
    # With no sign of reasoning, a limit spent on nothing may also be half a tool call, or half a character.
    return any(turn.reasoning for turn in turns) or (limit >= _FEW_TOKENS and "tools" not in sent)


async def _listed_model(client: RouteClient, refused: list[str]) -> str | None:
    route = client.route
    try:
        names = chat_models(entry["id"] for entry in await client.models())
    except BrainError:
        return None
    names = [name for name in names if name not in refused]
    if must_be_chosen(names, has_key=route.is_billed):
        offer = (
            f"The route {route.name} offers {len(names)} models, such as {', '.join(names[:5])}, and none is chosen."
        )
        raise RouteFailure(404, f"{offer} {how_to_choose(route.name)}", code="model_not_found")
    return next(iter(names), None)
