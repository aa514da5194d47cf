"""Why the bot left the world, and whether trying again can help."""

import re

_NEEDS_THE_OPERATOR = {
    r"unverified_username|verify username|not authenticated": (
        "The server is in online mode, and the built-in player has no Microsoft account. "
        "Turn online mode off, or remove this bot."
    ),
    r"(white|allow)[- _]?list": (
        "The server's whitelist lacks {name}. Have the server's operator run `whitelist add {name}`, "
        "then start the bot again."
    ),
    r"\bbanned\b": "The server has banned {name}. Pardon that name, then start the bot again.",
    r"is not supported|unsupported protocol|no data available for version": (
        "mineflayer does not know the server's version ({why}). Use an older version of the server."
    ),
}


def explain(name: str, why: str) -> tuple[str, bool]:
    """A sentence, and whether only the operator can cure it."""
    for pattern, advice in _NEEDS_THE_OPERATOR.items():
        if re.search(pattern, why, re.IGNORECASE):
            return advice.format(name=name, why=why), True
    return f"It is out of the world: {why}.", False
