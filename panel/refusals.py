"""The exceptions whose message is meant for the operator, and their answer over HTTP."""

from fastapi import Request
from fastapi.responses import JSONResponse

from brain.errors import BrainError
from common.errors import Question, Refused

REFUSALS = (Refused, BrainError)


async def answer_refusal(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, REFUSALS)
    asks = {"confirm": "Send it again with `confirmed` to go ahead."} if isinstance(error, Question) else {}
    return JSONResponse(
        {"detail": str(error), **asks}, error.status, {"Retry-After": "5"} if error.status == 429 else None
    )
