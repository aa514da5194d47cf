"""The HTTP routes."""

from fastapi import APIRouter

from panel.api import backups, brain, components, files, history, login, overview, watch
from panel.deck import Deck


def routers(deck: Deck) -> list[APIRouter]:
    return [module.router(deck) for module in (login, brain, overview, backups, files, history, watch, components)]
