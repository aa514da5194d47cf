"""The Backups tab. It shows what was last listed, so that it never waits for the store."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import gradio as gr

from panel.actions import backups as actions
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.backups import archiver, importing

ROWS_SHOWN = 500


def build(deck: Deck, page: Page) -> None:
    backups = deck.stacks.minecraft.backups
    compared: dict[str, tuple[str, str]] = {}  # by who asked: a backup's id, and how its settings differ

    def read() -> tuple[str, str, str, str]:
        controls = render("server_backup_controls.html", backups=backups, compared=compared.get(page.caller.name))
        if not backups.available:
            return controls, "", "", ""
        target = backups.target
        catalog, position = target.catalog, target.position.state.stamp
        archives, checkpoints = catalog.known_archives(), catalog.known_checkpoints()
        others = {each.id for each in target.lineage() if position and not position.follows(each.stamp)}
        return (
            controls,
            render("server_backups.html", found=archives[:ROWS_SHOWN], others=others, are_checkpoints=False),
            render(
                "server_backup_summary.html",
                total=len(archives),
                shown=ROWS_SHOWN,
                unreadable=catalog.archives.known()[1],
                location=catalog.archives.store.location,
                every=target.settings.checkpoint_seconds,
                problem=backups.monitor.scan_failure,
            ),
            render("server_backups.html", found=checkpoints[:ROWS_SHOWN], others=others, are_checkpoints=True),
        )

    def click(button: Mapping[str, str]) -> None:
        caller = page.caller
        compared.pop(caller.name, None)
        match button["action"]:
            case "back-up":
                actions.back_up(deck, caller, click=True)
            case "new-world":
                actions.start_new_world(deck, caller)
            case "restore" | "restore-whole":
                actions.restore(deck, caller, button["id"], whole=button["action"] == "restore-whole")
            case "compare-settings":
                compared[caller.name] = button["id"], actions.compare_settings(deck, caller, button["id"])
            case "restore-settings":
                actions.restore_settings(deck, caller, button["id"])
            case "delete":
                actions.delete(deck, caller, button["id"])

    def take_in(upload: str) -> None:
        try:
            path = archiver.upload_path(backups.target, Path(upload).stat().st_size)
            shutil.move(upload, path)
        finally:
            Path(upload).unlink(missing_ok=True)
        actions.import_world(deck, page.caller, path, Path(upload).name)

    def board(name: str) -> gr.HTML:
        return page.board(click, role=Role.OPERATOR, refusals=(OSError,), elem_id=name)

    boards = [board("backup-controls"), board("backup-list"), page.board()]
    with gr.Accordion("Checkpoints", open=False):
        boards.append(board("checkpoint-list"))
    page.live(read, boards, role=Role.OPERATOR)
    upload = gr.UploadButton("Import a zipped world", file_types=[*importing.SUFFIXES, ".gz"])
    page.on(upload.upload, take_in, [upload], refusals=(OSError,))
