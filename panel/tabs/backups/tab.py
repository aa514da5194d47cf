"""The Backups tab. It shows what was last listed, so that it never waits for the store."""

from collections.abc import Mapping
from pathlib import Path

import gradio as gr

from panel.actions import backups as actions
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.backups import parts
from panel.tabs.page import Page
from panel.tabs.render import render
from stacks.backups import importing, retention
from stacks.backups.backup import Backup

ROWS_SHOWN = 500


def build(deck: Deck, page: Page) -> None:
    backups = deck.stacks.minecraft.backups
    compared: dict[str, tuple[Backup, str]] = {}  # by who asked: a backup, and how its settings differ

    def read() -> tuple[str, str]:
        controls = render("backup_controls.html", backups=backups, compared=compared.get(page.caller.name))
        if not backups.available:
            return controls, ""
        vault = backups.vault
        main, followed = vault.catalog.main, vault.followed()
        known = vault.catalog.known()
        twins = {each.created for each in known if each.reason != "plain"}  # a plain zip shares its source's row
        return controls, render(
            "backup_list.html",
            found=[each for each in known if each.reason != "plain" or each.created not in twins],
            zipped={each.created for each in known if each.reason == "plain"},
            most=ROWS_SHOWN,
            used=retention.size_of(main.backups()),
            others={*vault.lineage()} - {*followed} if followed else (),
            world_id=followed and followed[0].manifest.world_id,
            incomplete=main.incomplete(),
            unreadable=[(name, why) for name, why in main.unreadable().items() if not name.endswith("-plain.zip")],
            location=main.store.location,
            every=vault.settings.checkpoint_seconds,
            safety=backups.safety(),
            takes_plugins=deck.stacks.minecraft.flavour.java,
        )

    def click(button: Mapping[str, str]) -> None:
        caller = page.caller
        compared.pop(caller.name, None)
        match button["action"]:
            case "back-up":
                actions.back_up(deck, caller, click=True)
            case "verify":
                actions.verify(deck, caller)
            case "new-world":
                actions.start_new_world(deck, caller)
            case "restore" | "restore-whole":
                actions.restore(deck, caller, button["id"], whole=button["action"] == "restore-whole")
            case "compare-settings":
                compared[caller.name] = backups.find(button["id"]), actions.compare_settings(deck, caller, button["id"])
            case "restore-settings":
                actions.restore_settings(deck, caller, button["id"])
            case "delete":
                actions.delete(deck, caller, button["id"])

    controls = page.board(click, role=Role.OPERATOR, elem_id="backup-controls")
    parts.build(deck, page)
    page.live(read, [controls, page.board(click, role=Role.OPERATOR, elem_id="backup-list")], role=Role.OPERATOR)
    upload = gr.UploadButton("Import a zipped world", file_types=[*importing.SUFFIXES, ".gz"])
    page.on(upload.upload, lambda path: actions.import_world(deck, page.caller, Path(path)), [upload])
