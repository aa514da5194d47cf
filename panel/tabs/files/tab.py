"""The Files tab: browse the server's folder, edit text, upload, download and delete."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from common.errors import Refused
from common.units import MB
from panel.actions import files
from panel.deck import Deck
from panel.tabs.backups.parts import Finder
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks import lasting
from stacks.minecraft.files import MAX_FILE_BYTES, MAX_PATH, MAX_TEXT_BYTES, OUR_RECORDS, Listing
from stacks.minecraft.world import LEVEL_FILE

ROWS_SHOWN = 500


def build(deck: Deck, page: Page) -> None:
    # What this browser is looking at. The digest is empty for a new file.
    folder, opened, digest = (gr.Textbox(visible=False) for _ in range(3))

    with gr.Column() as browser:
        versions = Finder(deck, page, "file-versions")
        listing = page.board(elem_id="files")
        with gr.Row(equal_height=True):
            name = gr.Textbox(
                label="New text file here", placeholder="notes.txt", max_length=MAX_PATH, submit_btn="Create", scale=2
            )
            with gr.Column(min_width=240):
                upload = page.uploader("Upload files here", MAX_FILE_BYTES, file_count="multiple")
                replace = gr.Checkbox(label="Replace files that have the same name", container=False)
    with gr.Column(visible=False) as editor:
        text = gr.Textbox(lines=20, max_lines=20, elem_id="files-editor", autoscroll=False)
        with gr.Row():
            save, close = gr.Button("Save", variant="primary"), gr.Button("Close without saving")
    page.live(partial(_listing, deck, page), [listing], [folder])
    editing = [browser, editor, text, opened, digest]

    def edit(path: str, content: str, read_as: str) -> tuple[Any, ...]:
        return gr.update(visible=False), gr.update(visible=True), gr.update(label=path, value=content), path, read_as

    def click(button: Mapping[str, str]) -> Any:
        path = button["at"]  # Gradio takes anything with a `path` for an upload
        versions.close()
        if button["action"] == "versions":
            versions.find(path=path)
            return gr.skip()
        if button["action"] == "edit":
            found = files.read_text(deck, page.caller, path)
            return gr.skip(), *edit(path, found.text, found.digest)
        if button["action"] == "delete":
            files.delete(deck, page.caller, path)
            return gr.skip()
        return path, *(gr.skip() for _ in editing)

    def create(where: str | None, typed: str | None) -> tuple[Any, ...]:
        if not (typed := (typed or "").strip()):
            raise Refused("Type a name for the new file, such as notes.txt.")
        path = f"{where or ''}/{typed}".strip("/")
        if files.browse(deck, page.caller).exists(path):
            raise Refused(f"{path} exists already. Open it, or choose another name.")
        return "", *edit(path, "", "")

    def leave() -> tuple[Any, Any]:
        return gr.update(visible=True), gr.update(visible=False)

    def write(path: str, content: str | None, read_as: str | None) -> tuple[Any, Any]:
        files.save_text(deck, page.caller, path, content or "", read_as or None)
        return leave()

    def take_in(where: str | None, uploads: list[str], may_replace: bool) -> str:
        refusals = []
        for file in map(Path, uploads):
            try:
                files.upload(deck, page.caller, file, where or "", may_replace)
            except Refused as refusal:
                refusals.append(str(refusal))
            finally:
                file.unlink(missing_ok=True)
        done = f"Uploaded {len(uploads) - len(refusals)} of {len(uploads)}."
        if refusals:
            raise Refused(" ".join([*refusals[:3], done]))
        return done

    page.on(listing.click, click, outputs=[folder, *editing], with_click=True)
    page.on(name.submit, create, [folder, name], [name, *editing])
    page.on(save.click, write, [opened, text, digest], [browser, editor])
    page.on(close.click, leave, outputs=[browser, editor])
    page.on(upload.upload, take_in, [folder, upload, replace])


def _has_versions(folder: Path, path: str) -> bool:
    """Whole worlds, the properties and the lists of players are restored on the Backups tab."""
    return lasting.in_server(folder, path) is lasting.WORLD and not (folder / path / LEVEL_FILE).exists()


def _listing(deck: Deck, page: Page, folder: str | None) -> str:
    parts = [part for part in (folder or "").split("/") if part]
    try:
        found, problem = files.listing(deck, page.caller, folder or "", ROWS_SHOWN), None
    except Refused as refusal:
        found, problem = Listing("", [], 0), str(refusal)
    return render(
        "files.html",
        parts=parts,
        entries=found.entries,
        total=found.total,
        problem=problem,
        has_versions=partial(_has_versions, deck.stacks.minecraft.folder.path),
        records=OUR_RECORDS,
        installs=deck.settings.panel.installs,
        text_mb=MAX_TEXT_BYTES // MB,
        file_mb=MAX_FILE_BYTES // MB,
    )
