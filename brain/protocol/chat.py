"""Chat requests: what is accepted, and the one form in which routes receive them."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from brain.errors import BrainError
from brain.protocol.bodies import Json, RequestedModel, Shape, check, without_nulls
from brain.settings import MAIN

MAX_MESSAGES = 10_000
MAX_TOOLS = 512
MAX_IMAGES = 64

Penalty = Annotated[float, Field(ge=-2, le=2)]
TokenLimit = Annotated[int, Field(ge=1, lt=1 << 31)]


class _Image(Shape):
    url: str = Field(pattern=r"^(data:image/|https?://)")


class _Part(Shape):
    type: str
    text: str | None = None
    image_url: _Image | None = None

    @model_validator(mode="after")
    def _has_its_payload(self) -> Self:
        if self.type in ("text", "image_url") and getattr(self, self.type) is None:
            raise ValueError(f"a part of type {self.type} needs the field '{self.type}'")
        return self


class _Invocation(Shape):
    name: str
    arguments: str


class _ToolCall(Shape):
    id: str
    function: _Invocation


def _as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class _Message(Shape):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[_Part] | None, BeforeValidator(_as_parts)] = None
    name: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None
    function_call: _Invocation | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.content is None and self.role not in ("assistant", "function"):
            raise ValueError(f"a {self.role} message needs 'content'")
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("a tool message needs the 'tool_call_id' that it answers")
        return self


class _Function(Shape):
    name: str = Field(pattern=r"^[\w.:-]{1,128}$")
    description: str | None = None
    parameters: Json | None = None


class _Tool(Shape):
    type: Literal["function"]
    function: _Function


class _Schema(Shape):
    schema_: Json = Field(alias="schema")


class _Format(Shape):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if self.type == "json_schema" and self.json_schema is None:
            raise ValueError("the type json_schema needs the field 'json_schema'")
        return self


class _StreamOptions(Shape):
    include_usage: bool | None = None


def _as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class _Request(Shape):
    model: RequestedModel = MAIN
    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool = False
    stream_options: _StreamOptions | None = None
    n: int = Field(1, ge=1, le=128)
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    frequency_penalty: Penalty = 0
    presence_penalty: Penalty = 0
    logit_bias: dict[str, Annotated[float, Field(ge=-100, le=100)]] = Field({})
    seed: int = Field(0, ge=-(1 << 63), lt=1 << 64)
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    stop: Annotated[list[Annotated[str, Field(max_length=1000)]], BeforeValidator(_as_list)] = Field([], max_length=64)
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)
    response_format: _Format | None = None
    tools: list[_Tool] = Field([], max_length=MAX_TOOLS)
    functions: list[_Function] = Field([], max_length=MAX_TOOLS)
    tool_choice: Any = "auto"
    function_call: Any = "auto"
    parallel_tool_calls: bool = True

    @field_validator("tool_choice")
    @classmethod
    def _is_a_choice(cls, choice: Any) -> Any:
        match choice:
            case "auto" | "none" | "required" | {"type": "function", "function": {"name": str()}}:
                return choice
            case {"type": "allowed_tools", "allowed_tools": {"mode": "auto" | "required", "tools": list()}}:
                return choice
        raise ValueError('use auto, none, required or {"type": "function", "function": {"name": ...}}')

    @field_validator("function_call")
    @classmethod
    def _is_a_function_choice(cls, choice: Any) -> Any:
        match choice:
            case "auto" | "none" | {"name": str()}:
                return choice
        raise ValueError('use auto, none or {"name": ...}')

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.top_logprobs and not self.logprobs:
            raise ValueError("'top_logprobs' needs 'logprobs' set to true")
        if self.tools and self.functions:
            raise ValueError("give 'tools' or the older 'functions', not both")
        if self.tool_choice == "required" and not self.tools:
            raise ValueError("'tool_choice' is required, but there are no 'tools'")
        offered = [function.name for function in (*self.functions, *(tool.function for tool in self.tools))]
        match self.function_call if self.functions else self.tool_choice:
            case {"function": {"name": name}} | {"name": name} if name not in offered:
                raise ValueError(f"'tool_choice' names {name!r:.130}, which is not among the tools")
        if sum(part.type == "image_url" for message in self.messages for part in message.content or ()) > MAX_IMAGES:
            raise ValueError(f"a request may hold {MAX_IMAGES} images")
        return self


def chat_request(body: Json) -> Json:
    """The request, checked and without nulls. What the client left out stays out, so each route's defaults hold."""
    request = without_nulls(body)
    check(_Request, request)
    request["model"] = request.get("model") or MAIN
    request["messages"] = [_plain_message(message) for message in request["messages"]]
    if not request.get("stream"):
        request.pop("stream_options", None)
    match request.get("tool_choice"):
        case {"allowed_tools": {"mode": mode, "tools": list(allowed)}}:
            request |= {"tool_choice": mode, "tools": _only(request.get("tools", []), allowed)}
    if not request.get("tools"):
        for key in ("tools", "tool_choice", "parallel_tool_calls"):
            request.pop(key, None)
    return request


def _only(tools: list[Json], allowed: list[Any]) -> list[Json]:
    """Few servers know `allowed_tools`, and all understand a shorter list."""
    names = [
        entry["function"].get("name")
        for entry in allowed
        if isinstance(entry, dict) and isinstance(entry.get("function"), dict)
    ]
    if kept := [tool for tool in tools if tool["function"]["name"] in names]:
        return kept
    raise BrainError(400, "'tool_choice' allows none of the tools.", param="tool_choice")


def _plain_message(message: Json) -> Json:
    plain = without_nulls(message)
    if not plain.get("tool_calls"):
        plain.pop("tool_calls", None)
        plain.setdefault("content", "")
    return plain


def as_player(request: Json, prompt: str) -> Json:
    """PLAYER_MODE. A request that has been through it on another panel is left as it is."""
    first = {"role": "system", "content": prompt}
    messages = request["messages"] if request["messages"][0] == first else [first, *request["messages"]]
    defaults = {} if request.get("tools") else {"response_format": {"type": "json_object"}}
    return {**defaults, **request, "messages": messages}


def parts(request: Json) -> Iterator[Json]:
    for message in request["messages"]:
        content = message.get("content", [])
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def has_images(request: Json) -> bool:
    return any(part["type"] == "image_url" for part in parts(request))


def prompt_text(request: Json) -> str:
    return "\n".join(part["text"] for part in parts(request) if part["type"] == "text")
