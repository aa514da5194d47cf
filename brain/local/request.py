"""The fields of OpenAI's chat request that a local model honours. Others are ignored."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from brain.errors import BrainError

MAX_CHOICES = 16


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class CalledFunction(_Part):
    name: str
    arguments: str | dict[str, Any] = "{}"


class ToolCall(_Part):
    id: str = ""
    function: CalledFunction


class Message(_Part):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str = ""
    name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        texts = [part.get("text", part.get("refusal")) if isinstance(part, dict) else part for part in content]
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("this model reads only text; images need a vision route or `engine: llama-server`")
        return "\n".join(map(str, texts))


class Function(_Part):
    name: str = Field(pattern=r"^[\w.:-]{1,128}$")
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}


class Tool(_Part):
    type: Literal["function"] = "function"
    function: Function


class NamedSchema(_Part):
    definition: dict[str, Any] = Field({"type": "object"}, alias="schema")


class ResponseFormat(_Part):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema | None = None

    def required_schema(self) -> dict[str, Any] | None:
        if self.type == "json_schema" and self.json_schema:
            return self.json_schema.definition
        return None if self.type == "text" else {"type": "object"}


class StreamOptions(_Part):
    include_usage: bool = False


class ChatRequest(_Part):
    model: str
    messages: list[Message] = Field(min_length=1, max_length=10_000)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: list[Annotated[str, Field(max_length=1000)]] = Field([], max_length=64)
    seed: int | None = None
    temperature: float = Field(1, ge=0, le=2)
    top_p: float = Field(1, ge=0, le=1)
    top_k: int = Field(40, ge=-1)
    min_p: float = Field(0.05, ge=0, le=1)
    frequency_penalty: float = Field(0, ge=-2, le=2)
    presence_penalty: float = Field(0, ge=-2, le=2)
    repeat_penalty: float = Field(1, ge=0.1, le=10)
    logit_bias: dict[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=1024)
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)
    response_format: ResponseFormat = ResponseFormat()
    tools: list[Tool] = Field([], max_length=256)
    tool_choice: Literal["none", "auto", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: str | None = None

    @classmethod
    def parse(cls, body: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            raise BrainError.from_validation(error) from None

    @field_validator("stop", mode="before")
    @classmethod
    def _listed(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @model_validator(mode="after")
    def _check_tool_choice(self) -> Self:
        if self.must_call and not self.callable_tools():
            raise ValueError("tool_choice asks for a tool that is not in tools")
        return self

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("none", "auto")

    @property
    def one_call_only(self) -> bool:
        return isinstance(self.tool_choice, Tool) or not self.parallel_tool_calls

    def callable_tools(self) -> dict[str, dict[str, Any]]:
        """Name -> the schema of its arguments, for each tool that the answer may call."""
        tools = {tool.function.name: tool.function.parameters for tool in self.tools}
        if isinstance(self.tool_choice, Tool):
            return {name: schema for name, schema in tools.items() if name == self.tool_choice.function.name}
        return {} if self.tool_choice == "none" else tools
