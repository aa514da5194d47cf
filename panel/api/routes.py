"""The HTTP routes."""

from fastapi import APIRouter

from panel.api import actions, backups, brain, components, files, history, login, mcp, overview, watch
from panel.api.jobs import Jobs
from panel.deck import Deck


def routers(deck: Deck) -> list[APIRouter]:
    jobs = Jobs(deck.supervisor.masked)
    return [
        *(module.router(deck, jobs) for module in (actions, backups)),
        *(module.router(deck) for module in (login, mcp, brain, overview, files, history, watch, components)),
    ]
