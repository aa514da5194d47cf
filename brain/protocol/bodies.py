"""Reading a request's JSON, within limits."""

from typing import Annotated, Any, TypeVar

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from brain.errors import BrainError

MAX_BODY_BYTES = 32 << 20

Json = dict[str, Any]
RequestedModel = Annotated[str, Field(max_length=500)]

_Model = TypeVar("_Model", bound=BaseModel)
_Item = TypeVar("_Item")
# Checking stops at the first bad item, because a report on each of a million would take a gigabyte.
Items = Annotated[list[_Item], Field(fail_fast=True)]


class Shape(BaseModel):
    """Checks the fields that it names and ignores the others, since providers keep adding their own."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


def parse_object(data: bytes) -> Json:
    try:
        body = pydantic_core.from_json(data, allow_inf_nan=False)  # bounds the depth, and refuses lone surrogates
    except ValueError as error:
        raise BrainError(400, f"The request's body is not valid JSON: {error}.", code="invalid_json") from None
    if not isinstance(body, dict):
        raise BrainError(400, "The request's body must be a JSON object.", code="invalid_json")
    return body


def check(shape: type[_Model], body: Json) -> _Model:
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        raise BrainError.from_validation(error) from None


def without_nulls(fields: Json) -> Json:
    """To OpenAI a null is an absent field, and some other providers refuse one."""
    return {key: value for key, value in fields.items() if value is not None}
