"""Serves the page and the routes on one port."""

import logging
import os
from functools import partial
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from common.units import GB
from panel.access.guard import Guard
from panel.access.identity import Mode, local_url
from panel.api.routes import routers
from panel.api.uploads import keep_tidy, upload_folder, upload_limit
from panel.deck import Deck
from panel.gradio_internals import GuardedBlocks, PageFrame, hush_leaked_loops, layout_of, slow_the_queue
from panel.refusals import REFUSALS, answer_refusal
from panel.tabs import layout
from panel.tabs.page import Page
from panel.tabs.render import render

MAX_SESSIONS = 20  # Gradio keeps a copy of the page for each; the oldest are rebuilt if they return
_STYLES = sorted((Path(__file__).parent / "tabs").rglob("*.css"))

_logger = logging.getLogger(__name__)


def launch(deck: Deck) -> None:
    """Returns once the port is being served."""
    settings, access = deck.settings.panel, deck.access
    ours = [route for router in routers(deck) for route in router.routes]
    access.watch_space()
    if access.mode is Mode.STATES_ONLY:
        _logger.warning("The page shows states only. %s", access.why_closed)
    _satisfy_zero_gpu()
    hush_leaked_loops()
    keep_tidy(uploads := upload_folder(deck))
    os.environ["GRADIO_TEMP_DIR"] = str(uploads)
    blocks = build_page(deck)
    guard = Middleware(Guard, access, ours, deck.supervisor.statuses, partial(upload_limit, deck))
    frame = Middleware(PageFrame, layout_id := layout_of(blocks))
    blocks.launch(
        server_name=f"[{settings.host}]" if ":" in settings.host else settings.host,
        server_port=settings.port,
        app_kwargs={
            "routes": ours,
            "middleware": [guard, frame],
            "exception_handlers": dict.fromkeys(REFUSALS, answer_refusal),
            "openapi_url": None,
            "lifespan": deck.bots_door.lifespan,
        },
        blocked_paths=[str(deck.context.data / "state"), str(deck.context.data / "work")],
        max_file_size=int(deck.settings.backups.max_size_gb * GB),
        state_session_capacity=MAX_SESSIONS,
        theme=_theme(),
        css_paths=_STYLES,
        footer_links=[],
        head=render("head.html", layout=layout_id),
        prevent_thread_lock=True,
        quiet=True,
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
        pwa=False,
    )
    _logger.info("Craftdeck is at %s", local_url(settings))


def build_page(deck: Deck) -> gr.Blocks:
    blocks = GuardedBlocks(title="Craftdeck", analytics_enabled=False)
    with blocks:
        layout.build(deck, Page(blocks))
    slow_the_queue(blocks)
    return blocks


def _theme() -> gr.themes.Base:
    """System fonts, which need no other site, and more contrast than Gradio's greys have."""
    return gr.themes.Base(
        primary_hue="green", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
    ).set(
        color_accent="*primary_600",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_dark="*primary_700",
        body_text_color_subdued="*neutral_500",
        input_placeholder_color="*neutral_500",
        input_placeholder_color_dark="*neutral_400",
        checkbox_border_color_dark="*neutral_400",
        button_large_text_size="*text_md",
    )


def _satisfy_zero_gpu() -> None:
    """ZeroGPU stops a Space in which no function is marked for the GPU by the time of `launch`."""
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        import spaces

        spaces.GPU(_never_called)


def _never_called() -> None:
    raise RuntimeError("Craftdeck uses no GPU.")
