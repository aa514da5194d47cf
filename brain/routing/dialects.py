"""What each provider is sent. Those with a preset refuse fields that they do not know."""

from brain.protocol.bodies import Json
from brain.routing.quirks import Quirks
from brain.settings import Preset

_GEMINI_FIELDS = frozenset(
    {"model", "messages", "stream", "stream_options", "n", "temperature", "top_p", "stop", "max_tokens"}
    | {"response_format", "tools", "tool_choice", "reasoning_effort", "extra_body"}
)
# OpenAI adds fields often, so only those known to come from llama.cpp and vLLM clients are held back.
_NOT_OPENAI_FIELDS = frozenset(
    {"top_k", "min_p", "typical_p", "repeat_penalty", "repetition_penalty", "cache_prompt", "chat_template_kwargs"}
)
_FED_BACK = frozenset({"reasoning_content"})  # clients send our own answers back, with this field in them
_OPENAI = Quirks(_NOT_OPENAI_FIELDS, _FED_BACK, limit_field="max_completion_tokens", needs_word_json=True)
_GEMINI = Quirks(refused_message_fields=_FED_BACK, limit_field="max_tokens")


def chat_body(request: Json, model: str, dialect: Preset) -> Json:
    body = {**request, "model": model}
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True}  # budgets need it, whether or not the client asked
    if dialect == "gemini":
        return {key: value for key, value in _GEMINI.apply(body).items() if key in _GEMINI_FIELDS}
    return _OPENAI.apply(body) if dialect == "openai" else body
