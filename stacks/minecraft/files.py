"""The owner's view of the server's folder. No path or link leads out of it."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from common.errors import Invalid, Refused
from common.units import MB
from stacks import lasting
from stacks.minecraft import admission, players, properties
from stacks.minecraft.folder import MANAGED, WORLD_SUFFIXES, ServerFolder
from stacks.minecraft.properties import PropertiesError
from stacks.minecraft.runnable import why_it_could_run
from stacks.minecraft.watcher import ServerWatcher

MAX_FILE_BYTES = 512 * MB
MAX_TEXT_BYTES = 1 * MB
MAX_LIST_BYTES = 16 * MB  # of a list of players
MAX_LISTED = 5_000
MAX_PATH = 1_000
SPARE_BYTES = 256 * MB  # an upload leaves this much of the disk for the world
OUR_RECORDS = ("craftdeck", ".craftdeck")
_HELD_BY_THE_SERVER = ("banned-ips.json", "usercache.json")  # it writes them from memory, and cannot be told of an edit


class Forbidden(Refused):
    status = 403


class NoSuchFile(Refused):
    status = 404


class TooLarge(Refused):
    status = 413


@dataclass(frozen=True)
class Entry:
    name: str
    type: Literal["folder", "file", "other"]  # a link has the type of its target, or `other` if it leads out
    size: int
    modified: float
    kept: bool  # whether it outlives a wiped disk, which what the server makes again does not


@dataclass(frozen=True)
class Listing:
    path: str
    entries: list[Entry]  # the first ones, folders first
    total: int


@dataclass(frozen=True)
class Text:
    text: str
    digest: str  # of the file as it was read


@dataclass(frozen=True)
class ServerFiles:
    """Paths are relative to the folder, with slashes. Each method raises Refused with the cause."""

    folder: ServerFolder
    running: ServerWatcher | None
    may_run: bool  # whether files that could run may be written
    online: bool = False  # whether the server checks players' accounts
    locked: Collection[str] = ()  # the paths that the Plugins tab looks after

    def find(self, path: str) -> Path:
        """An existing file or folder."""
        real = self._resolve(path)
        with _explained(path):
            if real != self._root and not (stat.S_ISREG(mode := real.stat().st_mode) or stat.S_ISDIR(mode)):
                raise Forbidden(f"{path} is neither a file nor a folder.")
        return real

    def exists(self, path: str) -> bool:
        with _explained(path):
            return self._resolve(path).exists()

    def listing(self, path: str, most: int = MAX_LISTED) -> Listing:
        real = self.find(path)
        with _explained(path):
            found = list(os.scandir(real)) if real.exists() else []  # before its first start, the server has no folder
        found.sort(key=lambda entry: (not entry.is_dir(follow_symlinks=False), entry.name.casefold()))
        inside = real.relative_to(self._root)
        return Listing(path, [self._entry(entry, inside) for entry in found[:most]], len(found))

    def read_text(self, path: str) -> Text:
        with _explained(path), self.find(path).open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise TooLarge(f"{path} has more than {MAX_TEXT_BYTES // MB} MB, so it cannot be edited here. Download it.")
        with contextlib.suppress(UnicodeDecodeError):
            if b"\0" not in data:
                return Text(data.decode(), hashlib.sha256(data).hexdigest())
        raise Refused(f"{path} is not UTF-8 text, so it cannot be edited here. Download it.")

    def write_text(self, path: str, text: str, digest: str | None) -> None:
        """`digest` is from `read_text`, or None for a new file. The file keeps its style of line ends."""
        before = self.read_text(path) if self.exists(path) else None
        if before and digest != before.digest:
            why = "has changed since it was opened" if digest else "exists already"
            raise Refused(f"{path} {why}, so it was not saved. Copy your text, and open the file again.")
        line_end = "\r\n" if before and "\r\n" in before.text else "\n"
        data = text.replace("\r\n", "\n").replace("\n", line_end).encode(errors="replace")
        with self.receiving(path, len(data)) as upload:
            upload.write_bytes(data)

    @contextlib.contextmanager
    def receiving(self, path: str, size: int) -> Iterator[Path]:
        """Gives a file to fill, which takes the place of `path` if it passes the checks. `size` may be 0 if unknown."""
        real = self._changeable(self._resolve(path))
        with _explained(path):
            if real.is_dir():
                raise Refused(f"{path} is a folder. Add a file's name to it.")
            self._root.mkdir(parents=True, exist_ok=True)
            self.require_room(size)
            descriptor, name = tempfile.mkstemp(dir=self._root, prefix=".craftdeck-upload-", suffix=".tmp")
            upload = Path(name)
            try:
                yield upload
                self._require_data(real, upload)
                with self._in_force(real, upload):
                    os.fchmod(descriptor, stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o644)
                    os.fsync(descriptor)
                    real.parent.mkdir(parents=True, exist_ok=True)
                    upload.replace(real)
            finally:
                os.close(descriptor)
                upload.unlink(missing_ok=True)

    def require_room(self, size: int, written: int = 0) -> None:
        """For an upload of `size` bytes, of which `written` are on the disk already."""
        if size > MAX_FILE_BYTES:
            raise TooLarge(f"A file may have up to {MAX_FILE_BYTES // MB} MB. Import a world under Backups.")
        if size > MAX_TEXT_BYTES and shutil.disk_usage(self._root).free < size - written + SPARE_BYTES:
            raise TooLarge("That file would leave too little of the disk for the world. Delete something first.")

    def delete(self, path: str) -> None:
        """A folder goes with all that it holds. A link goes, and its target stays."""
        *parents, name = _parts(path) or [""]
        entry = self._changeable(self._resolve("/".join(parents)) / name)
        if entry in self._worlds():
            raise Refused(f"{path} is the world. Use New world under Backups, which takes a safety copy first.")
        with _explained(path):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                with self._in_force(entry, Path(os.devnull)):
                    entry.unlink()

    @cached_property
    def _root(self) -> Path:
        return self.folder.path.resolve()

    def _resolve(self, path: str) -> Path:
        real = Path(os.path.realpath(self._root.joinpath(*_parts(path))))
        if not real.is_relative_to(self._root):
            raise Forbidden(f"{path} is a link that leads out of the server's folder.")
        return real

    def _entry(self, entry: os.DirEntry[str], inside: Path) -> Entry:
        name = os.fsencode(entry.name).decode(errors="replace")
        kept = lasting.in_server(self._root, inside / entry.name) is not lasting.SCRATCH
        with contextlib.suppress(OSError):
            if not entry.is_symlink() or Path(os.path.realpath(entry)).is_relative_to(self._root):
                found = entry.stat()
                if stat.S_ISDIR(found.st_mode):
                    return Entry(name, "folder", 0, found.st_mtime, kept)
                if stat.S_ISREG(found.st_mode):
                    return Entry(name, "file", found.st_size, found.st_mtime, kept)
        return Entry(name, "other", 0, 0, False)

    def _worlds(self) -> list[Path]:
        try:
            mains = [self.folder.world, *([self.running.world] if self.running else [])]
            return [main.with_name(main.name + suffix).resolve() for main in mains for suffix in WORLD_SUFFIXES]
        except PropertiesError:  # which the owner must be able to mend here
            return [level.parent for level in self._root.glob("*/level.dat")]

    def _changeable(self, real: Path) -> Path:
        path = real.relative_to(self._root)
        if real == self._root:
            raise Invalid("Name a file or folder inside the server's folder.")
        if real.name.lower().startswith(OUR_RECORDS):
            raise Forbidden(f"{path} is Craftdeck's own record, and cannot be changed here.")
        if any(Path(locked).is_relative_to(path) for locked in self.locked):
            raise Refused(f"{path} is or holds a locked plugin, which would come back. Use the Plugins tab.")
        in_world = any(real.is_relative_to(world) for world in self._worlds())
        if self.running and in_world and path.parts[1:2] != ("datapacks",):
            raise Refused(f"{path} is part of the world, which the server has open. Stop the server first.")
        if self.running and str(path) in _HELD_BY_THE_SERVER:
            raise Refused(f"The server would write over {path}. Stop the server first.")
        return real

    def _require_data(self, real: Path, upload: Path) -> None:
        path = PurePosixPath(real.relative_to(self._root))
        if not self.may_run and (why := why_it_could_run(path, upload, real)):
            raise Forbidden(f"{path} could run on the server: {why}. To allow that, set the variable PANEL_INSTALLS=1.")

    @contextlib.contextmanager
    def _in_force(self, real: Path, upload: Path) -> Iterator[None]:
        """Around the change of a file. A server keeps some in memory, and would ignore the edit and then undo it."""
        title = next((title for title, name in players.LISTS.items() if real == self._root / name), None)
        if real == self.folder.properties_file.resolve():
            before = self._check_properties(upload)
            yield
            if self.running:
                self.running.follow_properties(before)
        elif title:
            self._take_list(title, upload)
            yield
            if self.running and title == "allowed":
                self.running.send("whitelist reload")
        else:
            yield

    def _check_properties(self, upload: Path) -> dict[str, str]:
        """By the rules of the Properties form. Returns the old values. Each start writes the MANAGED keys anew."""
        old = {}
        with contextlib.suppress(PropertiesError):  # a damaged file must be replaceable
            old = self.folder.properties()
        try:
            new = properties.read(upload)
            changes = {key: value for key, value in new.items() if value != old.get(key) and key not in MANAGED}
            spelled = self.folder.checked(changes)
        except PropertiesError as error:
            raise Invalid(str(error).replace(str(upload), "server.properties")) from None
        if corrected := [f"{key}={value}" for key, value in spelled.items() if value != new[key]]:
            raise Invalid(f"The server would not understand that. Write {', '.join(corrected)}.")
        if any(new.get(key) != old[key] for key in ("level-name", "online-mode") if key in old) or (
            old and "level-name" not in old and new.get("level-name", "world") != "world"
        ):
            raise Refused("level-name and online-mode cannot be changed here. Use the Options and Settings tabs.")
        return old

    def _take_list(self, title: str, upload: Path) -> None:
        """A server takes a list that it cannot read for an empty one, and so would lift every ban."""
        name = players.LISTS[title]
        if upload.stat().st_size > MAX_LIST_BYTES:
            raise TooLarge(f"{name} may have up to {MAX_LIST_BYTES // MB} MB.")
        try:
            typed = players.parse_list(data := upload.read_bytes())
            entries = admission.identified(typed, players.in_force(self._root, title), online=self.online)
        except (ValueError, RecursionError) as error:
            raise Invalid(f"{name} was not saved, since the server could not use it. {_sentence(error)}") from None
        if entries != typed or json.detect_encoding(data) != "utf-8":
            upload.write_bytes(players.format_list(entries))
        if self.running and title != "allowed":
            if not self.running.ready:
                raise Refused(f"The server is starting, and has read {name} already. Try again when it runs.")
            try:
                admission.enforce(self.running, title, entries)
            except ValueError as error:
                raise Refused(f"{name} was not saved. {_sentence(error)}") from None


def _sentence(error: Exception) -> str:
    return f"{str(error).rstrip('.')}."


def _parts(path: str) -> list[str]:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if len(path) > MAX_PATH or ".." in parts or not path.isprintable():
        raise Invalid(f"A path has up to {MAX_PATH} printable characters, and no `..`.")
    return parts


@contextlib.contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise NoSuchFile(f"There is no {path} in the server's folder.") from None
    except OSError as error:
        refusal = Invalid if error.errno in (errno.ENAMETOOLONG, errno.ELOOP) else Refused
        raise refusal(f"Cannot use {path}: {error.strerror}.") from None
