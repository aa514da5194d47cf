"""The Options tab's choice of flavour and version."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from common.errors import InstallFailed, Refused
from panel.deck import Deck
from panel.settings.model import OVERLAY
from panel.tabs.options.review import ReviewBoard
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft.flavours import FLAVOURS
from stacks.minecraft.log_rules import EULA_URL
from stacks.minecraft.version_menu import VersionMenu


def build(deck: Deck, page: Page) -> None:
    stack = deck.stacks.minecraft

    def read() -> str:
        if not deck.settings.minecraft.enabled:
            return ""
        variable = deck.configuration.variables.get(("minecraft", "flavour"))
        return render("server_flavours.html", flavours=FLAVOURS.values(), current=stack.flavour, variable=variable)

    flavours, form = page.board(elem_id="server-flavours"), page.board(elem_id="server-picker")
    reviews = ReviewBoard(deck, page, "server-picker-review", closes=[form])
    page.live(read, [flavours])

    def press(click: Mapping[str, str]) -> tuple[Any, str]:
        if click["action"] == "close":
            return "", ""
        menu = VersionMenu(FLAVOURS[click["flavour"]], stack.in_force)
        if click["action"] == "open":
            return _form(deck, menu), ""
        if menu.needs_eula and "eula" not in click:
            raise Refused(f"{menu.flavour.title} runs only if you accept Minecraft's EULA. Tick its box.")
        if menu.is_fleeting and "fleeting" not in click:
            raise Refused("This Space has no store. Tick the box if the world may be lost.")
        warnings = menu.warnings(click.get("version"))
        if menu.flavour != stack.flavour and not stack.flavour.external:
            warnings.append(f"Each flavour has a world of its own. That of {stack.flavour.title} is kept as it is.")
            if menu.inherits:
                warnings.append("The operators, bans, allowlist and properties come along.")
            elif not menu.flavour.external:
                warnings.append(f"{menu.flavour.title} keeps its own operators, bans, allowlist and properties.")
        return gr.skip(), reviews.show(_changes(deck, menu, click), " ".join(warnings))

    page.on([flavours.click, form.click], press, outputs=[form, reviews.board], with_click=True, progress=True)


def _form(deck: Deck, menu: VersionMenu) -> str:
    settings, versions, trouble = deck.settings.minecraft, [], None
    try:
        versions = menu.versions() if menu.flavour.maker else []
    except InstallFailed as error:
        trouble = str(error)
    return render(
        "server_picker.html",
        menu=menu,
        versions=versions,
        trouble=trouble,
        settings=settings,
        chosen=settings.version if menu.flavour == deck.stacks.minecraft.flavour else None,
        variable=deck.configuration.variables.get(("minecraft", "version")),
        eula_url=EULA_URL,
    )


def _changes(deck: Deck, menu: VersionMenu, form: Mapping[str, str]) -> dict[str, object]:
    """What belonged to the former choice goes with it. What a variable sets is not offered, and stays."""
    configuration, flavour = deck.configuration, menu.flavour
    now = configuration.settings.minecraft
    wanted: dict[str, object] = {name: form.get(name, "").strip() or None for name in ("version", "address")}
    if "eula" in form or (now.eula and not flavour.java):
        wanted["eula"] = flavour.java or None
    is_another = (flavour.name, wanted["version"]) != (now.flavour, now.version)
    if is_another and configuration.origin(("minecraft", "java_version")) == OVERLAY:
        wanted["java_version"] = None
    wanted = {name: value for name, value in wanted.items() if ("minecraft", name) not in configuration.variables}
    wanted["flavour"] = flavour.name
    return {f"minecraft.{name}": value for name, value in wanted.items() if value != getattr(now, name)}
