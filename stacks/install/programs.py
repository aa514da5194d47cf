"""Other people's programs, which the owner installs from the page.

They are listed in a file of their own and not in the overlay, which travels in archives and so may hold no command.
"""

import contextlib
import re
import shlex
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from common.archives import BadArchive, extract
from common.downloads import locked
from common.errors import InstallFailed, Invalid, Refused
from common.files import NewerFormat, load_json, save_json, write_atomically
from stacks.bots.stack import KINDS
from stacks.context import Context, Notice
from stacks.install.blobs import SHA512, Blobs
from stacks.node import find_node, path_with
from stacks.services import ServiceSettings
from stacks.settings import StackSettings
from supervisor.spec import Blocked, Confinement, Launch, Preparation

FORMAT = 1
MAX_PROGRAMS = 50
MAX_SETUP_CHARACTERS = 10_000
RUNNERS = tuple(name for name, kind in KINDS.items() if "path" in kind.settings_model.model_fields)

_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.(gz|xz|bz2))", re.IGNORECASE)
_WEB_PAGE = re.compile(r"(https://[^/]+/[^/]+/[^/]+)(?:/-)?/(?:tree|commit|releases/tag)/(.+?)/?")
_REF = re.compile(r"\w[\w./+-]{0,200}")
_USES_NODE = re.compile(r"\b(node|npm|npx)\b")


class Program(BaseModel):
    """One named after a kind in RUNNERS serves those bots. Any other is kept alive as a service, by `command`."""

    model_config = ConfigDict(frozen=True)

    source: str  # an address, or the name of an uploaded archive
    uploaded: bool = False
    setup: str = ""  # a shell script
    command: tuple[str, ...] = ()
    revision: str = Field(default_factory=lambda: uuid.uuid4().hex)  # new at each change, which installs it anew
    # These are filled in by the first installation, so that each later one gets the same files.
    sha512: str | None = Field(None, pattern=SHA512)
    commit: str | None = Field(None, pattern=r"^[0-9a-f]{40,64}$")
    has_worked: bool = False
    previous: "Program | None" = None  # what worked before, until this has
    refused_update: str | None = None  # why it went back to this


class Installer(NamedTuple):
    revision: str  # part of a component's fingerprint, so that a new one restarts it
    confinement: Confinement
    run: Callable[[Preparation], dict[str, str]]


_PROGRAMS = TypeAdapter(dict[str, Program])


def split_address(address: str) -> tuple[str, str | None]:
    """The address to fetch, and the git branch, tag or commit, which is None for an archive. Raises Refused."""
    url, _, ref = address.partition("#")
    if not _ARCHIVE.fullmatch(url.partition("?")[0]) and (page := _WEB_PAGE.fullmatch(url)):
        url, ref = page.groups()
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or not re.fullmatch(r"[!-~]{1,2000}", url):
        raise Refused("Give a full address that begins with https://, of a git repository or an archive.")
    if parts.username is not None:
        raise Refused("An address is stored as it is, so it may hold no login. Upload an archive of a private program.")
    if _ARCHIVE.fullmatch(parts.path):
        return url, None
    if ref and not _REF.fullmatch(ref):
        raise Refused("After the # comes the name of a branch, a tag or a commit.")
    return url, ref or "HEAD"


def split_command(text: str) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(text))
    except ValueError:
        raise Refused("The start command has a quote that is not closed.") from None
    if not words or not text.isprintable() or len(words) > 1000 or {"&&", "||", "|", ";", ">", "<"} & set(words):
        raise Refused("Give one start command, such as `node index.js`. No shell reads it, so it has no && or |.")
    return words


class Programs:
    def __init__(self, context: Context) -> None:
        self.blobs = Blobs(context, "program")
        self.listed: Mapping[str, Program] = {}
        self._context = context
        self._file = context.data / "programs.json"
        self._scratch = self.folder(".scratch")
        shutil.rmtree(self._scratch, ignore_errors=True)  # what a killed panel left
        self._trouble: str | None = None
        self._saving = threading.Lock()

    def load(self) -> None:
        with self._saving:
            try:
                listed = _PROGRAMS.validate_python(load_json(self._file, FORMAT).get("programs", {}))
                self.listed = {name: each for name, each in listed.items() if re.fullmatch(r"\w[\w-]*", name)}
                self._trouble = None
            except (ValidationError, NewerFormat, OSError):
                self._trouble = f"{self._file} is damaged, or from a later release, so no program of the page is run."

    def folder(self, name: str) -> Path:
        return self._context.data / "programs" / name

    def confinement(self, name: str) -> Confinement:
        """Of its setup command, and of the service that it may be."""
        return replace(self._context.confinement(f"{name}.program", self.folder(name)), links=True)

    def is_installed(self, name: str) -> bool:
        with contextlib.suppress(OSError, KeyError):
            return self.folder(name).is_dir() and self._marker(name).read_text() == self.listed[name].revision
        return False

    def users(self, settings: StackSettings) -> dict[str, str]:
        """The name of a program, by the name of each component that runs it. The settings win over a program."""
        taken = {*settings.bots, *settings.relays, *settings.services}
        services = {name: name for name in self.listed if name not in RUNNERS and name not in taken}
        bots = {name: bot.kind for name, bot in settings.bots.items() if not getattr(bot, "path", True)}
        return services | {name: kind for name, kind in bots.items() if kind in self.listed}

    def completed(self, settings: StackSettings) -> tuple[StackSettings, dict[str, Installer]]:
        """The settings with the programs' folders and services in them, and what each component installs first."""
        bots, services, installers = dict(settings.bots), dict(settings.services), {}
        for user, name in self.users(settings).items():
            program = self.listed[name]
            installers[user] = Installer(program.revision, self.confinement(name), partial(self.install, name))
            if user in bots:
                bots[user] = bots[user].model_copy(update={"path": self.folder(name)})
            else:
                services[user] = ServiceSettings(command=list(program.command), cwd=self.folder(name))
        return settings.model_copy(update={"bots": bots, "services": services}), installers

    def put(self, name: str, program: Program | None, apply: Callable[[], object]) -> None:
        """Add, replace or, with None, remove one. If `apply` then refuses the settings, nothing changes."""
        old = self.listed.get(name)
        if self._trouble or (program and not old and len(self.listed) >= MAX_PROGRAMS):
            raise Refused(self._trouble or f"There may be up to {MAX_PROGRAMS} programs. Remove one first.")
        previous = old if old and old.has_worked else old and old.previous
        self._save(name, lambda _: program and program.model_copy(update={"previous": previous}))
        try:
            apply()
        except ValueError:
            self._save(name, lambda _: old)
            raise
        self._release(old)
        if not program:
            doomed = self._new_scratch()
            for folder in filter(Path.exists, (self.folder(name), self.confinement(name).home)):
                folder.rename(doomed / folder.name)
            threading.Thread(target=shutil.rmtree, args=(doomed, True), name="removing", daemon=True).start()

    def add_upload(self, archive: Path) -> Program:
        """Raises Refused unless it unpacks."""
        scratch = self._new_scratch()
        try:
            extract(archive, scratch)
        except BadArchive as error:
            raise Invalid(str(error)) from None
        finally:
            shutil.rmtree(scratch)
        return Program(source=archive.name, uploaded=True, sha512=self.blobs.add(archive))

    def notices(self) -> list[Notice]:
        return [Notice("panel", self._trouble)] if self._trouble else []

    def install(self, name: str, preparation: Preparation) -> dict[str, str]:
        """Unless it is installed already. Returns the variables that its commands need."""
        with locked(self.folder(name), preparation.progress):  # several bots may share it
            if not (program := self.listed.get(name)):
                raise Blocked(f"The program {name} has been removed.")
            uses_node = name in RUNNERS or _USES_NODE.search(" ".join((program.setup, *program.command)))
            env = {"PATH": path_with(find_node(self._context.cache, preparation))} if uses_node else {}
            if not self.is_installed(name):
                scratch = self._new_scratch()
                try:
                    self._install(name, program, env, scratch, preparation)
                except (InstallFailed, OSError) as error:
                    raise self._failure(name, program, error) from error
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        return env

    def _install(
        self, name: str, program: Program, env: Mapping[str, str], scratch: Path, preparation: Preparation
    ) -> None:
        folder = self.folder(name)
        archive = self._archive(name, program, scratch, preparation)
        preparation.progress(f"Unpacking {name}")
        extract(archive, scratch / "files", shown=program.source)
        top = list((scratch / "files").iterdir())
        self._marker(name).unlink(missing_ok=True)
        for earlier in (folder, self.confinement(name).home):
            shutil.rmtree(earlier, ignore_errors=True)
        wrapped = len(top) == 1 and top[0].is_dir() and not top[0].is_symlink()
        (top[0] if wrapped else scratch / "files").rename(folder)
        if program.setup:
            preparation.progress(f"Running the setup command of {name}. Its log shows the output.")
            setup = ("sh", "-e", "-c", "--", program.setup)
            preparation.run(Launch(setup, folder, env, confinement=self.confinement(name)))
        self._note(name, program, has_worked=True, previous=None)
        write_atomically(self._marker(name), program.revision.encode())
        self._release(program.previous)

    def _failure(self, name: str, program: Program, error: Exception) -> Exception:
        """An update that fails gives way to what worked before."""
        if program.has_worked:  # so the network is the likely cause, and may come back
            return InstallFailed(str(error))
        if not program.previous:
            return Blocked(f"{error} Read its log, and correct it in the Programs tab.")
        why = self._context.supervisor.masked(f"The update from {program.source} failed, so it was taken back. {error}")
        failed = self.listed.get(name)
        self._note(name, program, **{**dict(program.previous), "refused_update": why})
        self._release(failed)
        self._context.supervisor.record(name, why, alert=True)
        self._context.load_settings()
        return InstallFailed(why)

    def _release(self, program: Program | None) -> None:
        """Delete its archives, unless the list still names them."""

        def archives(*programs: Program | None) -> set[str]:
            return {each.sha512 for one in programs if one for each in (one, one.previous) if each and each.sha512}

        self.blobs.delete(archives(program) - archives(*self.listed.values()))

    def _new_scratch(self) -> Path:
        self._scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _archive(self, name: str, program: Program, scratch: Path, preparation: Preparation) -> Path:
        if program.sha512 and (kept := self.blobs.find(program.sha512, preparation.progress)):
            return kept
        if program.uploaded:
            raise InstallFailed(f"{program.source} is neither on the disk nor in the store. Upload it again.")
        url, ref = split_address(program.source)
        commit = ref and _fetch_with_git(url, program.commit or ref, scratch, preparation)
        if commit:
            sha512 = self.blobs.add(scratch / "source.tar.gz")
        else:
            sha512 = self.blobs.download(url, name, program.sha512, preparation.progress)
        self._note(name, program, sha512=sha512, commit=commit)
        return self.blobs.path(sha512)

    def _note(self, name: str, program: Program, **found: object) -> None:
        """Unless the owner has changed it meanwhile."""
        self._save(name, lambda now: now.model_copy(update=found) if now and now.revision == program.revision else now)

    def _save(self, name: str, change: Callable[[Program | None], Program | None]) -> None:
        with self._saving:
            changed = {**self.listed, name: change(self.listed.get(name))}
            listed = {key: program for key, program in changed.items() if program}
            save_json(self._file, FORMAT, {"programs": _PROGRAMS.dump_python(listed, mode="json")})
            self.listed = listed

    def _marker(self, name: str) -> Path:
        return self.folder(f".{name}.installed")


def _fetch_with_git(url: str, ref: str, scratch: Path, preparation: Preparation) -> str:
    """Leaves source.tar.gz in `scratch`, and returns its commit."""
    if not shutil.which("git"):
        raise Blocked("This machine has no git. Give the address of a .zip or .tar.gz archive in the Programs tab.")
    preparation.progress(f"Fetching {url}")
    env = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https"}
    for words in (
        ("init", "--quiet", "--bare"),
        ("fetch", "--quiet", "--depth=1", "--", url, ref),
        ("archive", "--prefix=source/", "--output=source.tar.gz", "FETCH_HEAD"),
    ):
        preparation.run(Launch(("git", "--git-dir=.", *words), scratch, env))
    return (scratch / "FETCH_HEAD").read_text().split()[0]
