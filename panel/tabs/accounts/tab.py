"""The Accounts tab: who may log in, and the tokens of programs."""

import json
import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

import gradio as gr

from panel.access.accounts import MAX_PASSWORD, as_stored
from panel.access.exposure import MIN_PASSWORD
from panel.access.identity import Mode
from panel.actions import accounts
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render

_sheet = partial(render, "accounts_sheet.html")


def build(deck: Deck, page: Page) -> None:
    listing = page.board()
    page.live(lambda: render("accounts.html", accounts=deck.access.accounts.listing()), [listing])

    def blank_forms() -> str:
        return render(
            "accounts_forms.html",
            has_password=deck.access.mode is Mode.PASSWORD,
            lengths=(MIN_PASSWORD, MAX_PASSWORD),
            version=secrets.token_hex(4),
        )

    forms, sheet = page.board(value=blank_forms()), page.board(elem_classes="deck-sheet")
    address = gr.Textbox(visible=False)  # only the browser knows it, behind a proxy
    page.in_browser_on_load("() => new URL('mcp', location.href).href", address)

    def press(click: Mapping[str, str], mcp_url: str) -> tuple[Any, Any]:
        name, role, caller = as_stored(click.get("name", "")), click.get("role", ""), page.caller
        match click.get("action"):
            case "add-user":
                accounts.add_user(deck, caller, name, role, click.get("password", ""))
                return blank_forms(), _sheet(done=f"{name} can log in now.")
            case "add-token":
                token = accounts.add_token(deck, caller, name, role)
                return blank_forms(), _sheet(name=name, token=token, client=_client_settings(mcp_url, token))
            case "set-password":
                accounts.set_password(deck, caller, name, click.get("password", ""))
                return blank_forms(), _sheet(done=f"{name} has a new password, and is logged out everywhere.")
            case "set-role":
                accounts.set_role(deck, caller, name, role)
            case "remove":
                accounts.remove(deck, caller, name)
        return gr.skip(), ""

    page.on([listing.click, forms.click, sheet.click], press, [address], [forms, sheet], with_click=True)
    page.on(page.opened, lambda: "", outputs=[sheet])  # so a token is not left on show


def _client_settings(url: str, token: str) -> str:
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
    return json.dumps({"mcpServers": {"craftdeck": server}}, indent=1)
