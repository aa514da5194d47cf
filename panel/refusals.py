"""The exceptions whose message is meant for the operator, and the HTTP status of each."""

from fastapi import Request
from fastapi.responses import JSONResponse

from brain.errors import BrainError
from common.errors import Refused
from panel.settings.model import SettingsError
from supervisor.core import UnknownComponent
from supervisor.probe import TooManyProbes
from supervisor.spec import BadConsoleLine, ConsoleError

_STATUSES = {UnknownComponent: 404, BadConsoleLine: 400, SettingsError: 400, ConsoleError: 409, TooManyProbes: 429}
REFUSALS = (Refused, BrainError, *_STATUSES)


async def answer_refusal(request: Request, error: Exception) -> JSONResponse:
    status = getattr(error, "status", None) or next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    return JSONResponse({"detail": str(error)}, status, {"Retry-After": "5"} if status == 429 else None)
