"""Read and change files in the server's folder."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from common.errors import Refused
from common.units import MB
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.minecraft.files import MAX_LISTED, Forbidden, Listing, ServerFiles, Text
from stacks.minecraft.live import SERVER


@action(Role.OWNER, reads=True, served=False)
def browse(deck: Deck, caller: Caller) -> ServerFiles:
    """The server's folder."""
    server = deck.stacks.minecraft
    if not server.backups.available:
        raise Refused("This panel does not run the server, so it has no server's folder.")
    root, configuration = server.folder.path.resolve(), deck.configuration
    for ours in (configuration.sources.home, configuration.data, configuration.cache, deck.settings.backups.folder):
        if isinstance(ours, Path) and ours.resolve().is_relative_to(root):
            raise Forbidden(
                f"The server's folder holds {ours}, where the panel keeps its own settings and keys, so it is closed. "
                "Give the server a folder of its own."
            )
    running, installs = server.live.running(server.folder), deck.settings.panel.installs
    return ServerFiles(server.folder, running, installs, server.online_mode(), deck.stacks.plugins.paths())


@action(Role.OWNER, reads=True)
def listing(
    deck: Deck, caller: Caller, path: str = "", most: Annotated[int, Field(ge=1, le=MAX_LISTED)] = MAX_LISTED
) -> Listing:
    """What a folder of the server holds, folders first."""
    return browse(deck, caller).listing(path, most)


@action(Role.OWNER, reads=True)
def read_text(deck: Deck, caller: Caller, path: str) -> Text:
    """A text file of the server, with the digest that saving it takes."""
    return browse(deck, caller).read_text(path)


@action(Role.OWNER, destroys=True)
def upload(deck: Deck, caller: Caller, file: Path, folder: str = "", replace: bool = False) -> None:
    """Put an uploaded file into a folder of the server. With `replace`, it may take the place of another."""
    path = f"{folder}/{file.name}".strip("/")
    if not replace and browse(deck, caller).exists(path):
        raise Refused(f"{path} exists already. Choose to replace it.")
    with file.open("rb") as source:
        write(deck, caller, path, iter(partial(source.read, MB), b""), file.stat().st_size)


@action(Role.OWNER, destroys=True, served=False)
def write(deck: Deck, caller: Caller, path: str, chunks: Iterable[bytes], size: int) -> None:
    """Add or replace a file. `size` is 0 if it is not known in advance."""
    files = browse(deck, caller)
    with files.receiving(path, size) as upload, upload.open("wb") as file:
        for chunk in chunks:
            files.require_room(file.tell() + len(chunk), file.tell())
            file.write(chunk)
    deck.supervisor.record(SERVER, f"The file {path} was uploaded.", actor=caller.name)


@action(Role.OWNER, destroys=True)
def save_text(deck: Deck, caller: Caller, path: str, text: str, digest: str | None) -> None:
    """Save a text file in the server's folder. `digest` is that of the text that was read, or null for a new file."""
    browse(deck, caller).write_text(path, text, digest)
    deck.supervisor.record(SERVER, f"The file {path} was saved.", actor=caller.name)


@action(Role.OWNER, destroys=True)
def delete(deck: Deck, caller: Caller, path: str) -> None:
    """Delete a file or a folder in the server's folder."""
    browse(deck, caller).delete(path)
    deck.supervisor.record(SERVER, f"{path} was deleted.", actor=caller.name)
