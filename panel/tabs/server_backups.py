"""The Server tab's backups."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import gradio as gr

from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.minecraft.backups.archive import BackupError

ROWS_SHOWN = 500
_LISTING_SECONDS = 30  # each listing of a bucket is a request to its host
_REFUSALS = (BackupError, OSError)


def build(deck: Deck, page: Page) -> None:
    backups = deck.stacks.minecraft.backups

    def read() -> tuple[str, str]:
        controls = render("server_backup_controls.html", backups=backups)
        if not backups.available:
            return controls, ""
        store = backups.keeper.store
        try:
            found, unreadable = store.scan(max_age=_LISTING_SECONDS)
        except BackupError as error:
            return controls, render("server_problem.html", text=str(error))
        return controls, render(
            "server_backups.html",
            found=found[:ROWS_SHOWN],
            total=len(found),
            unreadable=unreadable,
            folder=store.folder,
        )

    def click(button: Mapping[str, str]) -> None:
        match button["action"]:
            case "back-up":
                backups.back_up()
            case "new-world":
                backups.start_new_world()
            case "restore":
                backups.restore(button["id"])
            case "delete":
                backups.delete(button["id"])

    def take_in(upload: str) -> None:
        try:
            path = backups.keeper.upload_path(Path(upload).stat().st_size)
            shutil.move(upload, path)
        finally:
            Path(upload).unlink(missing_ok=True)
        backups.import_world(path)

    boards = [page.board(click, refusals=_REFUSALS, elem_id=name) for name in ("backup-controls", "backup-list")]
    page.live(read, boards)
    upload = gr.UploadButton("Import a zipped world", file_types=[".zip"])
    page.on(upload.upload, take_in, [upload], refusals=_REFUSALS)
