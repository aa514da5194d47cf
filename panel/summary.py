"""The panel's state as JSON."""

import shutil
from dataclasses import asdict
from typing import Any

import psutil

from brain.resources import cpu_budget
from panel.deck import Deck
from panel.version import version
from supervisor.status import Status


def overview(deck: Deck) -> dict[str, Any]:
    return {
        "version": version(),
        "components": {name: describe(deck, status) for name, status in deck.supervisor.statuses().items()},
        "host": describe_host(deck),
        "safety": (safety := deck.stacks.minecraft.backups.safety()) and asdict(safety),
        "notices": [
            {"component": one.component, "text": one.text, "link": one.link, "button": one.button}
            for one in deck.notices()
        ],
    }


def describe(deck: Deck, status: Status) -> dict[str, Any]:
    usage = deck.supervisor.usage.latest.get(status.name) if status.pid else None
    return {
        **status.as_json(),
        "cpu_percent": usage and round(usage.cpu_percent, 1),
        "memory_mb": usage and round(usage.memory_mb, 1),
    }


def describe_host(deck: Deck) -> dict[str, Any]:
    return {
        "cpus": cpu_budget(),
        "load": round(psutil.getloadavg()[0], 2),
        "memory_limit_mb": deck.context.memory_limit >> 20,
        "memory_available_mb": min(psutil.virtual_memory().available, deck.context.memory_limit) >> 20,
        "disk_free_mb": shutil.disk_usage(deck.context.data).free >> 20,
        "panel_memory_mb": psutil.Process().memory_info().rss >> 20,
        "space": deck.context.in_space,
    }
