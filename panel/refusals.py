"""The exceptions whose message is meant for the operator, and their answer over HTTP."""

from fastapi import Request
from fastapi.responses import JSONResponse

from brain.errors import BrainError
from common.errors import Refused

REFUSALS = (Refused, BrainError)


async def answer_refusal(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, REFUSALS)
    return JSONResponse({"detail": str(error)}, error.status, {"Retry-After": "5"} if error.status == 429 else None)
