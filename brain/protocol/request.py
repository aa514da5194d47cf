"""The one validator of chat requests, which both the gateway and the local worker use."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from brain.protocol.bodies import Items, Json, RequestedModel, Shape

MAIN = "main"
MAX_MESSAGES = 10_000
MAX_TOOLS = 512
MAX_IMAGES = 64

_NO_PARAMETERS: Json = {"type": "object", "properties": {}}

Penalty = Annotated[float, Field(ge=-2, le=2)]
TokenLimit = Annotated[int, Field(ge=1, lt=1 << 31)]


class _Image(Shape):
    url: str = Field(pattern=r"^(data:image/|https?://)")


class Part(Shape):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _Image | None = None

    @model_validator(mode="after")
    def _has_its_payload(self) -> Self:
        if self.type in ("text", "image_url") and getattr(self, self.type) is None:
            raise ValueError(f"a part of type {self.type} needs the field '{self.type}'")
        return self


class CalledFunction(Shape):
    name: str
    arguments: str


class ToolCall(Shape):
    id: str
    function: CalledFunction


def _as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class Message(Shape):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[Items[Part] | None, BeforeValidator(_as_parts)] = None
    name: str | None = None
    reasoning_content: Any = None
    tool_calls: Items[ToolCall] | None = None
    tool_call_id: str | None = None
    function_call: CalledFunction | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.content is None and self.role not in ("assistant", "function"):
            raise ValueError(f"a {self.role} message needs 'content'")
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("a tool message needs the 'tool_call_id' that it answers")
        return self

    @property
    def text(self) -> str:
        return "\n".join(part.text or part.refusal or "" for part in self.content or ())


class Function(Shape):
    name: str = Field(pattern=r"^[\w.:-]{1,128}$")
    description: str | None = None
    parameters: Json | None = None


class Tool(Shape):
    type: Literal["function"]
    function: Function


class NamedSchema(Shape):
    definition: Json = Field(alias="schema")


class ResponseFormat(Shape):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None

    @model_validator(mode="after")
    def _has_its_schema(self) -> Self:
        if self.type == "json_schema" and self.json_schema is None:
            raise ValueError("the type json_schema needs the field 'json_schema'")
        return self

    def required_schema(self) -> Json | None:
        if self.type == "json_schema" and self.json_schema:
            return self.json_schema.definition
        return None if self.type == "text" else {"type": "object"}


class StreamOptions(Shape):
    include_usage: bool | None = None


def _as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class ChatRequest(Shape):
    model: RequestedModel = MAIN
    messages: Items[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    n: int = Field(1, ge=1, le=128)
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    frequency_penalty: Penalty = 0
    presence_penalty: Penalty = 0
    logit_bias: Json = Field({})
    seed: int | None = Field(None, ge=-(1 << 63), lt=1 << 64)
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    stop: Annotated[Items[Annotated[str, Field(max_length=1000)]], BeforeValidator(_as_list)] = Field([], max_length=64)
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)
    response_format: ResponseFormat = ResponseFormat(type="text")
    tools: Items[Tool] = Field([], max_length=MAX_TOOLS)
    functions: Items[Function] = Field([], max_length=MAX_TOOLS)
    tool_choice: Any = "auto"
    function_call: Any = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Any = None

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("none", "auto")

    @property
    def one_call_only(self) -> bool:
        return isinstance(self.tool_choice, dict) or not self.parallel_tool_calls

    def callable_tools(self) -> dict[str, Json]:
        """Name -> the schema of its arguments, for each tool that the answer may call."""
        tools = {tool.function.name: tool.function.parameters or _NO_PARAMETERS for tool in self.tools}
        match self.tool_choice:
            case {"function": {"name": name}}:
                return {name: tools[name]}
        return {} if self.tool_choice == "none" else tools

    @field_validator("logit_bias")
    @classmethod
    def _holds_biases(cls, biases: Json) -> Json:
        if not all(type(bias) in (int, float) and abs(bias) <= 100 for bias in biases.values()):
            raise ValueError("each bias is a number from -100 to 100")
        return biases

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
