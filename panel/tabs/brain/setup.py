"""The Brain tab's set-up: a provider or an address, or a GGUF file from the Hub."""

import json
from collections.abc import Mapping
from typing import Any

import gradio as gr
from pydantic import ValidationError

from brain import hub_search
from brain.errors import BrainError
from brain.providers import PROVIDERS
from brain.routing.negotiation import chat_models
from brain.settings import RouteSettings
from common.errors import Refused
from common.units import MB
from panel.actions import brain as actions
from panel.deck import Deck
from panel.tabs.page import QUIET, Page
from panel.tabs.render import render
from stacks.brain import NAME

_FIELDS = {
    "url": "address",
    "api_key": "key",
    "model": "chat model's name",
    "embed_model": "embedding model's name",
    "input_price": "price of tokens in",
    "output_price": "price of tokens out",
}
_PANEL_MB = 300
_KEEPS = "Empty keeps what the route has at this address."
_FOLLOW_ADDRESS = f"""(address, key) =>
  [{json.dumps([*PROVIDERS.values()])}.includes(address) ? address : '', key ? '' : {{__type__: 'update'}}]"""


def build(deck: Deck, page: Page) -> None:
    with gr.Column(elem_classes="for-owner"):
        page.board(value='<h2 class="deck-heading">Set up a brain</h2>')
        with gr.Accordion("Use a provider, or any address", open=not deck.brain.table.routes):
            _remote(deck, page)
        with gr.Accordion("Run a model from the Hub", open=False):
            _local(deck, page)


def _remote(deck: Deck, page: Page) -> None:
    with gr.Row():
        provider = gr.Dropdown([*PROVIDERS.items(), ("Another", "")], value="", label="Provider", filterable=False)
        address = gr.Textbox(label="Address", placeholder="https://example.com/v1", max_lines=1, max_length=2000)
        key = gr.Textbox(label="API key", type="password", placeholder="Empty keeps the key of this address")
    listing = gr.Button("List its models")
    with gr.Row():
        chat = gr.Dropdown([], label="Chat model", info=_KEEPS, allow_custom_value=True, interactive=True)
        embed = gr.Dropdown(
            [], label="Embedding model (optional)", info=_KEEPS, allow_custom_value=True, interactive=True
        )
    with gr.Row():
        labels = (f"Dollars for a million tokens {way} (optional)" for way in ("in", "out"))
        prices = [gr.Textbox(label=label, max_lines=1) for label in labels]
    with gr.Row():
        test = gr.Button("Test it")
        use = gr.Button("Use it as the brain", variant="primary")
        add = gr.Button("Add it as a fallback")
    outcome = page.board(value="")
    form = [address, key, chat, embed, *prices]
    # In the browser, so that no click can come between a new address and the emptying of the key.
    provider.select(None, [provider], form, js="(address) => [address, '', '', '', '', '']", **QUIET)
    address.change(None, [address, key], [provider, key], js=_FOLLOW_ADDRESS, **QUIET)  # `input` misses a paste

    def list_models(*typed: str | None) -> tuple[Any, Any, str]:
        endpoint = _endpoint(*typed)
        try:
            names = actions.list_models(deck, page.caller, endpoint)
        except BrainError as error:
            return gr.skip(), gr.skip(), render("brain_trial.html", error=error.message, listing=True)
        chatting = chat_models(names)
        chosen = endpoint.model if endpoint.model in names else chatting[0] if len(chatting) == 1 else None
        others = [name for name in names if name not in chatting]
        return (
            gr.update(choices=chatting, value=chosen),
            gr.update(choices=others),
            render("brain_trial.html", listed=names),
        )

    def try_it(*typed: str | None) -> str:
        try:
            return render("brain_trial.html", trial=actions.try_endpoint(deck, page.caller, _endpoint(*typed)))
        except BrainError as error:
            return render("brain_trial.html", error=error.message)

    def save(typed: tuple[str | None, ...], as_fallback: bool) -> tuple[str, str]:
        name = actions.use_endpoint(deck, page.caller, _endpoint(*typed), as_fallback=as_fallback)["route"]
        return "", render("brain_trial.html", saved=name)

    page.on([listing.click, key.submit], list_models, form, [chat, embed, outcome], progress=True)
    page.on(test.click, try_it, form, [outcome], progress=True)
    page.on(use.click, lambda *typed: save(typed, False), form, [key, outcome])
    page.on(add.click, lambda *typed: save(typed, True), form, [key, outcome])


def _endpoint(*typed: str | None) -> RouteSettings:
    fields = {name: text.strip() for name, text in zip(_FIELDS, typed, strict=True) if text and text.strip()}
    try:
        return RouteSettings.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        usual = "write a number such as 0.15" if "price" in str(first["loc"]) else "it is too long, or has a line break"
        reason = first["ctx"]["error"] if first["type"] == "value_error" else usual
        raise Refused(f"The {_FIELDS[str(first['loc'][0])]} will not do: {reason}.") from None


def _local(deck: Deck, page: Page) -> None:
    hub = deck.configuration.sources.environment.get("HF_ENDPOINT", hub_search.HUB).rstrip("/")
    with gr.Row():
        words = gr.Textbox(
            label="Search the Hub", placeholder="qwen3 4b instruct, or owner/name", max_lines=1, max_length=300
        )
        repository = gr.Dropdown([], label="Repository", allow_custom_value=True, interactive=True)
    search = gr.Button("Find GGUF files")

    def files_of(repo: str | None) -> str:
        try:
            files = hub_search.gguf_files(hub, (repo or "").strip())
        except Refused as error:
            return render("brain_trial.html", error=str(error))
        has_remote = bool(deck.settings.brain.remote_routes())
        return render("brain_files.html", files=files, room=_room(deck), has_remote=has_remote)

    def find(text: str | None) -> Any:
        if not (found := hub_search.search(hub, text or "")):
            raise Refused("The Hub has no GGUF repository with those words in its name. Try fewer.")
        return gr.update(choices=found, value=found[0])

    def choose(button: Mapping[str, str]) -> None:
        file = hub_search.GgufFile(button["repo"], button["revision"], button["name"], int(button["size"]))
        actions.use_hub_model(deck, page.caller, file)

    files = page.board(choose, value="")
    page.on([search.click, words.submit], find, [words], [repository], progress=True)
    page.on(repository.change, files_of, [repository], [files], progress=True)
    page.live(lambda: render("brain_download.html", models=deck.brain.status()["models"]), [page.board()])


def _room(deck: Deck) -> int:
    """Bytes that the panel and the other components leave free now."""
    others = sum(usage.memory_mb for name, usage in deck.supervisor.usage.latest.items() if name != NAME)
    return max(0, deck.context.memory_limit - int(others + _PANEL_MB) * MB)
