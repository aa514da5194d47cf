"""The HTTP routes."""

import importlib
import importlib.util

from fastapi import APIRouter

from panel.deck import Deck


def routers(deck: Deck) -> list[APIRouter]:
    names = [f"panel.routes.{name}" for name in ("brain", "overview", "backups", "components")]
    return [importlib.import_module(name).router(deck) for name in names if importlib.util.find_spec(name)]
