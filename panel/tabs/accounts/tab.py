"""The Accounts tab: who may log in, and the tokens of programs."""

import secrets
from collections.abc import Mapping
from typing import Any

import gradio as gr

from panel.access.accounts import MAX_PASSWORD
from panel.access.exposure import MIN_PASSWORD
from panel.access.identity import Mode
from panel.actions import accounts
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render


def build(deck: Deck, page: Page) -> None:
    listing = page.board()
    page.live(lambda: render("accounts.html", accounts=deck.access.accounts.listing()), [listing])

    def blank_forms(**made: str) -> str:
        return render(
            "accounts_forms.html",
            has_password=deck.access.mode is Mode.PASSWORD,
            lengths=(MIN_PASSWORD, MAX_PASSWORD),
            version=secrets.token_hex(4),
            made=made,
        )

    forms = page.board(value=blank_forms())

    def press(click: Mapping[str, str]) -> Any:
        name, role, caller = click.get("name", ""), click.get("role", ""), page.caller
        match click.get("action"):
            case "add-user":
                accounts.add_user(deck, caller, name, role, click.get("password", ""))
            case "add-token":
                return blank_forms(name=name, token=accounts.add_token(deck, caller, name, role))
            case "set-password":
                accounts.set_password(deck, caller, name, click.get("password", ""))
                return blank_forms(name=name)
            case "set-role":
                accounts.set_role(deck, caller, name, role)
                return gr.skip()
            case "remove":
                accounts.remove(deck, caller, name)
        return blank_forms()

    page.on([listing.click, forms.click], press, outputs=[forms], with_click=True)
    page.on(page.opened, blank_forms, outputs=[forms])  # so a token is not left on show
