"""Install and remove other people's programs."""

import re
from pathlib import Path

from common.downloads import MAX_DOWNLOAD_BYTES
from common.errors import Refused
from common.units import GB
from panel.actions import action, require_installs
from panel.callers import Caller, Role
from panel.deck import Deck
from panel.settings.model import NAME_PATTERN, NAMED_SECTIONS, ROUTE_NAMES
from stacks.bots.runners import voyager_checkpoint
from stacks.install.programs import MAX_SETUP_CHARACTERS, RUNNERS, Program, split_address, split_command
from supervisor.core import SELF


@action(Role.OWNER, reads=True)
def show(deck: Deck, caller: Caller) -> dict[str, Program]:
    """The programs that were installed from the page."""
    return dict(deck.stacks.programs.listed)


@action(Role.OWNER)
def install(deck: Deck, caller: Caller, name: str, source: str | Path, setup: str, command: str = "") -> None:
    """Install a program from an address or an uploaded archive. With no `source` it keeps the files that it has."""
    require_installs(deck)
    programs, old = deck.stacks.programs, deck.stacks.programs.listed.get(name)
    _check_name(deck, name)
    setup = setup.replace("\r\n", "\n").strip()
    if len(setup) > MAX_SETUP_CHARACTERS:
        raise Refused(f"A setup command may have up to {MAX_SETUP_CHARACTERS:,} characters.")
    if any(deck.supervisor.masked(text) != text for text in (setup, command)):
        raise Refused("That command holds one of the panel's secrets, and would be stored as typed. Take it out.")
    words = () if name in RUNNERS else split_command(command.strip())
    if isinstance(source, Path):
        if source.stat().st_size > MAX_DOWNLOAD_BYTES:
            raise Refused(f"An archive may have up to {MAX_DOWNLOAD_BYTES // GB} GB.")
        files = programs.add_upload(source)
    elif old and not source.strip():
        files = Program(source=old.source, uploaded=old.uploaded, sha512=old.sha512, commit=old.commit)
    else:
        split_address(source.strip())
        files = Program(source=source.strip())
    programs.put(name, files.model_copy(update={"setup": setup, "command": words}), deck.reapply)
    deck.supervisor.record(SELF, f"The program {name} is being installed from {files.source}.", actor=caller.name)
    if name not in programs.users(deck.settings).values():  # a program is installed by the start of what runs it
        deck.change(f"bots.{name}", {"kind": name}, actor=caller.name)
    users = [user for user, program in programs.users(deck.settings).items() if program == name]
    statuses = deck.supervisor.statuses()
    if not any(statuses[user].wanted for user in users):
        deck.supervisor.start(*users[:1])


@action(Role.OWNER, destroys=True)
def remove(deck: Deck, caller: Caller, name: str) -> None:
    """Remove a program. Its bots stay, with their memory, and are blocked until it is installed again."""
    if name not in deck.stacks.programs.listed:
        raise Refused("That program has been removed already.")
    deck.stacks.programs.put(name, None, deck.reapply)
    deck.supervisor.record(SELF, f"The program {name} was removed.", actor=caller.name)


@action(Role.OWNER, destroys=True)
def import_checkpoint(deck: Deck, caller: Caller, bot: str, archive: Path) -> str:
    """Replace a Voyager bot's checkpoint with an uploaded archive."""
    require_installs(deck)
    if bot not in deck.settings.bots or deck.settings.bots[bot].kind != "voyager":
        raise Refused("Choose a bot of the kind voyager. Install Voyager first if there is none.")
    skills = voyager_checkpoint.import_checkpoint(deck.context, bot, archive)
    text = f"{bot} now has the checkpoint from {archive.name}, with {skills} skill{'s' * (skills != 1)}."
    deck.supervisor.record(bot, text, actor=caller.name)
    return text


def _check_name(deck: Deck, name: str) -> None:
    settings = deck.settings
    taken = {*ROUTE_NAMES, SELF, "minecraft", "brain"}.union(*(getattr(settings, key) for key in NAMED_SECTIONS))
    if name in RUNNERS:
        own = [bot for bot in settings.bots.values() if bot.kind == name]
        if own and all(getattr(bot, "path", None) for bot in own):
            raise Refused(f"{name.upper()}_PATH, or the bot's `path`, names another installation. Remove that first.")
        if not own and name in taken:
            raise Refused(f"Something else is named {name}. Add a bot of that kind under another name first.")
    elif not re.fullmatch(NAME_PATTERN, name):
        raise Refused("Give the program a name of up to 64 letters, digits, - or _.")
    elif name in taken:
        raise Refused(f"The name {name} is in use. Choose another.")
