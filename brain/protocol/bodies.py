"""Reading a request's JSON, within limits."""

import io
import itertools
import json
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any, Self, TypeVar

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from brain.errors import BrainError

MAX_BODY_BYTES = 32 << 20
# Once read, a small value takes up to 70 times its size, and text that is not plain ASCII up to 4 times.
MAX_STRUCTURES = 250_000
MAX_VALUES = 1_250_000
MAX_WIDE_TEXT_BYTES = 4 << 20
SLICE_BYTES = 256 << 10

_ENCODER = json.JSONEncoder(separators=(",", ":"))
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)

Json = dict[str, Any]
RequestedModel = Annotated[str, Field(max_length=500)]

_Model = TypeVar("_Model", bound=BaseModel)
_Item = TypeVar("_Item")
# Checking stops at the first bad item, because a report on each of a million would take a gigabyte.
Items = Annotated[list[_Item], Field(fail_fast=True)]


class Shape(BaseModel):
    """Checks the fields that it names and ignores the others, since providers keep adding their own."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, body: Json) -> Self:
        return check(cls, without_nulls(body))


def parse_object(data: bytes) -> Json:
    if len(data) > MAX_STRUCTURES:
        _require_modest(data)
    try:
        body = pydantic_core.from_json(data, allow_inf_nan=False)  # bounds the depth, and refuses lone surrogates
    except ValueError as error:
        raise BrainError(400, f"The request's body is not valid JSON: {error}.", code="invalid_json") from None
    if not isinstance(body, dict):
        raise BrainError(400, "The request's body must be a JSON object.", code="invalid_json")
    return body


def _require_modest(data: bytes) -> None:
    """Counts without parsing, because it is the parsed form that would be too large."""
    structures = values = wide = end = 0
    for start, next_end in itertools.chain(map(re.Match.span, _STRING.finditer(data)), [(len(data), len(data))]):
        structures += 1 + data.count(b"{", end, start) + data.count(b"[", end, start)
        values += data.count(b",", end, start)
        end = next_end
        if data.find(b"\\u", start, end) >= 0 or not data[start:end].isascii():
            wide += end - start
        if structures > MAX_STRUCTURES or values > MAX_VALUES or wide > MAX_WIDE_TEXT_BYTES:
            message = (
                f"A request may hold {MAX_STRUCTURES:,} texts, lists and objects, {MAX_VALUES:,} values in all, "
                f"and {MAX_WIDE_TEXT_BYTES >> 20} MB of texts that are not plain ASCII."
            )
            raise BrainError(400, message, code="request_too_large")


def json_pieces(body: Json) -> list[str]:
    """The body as ASCII JSON. `json.dumps` would hold all of it twice while it joined the pieces."""
    pieces, batch = [], io.StringIO()
    for piece in _ENCODER.iterencode(body):
        if batch.tell() + len(piece) <= SLICE_BYTES:
            batch.write(piece)
        else:
            pieces += [batch.getvalue(), piece]
            batch = io.StringIO()
    return [*pieces, batch.getvalue()]


async def in_slices(*pieces: str | bytes) -> AsyncIterator[bytes]:
    """Each layer below us copies what it is given to send, so a large body is given a little at a time."""
    for piece in pieces:
        for start in range(0, len(piece), SLICE_BYTES):
            part = piece[start : start + SLICE_BYTES]
            yield part.encode() if isinstance(part, str) else part


def check(shape: type[_Model], body: Json) -> _Model:
    """Raises a 400 that names the first bad field."""
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        param, reason = ".".join(map(str, first["loc"]))[:200], first["msg"].removeprefix("Value error, ")
        raise BrainError(
            400, f"Invalid {repr(param) if param else 'request'}: {reason}.", param=param or None
        ) from None


def without_nulls(fields: Json) -> Json:
    """To OpenAI a null is an absent field, and some other providers refuse one."""
    return {key: value for key, value in fields.items() if value is not None}
