"""What each provider is sent. Those with a preset refuse fields that they do not know."""

import re

from brain.protocol.bodies import Json
from brain.protocol.chat import parts
from brain.settings import Preset

_GEMINI_FIELDS = frozenset(
    {"model", "messages", "stream", "stream_options", "n", "temperature", "top_p", "stop", "max_tokens"}
    | {"response_format", "tools", "tool_choice", "reasoning_effort", "extra_body"}
)
# OpenAI adds fields often, so only those known to come from llama.cpp and vLLM clients are held back.
_NOT_OPENAI_FIELDS = frozenset(
    {"top_k", "min_p", "typical_p", "repeat_penalty", "repetition_penalty", "cache_prompt", "chat_template_kwargs"}
)


def chat_body(request: Json, model: str, dialect: Preset) -> Json:
    body = {**request, "model": model}
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True}  # budgets need it, whether or not the client asked
    if dialect == "openai":
        return _for_openai(body)
    return _for_gemini(body) if dialect == "gemini" else body


def _for_openai(body: Json) -> Json:
    if "max_tokens" in body:
        body.setdefault("max_completion_tokens", body.pop("max_tokens"))  # its reasoning models refuse the old name
    if body.get("response_format", {}).get("type") == "json_object" and not _mentions_json(body):
        body["messages"] = [*body["messages"], {"role": "system", "content": "Answer in JSON."}]  # or it is a 400
    return _without_reasoning({key: value for key, value in body.items() if key not in _NOT_OPENAI_FIELDS})


def _mentions_json(body: Json) -> bool:
    return any(re.search("json", part.get("text") or "", re.IGNORECASE) for part in parts(body))


def _for_gemini(body: Json) -> Json:
    if "max_completion_tokens" in body:
        body["max_tokens"] = body["max_completion_tokens"]
    return _without_reasoning({key: value for key, value in body.items() if key in _GEMINI_FIELDS})


def _without_reasoning(body: Json) -> Json:
    """Clients feed our own answers back, `reasoning_content` included."""
    messages = [{key: value for key, value in each.items() if key != "reasoning_content"} for each in body["messages"]]
    return {**body, "messages": messages}
