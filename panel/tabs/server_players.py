"""The Server tab's players: who is on, the server's lists, and the gates' address bans."""

from collections.abc import Mapping

import gradio as gr

from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft import players
from stacks.relays.listeners import GateSettings

_BAN_ADDRESS = "ban-address"
_CHOICES = [
    ("Add to the allowlist", "allow"),
    ("Make operator", "op"),
    ("Kick", "kick"),
    ("Ban", "ban"),
    ("Ban this address", _BAN_ADDRESS),
]
_REFUSALS = (ValueError, OSError)


def build(deck: Deck, page: Page) -> None:
    stack = deck.stacks.minecraft

    def read() -> str:
        return render(
            "server_players.html",
            online=stack.players(),
            lists=players.listed(stack.folder.path),
            allowlist_on=_allowlist_is_on(deck),
            addresses=sorted({address for banned in _address_bans(deck).values() for address in banned}),
            managed=stack.backups.available,
        )

    def click(button: Mapping[str, str]) -> None:
        if button["action"] == "allowlist":
            stack.use_allowlist(button["name"] == "on")
        elif button["action"] == "pardon-address":
            _set_ban(deck, button["name"], banned=False)
        else:
            stack.manage_player(button["action"], button["name"])

    page.live(read, [page.board(click, refusals=_REFUSALS, elem_id="server-players")])
    with gr.Row():
        name = gr.Textbox(label="Player or address", max_lines=1, max_length=100)
        action = gr.Dropdown(_CHOICES, label="What to do", filterable=False, min_width=220)
    reason = gr.Textbox(label="Reason for a kick or ban", max_lines=1, max_length=players.MAX_REASON)

    def apply(typed: str | None, chosen: str, why: str | None) -> tuple[str, str]:
        if chosen == _BAN_ADDRESS:
            _set_ban(deck, (typed or "").strip(), banned=True)
        else:
            stack.manage_player(chosen, (typed or "").strip(), (why or "").strip())
        return "", ""

    page.on(gr.Button("Apply").click, apply, [name, action, reason], [name, reason], refusals=_REFUSALS)


def _allowlist_is_on(deck: Deck) -> bool:
    try:
        return deck.stacks.minecraft.folder.properties().get("white-list", "").lower() == "true"
    except _REFUSALS:  # the Properties section says why
        return False


def _address_bans(deck: Deck) -> dict[str, list[str]]:
    relays = deck.settings.relays.items()
    return {name: list(relay.banned_addresses) for name, relay in relays if isinstance(relay, GateSettings)}


def _set_ban(deck: Deck, address: str, *, banned: bool) -> None:
    """The server sees every player come from loopback, so addresses are the gates' to ban."""
    gates = _address_bans(deck)
    if not gates:
        raise ValueError("Only a gate can ban an address, and this panel has none.")
    if not address:
        raise ValueError("Give an address, such as 203.0.113.7, or a range, such as 203.0.113.0/24.")
    for name, addresses in gates.items():
        others = [each for each in addresses if each != address]
        deck.change(f"relays.{name}.banned_addresses", [*others, address] if banned else others)
