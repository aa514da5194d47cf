"""Node.js, and the one locked set of packages that the sandbox server and the bots' bodies run on."""

import os
import platform
import re
import shutil
import tempfile
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from common.downloads import Asset, fetch_text
from common.errors import InstallFailed
from stacks.install.cache import built, entry_path, runtime
from stacks.versions import GameVersions, rank
from supervisor import direct
from supervisor.spec import Blocked, Confinement, Launch, Preparation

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
        question = Launch((str(node), "-e", _ASK_VERSIONS), packages or _packages(node, cache, preparation))
        with tempfile.TemporaryDirectory() as scratch:
            confined = replace(question, confinement=Confinement(Path(scratch)))  # for packages that are not ours
            answer = preparation.read(confined, 120) if packages else direct.run(question, 120).stdout
        if not (names := [word for word in answer.split() if rank(word)]):
            raise InstallFailed("Cannot ask mineflayer which versions it supports.")
        _playable[home] = GameVersions(only=tuple(sorted(names, key=lambda name: rank(name) or ())))
    return _playable[home]


def installed_package(cache: Path, name: str) -> Path:
    """The folder of one locked package. It exists once any Node component has started."""
    return _packages_home(cache) / "node_modules" / name


def find_node(cache: Path, preparation: Preparation, *, releases: str = RELEASES) -> Path:
    """Node from PATH if it is new enough and has npm, or else the official build, kept in the cache."""
    found = shutil.which("node")
    if found and shutil.which("npm") and node_version(Path(found)) >= OLDEST_MAJOR:
        return _behind_shim(found)
    if (processor := platform.machine()) not in _PROCESSORS:
        raise Blocked(f"Craftdeck cannot download Node.js for the processor {processor}. {_INSTALL_IT}")
    build = f"linux-{_PROCESSORS[processor]}"
    home, look_up = entry_path(cache, f"node-{build}", releases), partial(_newest_node, releases, build, preparation)
    node = runtime(home, "bin/node", look_up, preparation.progress)
    if node_version(node) < OLDEST_MAJOR:
        raise Blocked(f"The official Node.js build in {home} does not run on this system. {_INSTALL_IT}")
    return node


@lru_cache
def _behind_shim(node: str) -> Path:
    """A version manager's shim looks in the user's home, which a confined child does not have."""
    real = direct.run(Launch((node, "--print", "process.execPath")), timeout=60).stdout.strip()
    return Path(real if Path(real).is_file() else node).absolute()


def path_with(node: Path) -> str:
    """PATH for a program that starts `node` by name."""
    return os.pathsep.join((str(node.parent), os.environ.get("PATH", os.defpath)))


def node_version(node: Path) -> int:
    """0 for a program that does not run, or is not Node."""
    try:
        answer = direct.run(Launch((str(node), "--version")), timeout=60)
    except OSError:
        return 0
    version = re.match(r"v(\d+)\.", answer.stdout)
    return int(version[1]) if version else 0


def _newest_node(releases: str, build: str, preparation: Preparation) -> Asset:
    preparation.progress("Downloading Node.js")
    listing = fetch_text(f"{releases}/SHASUMS256.txt")
    entry = re.search(rf"^([0-9a-f]{{64}}) +(node-v[\d.]+-{build})\.tar\.gz$", listing, re.MULTILINE)
    if entry is None:
        raise Blocked(f"{releases} lists no Node.js build for {build}. {_INSTALL_IT}")
    digest, name = entry.groups()
    return Asset(f"{name}.tar.gz", f"{releases}/{name}.tar.gz", ("sha256", digest))


def _packages_home(cache: Path) -> Path:
    # Named after the lock file, so that panels of different releases can share one cache.
    return entry_path(cache, "node-packages", (_MANIFESTS / "package-lock.json").read_text())


def _packages(node: Path, cache: Path, preparation: Preparation) -> Path:
    install = partial(_install_packages, node=node, preparation=preparation)
    # There are too many files to look at each one at every start of a bot.
    return built(_packages_home(cache), preparation.progress, install, watched="package.json") / "node_modules"


def _install_packages(folder: Path, node: Path, preparation: Preparation) -> None:
    preparation.progress("Installing the Node packages (first start only)")
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(_MANIFESTS / name, folder / name)
    command = ("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
    preparation.run(Launch(command, cwd=folder, env={"PATH": path_with(node)}))
    # Bedrock's data is 400 MB of the 570, and only its `common` folder is ever loaded.
    for version in (folder / "node_modules/minecraft-data/minecraft-data/data/bedrock").iterdir():
        if version.is_dir() and version.name != "common":
            shutil.rmtree(version)
