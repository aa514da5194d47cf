"""The playground's view of what a local model attended to while it wrote an answer."""

import functools
import secrets
from collections import deque
from collections.abc import Callable, Mapping

from brain.local.api import Attention
from brain.protocol import chat
from brain.protocol.bodies import Json
from common.errors import Refused
from panel.deck import Deck
from panel.tabs.render import render

_ANSWERS_KEPT = 4


class AttentionView:
    """Attention is computed at the first click that asks for it, and kept for the last few answers."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._offers: deque[tuple[str, Callable[[], Attention]]] = deque(maxlen=_ANSWERS_KEPT)

    def offer(self, request: Json, answer: str) -> str | None:
        """A key for `show`, or None unless a model of the built-in engine must have written the answer."""
        brain, request = self._deck.brain, chat.chat_request(request)
        target, *others = brain.table.chat(request["model"])
        if others or not (link := target.route.link) or brain.settings.engine != "builtin":
            return None
        if brain.settings.player_mode:
            request = chat.as_player(request, brain.settings.player_prompt)
        key, request = secrets.token_hex(8), {**request, "model": target.model}
        self._offers.append((key, functools.cache(lambda: link.attention(request, answer))))
        return key

    def show(self, click: Mapping[str, str]) -> str:
        if not (read := dict(self._offers.copy()).get(click.get("key", ""))):
            raise Refused("That answer is no longer kept. Send its prompt again.")
        attention = read()
        layers, tokens = attention.layers, [index for index, text in enumerate(attention.answer) if text]
        layer = next((each for each in layers if str(each) == click.get("layer")), layers[len(layers) // 2])
        token = next((each for each in tokens if str(each) == click.get("token")), next(iter(tokens), 0))
        weights = attention.of(layer, token).tolist()
        for index, text in enumerate([*attention.prompt, *attention.answer][: len(weights) - 1]):
            if not text:  # a part of a character, which the next token shows
                weights[index + 1] += weights[index]
        # Most heads rest on the first token when they need nothing, which would leave all others pale.
        strongest = max(weights[1:], default=0) or 1
        shades = [min(1, weight / strongest) for weight in weights]
        chosen = {"key": click["key"], "layer": layer, "token": token}
        return render("brain_attention.html", attention=attention, weights=weights, shades=shades, **chosen)
