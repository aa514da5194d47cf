"""Node.js, and the one locked set of packages that the sandbox server and the bots' bodies run on."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from common.downloads import download, fetch_text, locked
from common.errors import InstallFailed
from stacks.install import runtimes
from stacks.versions import GameVersions, rank
from supervisor.spec import Blocked, Launch, Preparation

OLDEST_MAJOR = 20
RELEASES = "https://nodejs.org/dist/latest-v24.x"

_MANIFESTS = Path(__file__).with_name("node_packages")
_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}
_INSTALL_IT = f"Install Node.js {OLDEST_MAJOR} or newer, with npm, and put it on PATH."
# mineflayer's own list leaves out releases that share a protocol with a listed one, such as 26.1.2.
_ASK_VERSIONS = """
const { oldestSupportedVersion, latestSupportedVersion } = require('./mineflayer/lib/version')
const data = require('./minecraft-data')
const protocol = name => data.versionsByMinecraftVersion.pc[name]?.version
const known = new Set(data.supportedVersions.pc.map(protocol))
const playable = data.postNettyVersionsByProtocolVersion.pc
for (let number = protocol(oldestSupportedVersion); number <= protocol(latestSupportedVersion); number++) {
  const names = known.has(number) ? playable[number].map(entry => entry.minecraftVersion) : []
  console.log(names.filter(name => /^[\\d.]+$/.test(name)).join(' '))
}
"""
_playable: dict[Path, GameVersions] = {}  # the answers, by the folder of packages that gave them


def node_script(script: Path | str, *arguments: str, cache: Path, preparation: Preparation) -> Launch:
    """Run `script` where it can `require` the locked packages, installing Node and them if need be."""
    node = find_node(cache, preparation)
    packages = _packages(node, cache, preparation)
    return Launch((str(node), str(script), *arguments), env={"NODE_PATH": str(packages)})


def mineflayer_versions(cache: Path, preparation: Preparation, packages: Path | None = None) -> GameVersions:
    """The game versions that mineflayer and minecraft-data can play: ours, or those in the folder `packages`."""
    home = packages or _packages_home(cache)
    if home not in _playable:
        if not home.exists():
            preparation.progress("Installing the bots' packages, to ask which versions they support")
        node = find_node(cache, preparation)
        packages = packages or _packages(node, cache, preparation)
        answer = subprocess.run((node, "-e", _ASK_VERSIONS), cwd=packages, capture_output=True, text=True, timeout=120)
        if answer.returncode:
            raise InstallFailed(f"Cannot ask mineflayer which versions it supports. {answer.stderr[-300:]}")
        _playable[home] = GameVersions(only=tuple(sorted(answer.stdout.split(), key=lambda name: rank(name) or ())))
    return _playable[home]


def installed_package(cache: Path, name: str) -> Path:
    """The folder of one locked package. It exists once any Node component has started."""
    return _packages_home(cache) / "node_modules" / name


def find_node(cache: Path, preparation: Preparation, *, releases: str = RELEASES) -> Path:
    """Node from PATH if it is new enough and has npm, or else the official build, kept in the cache."""
    found = shutil.which("node")
    if found and shutil.which("npm") and node_version(Path(found)) >= OLDEST_MAJOR:
        return Path(found).absolute()
    build = _build_name()
    home = cache / "node" / f"runtime-{build}"
    node = home / "bin" / "node"
    with locked(home, preparation.progress):
        if not runtimes.is_whole(home) or node_version(node) < OLDEST_MAJOR:
            _install_node(home, releases, build, preparation)
            if node_version(node) < OLDEST_MAJOR:
                raise Blocked(f"The official Node.js build in {home} does not run on this system. {_INSTALL_IT}")
    return node


def node_version(node: Path) -> int:
    """0 for a program that does not run, or is not Node."""
    try:
        answer = subprocess.run((node, "--version"), capture_output=True, timeout=60, check=False)
    except OSError:
        return 0
    version = re.match(rb"v(\d+)\.", answer.stdout)
    return int(version[1]) if version else 0


def _build_name() -> str:
    if (processor := platform.machine()) not in _PROCESSORS:
        raise Blocked(f"Craftdeck cannot download Node.js for the processor {processor}. {_INSTALL_IT}")
    return f"linux-{_PROCESSORS[processor]}"


def _install_node(home: Path, releases: str, build: str, preparation: Preparation) -> None:
    preparation.progress("Downloading Node.js")
    listing = fetch_text(f"{releases}/SHASUMS256.txt")
    entry = re.search(rf"^([0-9a-f]{{64}}) +(node-v[\d.]+-{build})\.tar\.gz$", listing, re.MULTILINE)
    if entry is None:
        raise Blocked(f"{releases} lists no Node.js build for {build}. {_INSTALL_IT}")
    digest, name = entry.groups()
    archive = download(
        f"{releases}/{name}.tar.gz",
        home.with_name(f"{name}.tar.gz"),
        digest=("sha256", digest),
        progress=preparation.progress,
    )
    preparation.progress("Unpacking Node.js")
    runtimes.unpack(archive, home, "bin/node")


def _packages_home(cache: Path) -> Path:
    # Named after the lock file, so that panels of different releases can share one cache.
    lock_digest = hashlib.sha256((_MANIFESTS / "package-lock.json").read_bytes()).hexdigest()
    return cache / "node" / f"packages-{lock_digest[:16]}"


def _packages(node: Path, cache: Path, preparation: Preparation) -> Path:
    """They are installed beside their folder and then renamed, so a folder that exists is whole."""
    home = _packages_home(cache)
    partial = home.with_name(f"{home.name}.partial")
    with locked(home, lambda _: preparation.progress("Waiting for another component to install the Node packages")):
        if not home.exists():
            shutil.rmtree(partial, ignore_errors=True)  # left by a panel that was killed
            partial.mkdir()
            try:
                _install_packages(partial, node, preparation)
                partial.rename(home)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return home / "node_modules"


def _install_packages(folder: Path, node: Path, preparation: Preparation) -> None:
    preparation.progress("Installing the Node packages (first start only)")
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(_MANIFESTS / name, folder / name)
    path = os.pathsep.join((str(node.parent), os.environ.get("PATH", os.defpath)))
    command = ("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
    preparation.run(Launch(command, cwd=folder, env={"PATH": path}, downloads=True))
    # Bedrock's data is 400 MB of the 570, and only its `common` folder is ever loaded.
    for version in (folder / "node_modules/minecraft-data/minecraft-data/data/bedrock").iterdir():
        if version.is_dir() and version.name != "common":
            shutil.rmtree(version)
