"""Old calls into `panel.deck`."""

from panel.deck import Deck


def edit(deck: Deck, original: str, edited: str) -> None:
    deck.adopt(lambda current: current.with_edit(original, edited))
