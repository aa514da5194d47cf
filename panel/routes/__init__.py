"""The HTTP routes."""

from fastapi import APIRouter

from panel.deck import Deck
from panel.routes import backups, brain, components, files, history, login, overview, watch


def routers(deck: Deck) -> list[APIRouter]:
    return [module.router(deck) for module in (login, brain, overview, backups, files, history, watch, components)]
