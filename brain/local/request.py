"""What a local model takes beyond OpenAI's chat request, and where it takes less."""

from typing import Annotated

from pydantic import Field, field_validator

from brain.protocol import request

MAX_CHOICES = 16

_TokenId = Annotated[int, Field(ge=0, strict=False)]  # JSON has only text for a key


class ChatRequest(request.ChatRequest):
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    top_k: int = Field(40, ge=-1, strict=False)
    min_p: float = Field(0.05, ge=0, le=1, strict=False)
    repeat_penalty: float = Field(1, ge=0.1, le=10, strict=False)
    logit_bias: dict[_TokenId, float] = Field({}, max_length=1024)  # type: ignore[assignment]

    @field_validator("messages")
    @classmethod
    def _holds_only_text(cls, messages: list[request.Message]) -> list[request.Message]:
        if any(part.text is None and part.refusal is None for each in messages for part in each.content or ()):
            raise ValueError("this model reads only text; images need a vision route or `engine: llama-server`")
        return messages
