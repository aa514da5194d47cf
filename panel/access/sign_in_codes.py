"""Keeps sign-in codes from viewers. Whoever enters one links their own account to our relay or bot."""

import re

from starlette.types import Message, Send

from supervisor.logs import SIGN_IN_CODE, covered

_HINT = re.compile(rb"[Cc]ode|CODE|otc=|/claim/|tailscale|[Ee]nter")  # far quicker than the whole pattern


def holds_code(line: str) -> bool:
    """A viewer's search must leave such lines out, or its hits would spell the code."""
    return bool(SIGN_IN_CODE.search(line))


def without_codes(send: Send) -> Send:
    """Covers each code in an answer with as many asterisks, so the answer keeps its length."""

    async def send_covered(message: Message) -> None:
        if _HINT.search(body := message.get("body", b"")):
            message["body"] = covered(body.decode("latin-1")).encode("latin-1")
        await send(message)

    return send_covered
