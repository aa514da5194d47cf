"""What a provider will not take, learnt from the words of its refusals, and the request rewritten to suit it."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from brain.errors import BrainError
from brain.protocol.answers import ReasoningForm, with_reasoning_as
from brain.protocol.bodies import Json
from brain.protocol.chat import prompt_text
from brain.protocol.tool_calls import short_call_id
from brain.protocol.turn import attached_to_call
from brain.settings import Preset

REASONING_LIMITS = (4096, 16_384)

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
# Without one of these the answer would be to another question, so a refusal of it goes back to the caller.
_ESSENTIAL = {"model", "messages", "stream", "n", "tools", "tool_choice", "response_format", *_LIMIT_FIELDS}
_ESSENTIAL_IN_MESSAGE = {"role", "content", "tool_calls", "tool_call_id"}
_GEMINI_FIELDS = _ESSENTIAL | {"stream_options", "temperature", "top_p", "stop", "reasoning_effort", "extra_body"}
# OpenAI adds fields often, so only those known to come from llama.cpp and vLLM clients are held back.
_NOT_OPENAI_FIELDS = frozenset(
    {"top_k", "min_p", "typical_p", "repeat_penalty", "repetition_penalty", "cache_prompt", "chat_template_kwargs"}
)
_FED_BACK = frozenset({"reasoning_content"})  # clients send our own answers back, with this field in them
# Google's word for a call that no Gemini model made, or whose signature the client did not keep.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
    | {"minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"}
)
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_NOT_SCHEMAS = ("enum", "const", "default", "examples")

_NOT_TAKEN = re.compile(
    r"unsupported|not (?:\w+ )?(?:support|permitted|allowed|available|enabled)|unavailable|unrecognized|unknown"
    r"|unexpected|cannot both|deprecated",
    re.IGNORECASE,
)
_ABOUT_FORMAT = re.compile(r"response[_ ]format|json[_ ](?:schema|object|mode)|structured output", re.IGNORECASE)
_OTHER_TYPE = re.compile(r"should be|must be|supported values", re.IGNORECASE)
_ABOUT_THIS_SCHEMA = re.compile(r"invalid (?:json )?schema|json_schema\.schema", re.IGNORECASE)


@dataclass(frozen=True)
class Quirks:
    """What is known of one model at one route."""

    refused_fields: frozenset[str] = frozenset()
    refused_message_fields: frozenset[str] = frozenset()
    limit_field: str | None = None
    least_limit: int = 0
    no_bounds: bool = False
    no_schema: bool = False
    no_json_object: bool = False
    needs_word_json: bool = False
    short_call_ids: bool = False
    breaks_schemas: bool = False
    needs_signatures: bool = False
    needs_reasoning: bool = False
    reasoning_form: ReasoningForm = "reasoning_content"

    def notes(self) -> list[str]:
        """For the operator."""
        fields = ", ".join(sorted(self.refused_fields | self.refused_message_fields))
        notes = {
            f"It refuses {fields}, which is left out.": fields,
            f"It takes the token limit as {self.limit_field}.": self.limit_field,
            f"It reasons before it answers, so its token limit is at least {self.least_limit:,}.": self.least_limit,
            "It takes no bounds in a schema, so they are given in words.": self.no_bounds and not self.no_schema,
            "It takes no JSON schema, so the schema goes in the prompt.": self.no_schema,
            "It has no JSON mode, so the prompt asks for JSON.": self.no_json_object,
            "Its JSON mode needs the word JSON in the prompt, which is added.": self.needs_word_json,
            "It takes only tool call ids of nine characters.": self.short_call_ids,
            "It has broken a schema, so its JSON is checked before it is streamed.": self.breaks_schemas,
            "It wants earlier calls signed, so one with no signature gets a placeholder.": self.needs_signatures,
            "It wants the reasoning of each earlier answer, so one that lacks it gets a blank.": self.needs_reasoning,
        }
        return [note for note, holds in notes.items() if holds]

    def apply(self, body: Json) -> Json:
        body = {key: value for key, value in body.items() if key not in self.refused_fields}
        if limit := token_limit(body):
            for field in _LIMIT_FIELDS:
                if body.pop(field, None):
                    sent_as = self.limit_field or field
            body[sent_as] = max(limit, self.least_limit)
        body["messages"] = [self._message(message) for message in body["messages"]]
        return self._format(body)

    def with_room_to_reason(self, sent: Json) -> "Quirks":
        limit = token_limit(sent)
        larger = next((each for each in REASONING_LIMITS if limit and each > limit), self.least_limit)
        return replace(self, least_limit=larger)

    def after_refusal(self, error: BrainError, sent: Json) -> "Quirks":
        """Unchanged if the refusal teaches nothing."""
        said = f"{error.message} {error.param or ''}"
        words = set(re.findall(r"\w+", said))
        if "output limit was reached" in said:
            return self.with_room_to_reason(sent)
        if re.search(r"tool.call.id.*length of 9", said, re.IGNORECASE):
            return replace(self, short_call_ids=True)
        if re.search(r"missing an? .?thought.signature", said, re.IGNORECASE):
            return replace(self, needs_signatures=True)
        if "reasoning_content" in words and re.search("passed back|is missing|must include", said):
            return replace(self, needs_reasoning=True)
        if _format_of(sent) != "text" and (learnt := self._after_format_refusal(said, words, sent)) != self:
            return learnt
        if not _NOT_TAKEN.search(said):
            return self
        # In a path such as messages.1.user.name, only the last part is the field at fault.
        in_messages = set(re.findall(r"messages[\w.\[\]]*[.\]](\w+)", said))
        named = set(re.findall(r"\w+", re.sub(r"messages[.\[][\w.\[\]]+", "", said)))
        message_fields = {key for message in sent["messages"] for key in message} - _ESSENTIAL_IN_MESSAGE
        calls = (call for message in sent["messages"] for call in message.get("tool_calls", ()))
        message_fields |= {key for call in calls for key in attached_to_call(call)}
        fields = (named & sent.keys()) - _ESSENTIAL
        limit_field = self.limit_field
        for field, other in (_LIMIT_FIELDS, _LIMIT_FIELDS[::-1]):
            if field in named and field in sent:
                limit_field = other
        return replace(
            self,
            refused_fields=self.refused_fields | fields | ({"top_logprobs"} if "logprobs" in fields else set()),
            refused_message_fields=self.refused_message_fields | ((in_messages | named - fields) & message_fields),
            limit_field=limit_field,
        )

    def _after_format_refusal(self, said: str, words: set[str], sent: Json) -> "Quirks":
        """One step down the ladder: the schema, the schema without bounds, JSON mode, the prompt alone."""
        has_schema = _format_of(sent) == "json_schema"
        if has_schema and words & _BOUNDS and _NOT_TAKEN.search(said) and not self.no_bounds:
            return replace(self, no_bounds=True)
        if re.search(r"must contain the word .?json", said, re.IGNORECASE):
            return replace(self, needs_word_json=True)
        if _ABOUT_THIS_SCHEMA.search(said) or not _ABOUT_FORMAT.search(said):
            return self
        if not (_NOT_TAKEN.search(said) or _OTHER_TYPE.search(said)):
            return self
        return replace(self, no_schema=True) if has_schema else replace(self, no_json_object=True)

    def _format(self, body: Json) -> Json:
        instruction = None
        if _format_of(body) == "json_schema":
            named = body["response_format"]["json_schema"]
            if self.no_schema:
                instruction = f"Answer with JSON alone, which fits this JSON schema: {json.dumps(named['schema'])}"
                body["response_format"] = {"type": "json_object"}
            elif self.no_bounds:
                unbounded = {**named, "schema": _without_bounds(named["schema"])}
                body["response_format"] = {"type": "json_schema", "json_schema": unbounded}
        lacks_word = self.needs_word_json and "json" not in prompt_text(body).lower()
        if _format_of(body) == "json_object" and (self.no_json_object or lacks_word):
            instruction = instruction or "Answer with one JSON object alone."
            if self.no_json_object:
                del body["response_format"]
        return instructed(body, instruction)

    def _message(self, message: Json) -> Json:
        if self.needs_reasoning and message["role"] == "assistant" and not message.get("reasoning_content"):
            message = {**message, "reasoning_content": " "}  # Kimi refuses an empty text
        message = self._without_refused(with_reasoning_as(self.reasoning_form, message))
        calls = [self._without_refused(call) for call in message.get("tool_calls", ())]
        if self.needs_signatures and calls:  # of calls made together, only the first is signed
            calls[0].setdefault("extra_content", _UNSIGNED)
        if self.short_call_ids:
            calls = [{**call, "id": short_call_id(call["id"])} for call in calls]
            message |= {"tool_call_id": short_call_id(message["tool_call_id"])} if "tool_call_id" in message else {}
        return {**message, "tool_calls": calls} if calls else message

    def _without_refused(self, fields: Json) -> Json:
        return {key: value for key, value in fields.items() if key not in self.refused_message_fields}


def chat_body(request: Json, model: str, preset: Preset) -> Json:
    """What a provider is sent before anything is learnt. Those with a preset refuse fields that they do not know."""
    body = {**request, "model": model}
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True}  # budgets need it, whether or not the client asked
    if preset == "gemini":
        return Quirks(frozenset(body.keys() - _GEMINI_FIELDS), _FED_BACK, "max_tokens").apply(body)
    if preset == "openai":
        return Quirks(_NOT_OPENAI_FIELDS, _FED_BACK, "max_completion_tokens", needs_word_json=True).apply(body)
    return body


def token_limit(body: Json) -> int | None:
    return body.get("max_completion_tokens") or body.get("max_tokens")


def _format_of(body: Json) -> str:
    return str(body.get("response_format", {}).get("type", "text"))


def instructed(body: Json, instruction: str | None) -> Json:
    """The instruction ends the system message, so that the provider's cache of what comes before it stays valid."""
    if not instruction:
        return body
    first, *rest = body["messages"]
    if first["role"] not in ("system", "developer"):
        return {**body, "messages": [{"role": "system", "content": instruction}, first, *rest]}
    old = first["content"]
    content = f"{old}\n\n{instruction}" if isinstance(old, str) else [*old, {"type": "text", "text": instruction}]
    return {**body, "messages": [{**first, "content": content}, *rest]}


def _without_bounds(schema: Any) -> Any:
    """Each bound moves into the description, where the model still reads it."""
    if isinstance(schema, list):
        return [_without_bounds(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept: Json = {}
    for key, value in schema.items():
        if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
            kept[key] = {name: _without_bounds(each) for name, each in value.items()}
        elif key not in _BOUNDS:
            kept[key] = value if key in _NOT_SCHEMAS else _without_bounds(value)
    if bounds := ", ".join(f"{key}: {value}" for key, value in schema.items() if key in _BOUNDS):
        kept["description"] = f"{schema.get('description', '')} ({bounds})".strip()
    return kept
