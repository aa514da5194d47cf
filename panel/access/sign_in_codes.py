"""Keeps Microsoft's sign-in codes from viewers. Whoever enters one links their own account to our relay or bot."""

import re

from starlette.types import Message, Send

_CODE = r"(?:(?<=using the code )|(?<=enter the code )|(?<=[?&]otc=))[\w-]+"
_IN_TEXT, _IN_BYTES = re.compile(_CODE), re.compile(_CODE.encode())


def holds_code(line: str) -> bool:
    """A viewer's search must leave such lines out, or its hits would spell the code."""
    return bool(_IN_TEXT.search(line))


def covered(text: str) -> str:
    return _IN_TEXT.sub(lambda found: "*" * len(found[0]), text)


def without_codes(send: Send) -> Send:
    """Covers each code in an answer with as many asterisks, so the answer keeps its length."""

    async def send_covered(message: Message) -> None:
        if b"the code " in (body := message.get("body", b"")) or b"otc=" in body:
            message["body"] = _IN_BYTES.sub(lambda found: b"*" * len(found[0]), body)
        await send(message)

    return send_covered
