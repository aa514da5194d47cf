"""Works out what a child may have: its environment, and the files that it may read and write."""

# ruff: noqa: PTH110, PTH113 - the methods of Path raise on a word that is too long to be a path

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from supervisor import landlock
from supervisor.environment import child_environment
from supervisor.spawn import Order
from supervisor.spec import Blocked, Confinement, Launch

_READ = landlock.EXECUTE | landlock.READ_FILE | landlock.READ_DIR | landlock.RESOLVE_UNIX
_CHANGE = _READ | landlock.WRITE_FILE | landlock.TRUNCATE
_CREATE = _CHANGE | landlock.MAKE_REG | landlock.MAKE_DIR | landlock.REMOVE_FILE | landlock.REMOVE_DIR
_OWN = _CREATE | landlock.MAKE_SOCK | landlock.REFER
_LINKS = landlock.MAKE_SYM | landlock.MAKE_FIFO

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/proc", "/sys", "/nix", "/snap")
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_ROOT = Path(__file__).resolve().parents[1]
_OUR_CODE = ("brain", "common", "stacks", "supervisor", "package.json")  # Node looks for that file above a script
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
JAVA_ECHO = 'Picked up JAVA_TOOL_OPTIONS: "-Duser.home='  # Java repeats the options that give it a home
_PATH_IN_OPTION = re.compile(r"[=:](/[^=:,]+)")  # as in -javaagent:/opt/agent.jar


@dataclass(frozen=True)
class Boundary:
    """What the panel keeps from its children."""

    environment: Mapping[str, str]
    data: Path | None = None  # of which a confined child gets only the parts that are named for it
    private: Sequence[Path] = ()  # of which it gets nothing. They need not exist yet
    closed_port: int | None = None
    cache: Path | None = None  # which is not private, even where it lies within the store

    def order(self, launch: Launch) -> Order:
        """Makes a confined command's folders. Raises Blocked if one of them holds something private."""
        command, cwd = [os.fspath(word) for word in launch.command], os.fspath(launch.cwd) if launch.cwd else None
        if not (confinement := launch.confinement):
            env = child_environment(self.environment, launch)
            return Order(command=command, cwd=cwd, env=env, rules=None, closed_port=None, connects=True)
        inherited = {name: value for name, value in self.environment.items() if not name.startswith("XDG_")}
        env = child_environment(inherited, launch)
        files = _Files(self.data, self.cache, (*self.private, *confinement.hidden))
        own = (confinement.home, *confinement.writes)
        # It can neither make nor move a link there, so one such as a world on another disk is the operator's.
        is_at_home = launch.cwd in confinement.writes and not confinement.links
        linked = (
            [_real(entry) for entry in launch.cwd.glob("*") if entry.is_symlink()] if launch.cwd and is_at_home else []
        )
        # A path within its own folders may be a link that it has planted.
        named = [path for path in _named(command, cwd, env) if not any(map(path.is_relative_to, own))]
        readable = {*map(_real, (*_installed(), *named, *confinement.reads, *filter(None, [cwd])))}
        rules = [
            *((files.own(folder), _OWN | _LINKS * confinement.links) for folder in own),
            *((str(path), _OWN) for path in linked if files.is_open(path)),
            *((path, _READ) for wanted in readable for path in files.parts_of(wanted)),
            *((path, _CREATE & ~landlock.RESOLVE_UNIX) for path in files.parts_of(_real("/dev/shm"))),
            *((device, _CHANGE) for device in _DEVICES),
        ]
        with contextlib.suppress(OSError):  # a full disk must not keep it down
            for folder in (*confinement.writes, confinement.temporary):
                folder.mkdir(parents=True, exist_ok=True)
        env = {**env, **_home_variables(confinement, launch.env)}
        return Order(
            command=command, cwd=cwd, env=env, rules=rules, closed_port=self.closed_port, connects=confinement.connects
        )


class _Files:
    """Keeps rules away from what is private, since a rule covers all beneath its path."""

    def __init__(self, data: Path | None, cache: Path | None, private: Sequence[Path]) -> None:
        # Both ends of a link, since whoever may replace the link chooses what the panel reads.
        self._guarded = {each for path in private for each in (_real(path), _real(path.parent) / path.name)}
        self._private = self._guarded - {data and _real(data)}
        self._guarded |= {_real(data)} if data else set()
        self._marks = self._guarded | {_real(each) for each in (cache, _ROOT, sys.prefix) if each}

    def own(self, folder: Path) -> str:
        if inside := self._within(real := _real(folder)):
            raise Blocked(
                f"Its folder {folder} includes {inside[0]}, which it must not reach. Give it a folder apart from "
                "the settings, the data folder and the store, and start the panel from another folder."
            )
        if self._is_private(real):
            raise Blocked(f"Its folder {folder} lies within the store or the panel's state. Move it out.")
        return str(real)

    def is_open(self, path: Path) -> bool:
        return not self._within(path) and not self._is_private(path)

    def parts_of(self, path: Path) -> Iterator[str]:
        """A folder that holds something private is given entry by entry.

        What is made there later gets no rule, and neither do hidden files and copies such as craftdeck.yaml.bak.
        """
        if path in self._guarded or self._is_private(path):
            return
        if not (inside := self._within(path)):
            yield str(path)
            return
        skipped = (".", "#", *(each.name for each in inside if each.parent == path and each.suffix))
        with contextlib.suppress(OSError):
            for entry in path.iterdir():
                if not entry.name.startswith(skipped) and not entry.is_symlink():
                    yield from self.parts_of(entry)

    def _within(self, folder: Path) -> list[Path]:
        return sorted(path for path in self._guarded if path.is_relative_to(folder))

    def _is_private(self, path: Path) -> bool:
        """The nearest decides, since the data folder, the cache or our code may lie within the store."""
        return next((each for each in (path, *path.parents) if each in self._marks), None) in self._private


def exposure() -> str | None:
    """What this kernel cannot keep from the server, the bots and the setup commands, for the page and `doctor`."""
    if landlock.version():
        return None
    return (
        "This machine has no usable Landlock, so plugins, runners and setup commands are not confined. "
        "They can read and change .env, the YAML file, the accounts and keys, the worlds and a store on the disk, and "
        "read the variables of whatever started the panel. Run only code that you trust, or use Linux 5.19 or newer."
    )


def _home_variables(confinement: Confinement, own: Mapping[str, str]) -> dict[str, str]:
    home, temporary = str(confinement.home), str(confinement.temporary)
    java = f'"-Duser.home={home}" "-Djava.io.tmpdir={temporary}"'  # it ignores the other two
    options = f"{java} {own.get('JAVA_TOOL_OPTIONS', '')}".strip()
    return {"HOME": home, "TMPDIR": temporary, **own, "JAVA_TOOL_OPTIONS": options}


def _installed() -> Iterator[Path | str]:
    """The system's programs, the resolver's folder, this Python with its packages, and our own code."""
    yield from (*_SYSTEM, _real("/etc/resolv.conf").parent, sys.prefix, sys.base_prefix)
    yield from (path for path in map(Path, sys.path) if path.name in ("site-packages", "dist-packages"))
    yield from (_ROOT / name for name in _OUR_CODE)


def _named(command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> Iterator[Path]:
    """What the command and its variables name, with the installation of each program and the folder of each file."""
    searched = [Path(folder) for folder in env.get("PATH", "").split(os.pathsep)]
    program = Path(cwd or "", command[0] if "/" in command[0] else shutil.which(command[0], path=env.get("PATH")) or "")
    programs = (program, _real(program)) if os.path.isfile(program) else ()
    arguments = [Path(word) for word in command[1:] if word.startswith("/")]
    arguments += (Path(path) for word in command[1:] if word.startswith("-") for path in _PATH_IN_OPTION.findall(word))
    values = (value for name, value in env.items() if value.startswith("/") and name not in ("HOME", "TMPDIR"))
    paths = (
        *programs,
        *(each.parents[each.parent.name == "bin"] for each in programs),
        *(folder.with_name(name) for folder in searched if folder.name == "bin" for name in _BESIDE_PROGRAMS),
        *(folder.parent for folder in searched if folder.name == "shims"),  # of pyenv and its like
        *arguments,
        *(path.parent for path in arguments if os.path.isfile(path)),
        *(Path(path) for value in values for path in value.split(os.pathsep)),
    )
    # ~/bin is no part of an installation in ~, whose other files are the operator's own.
    home = _real(Path.home())
    too_wide = {home, *home.parents, home / ".local", _real(tempfile.gettempdir()), _ROOT}
    return (path for path in paths if path.is_absolute() and os.path.exists(path) and _real(path) not in too_wide)


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))
