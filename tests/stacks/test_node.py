"""Finding or fetching Node, and installing its packages. The downloads are stand-ins from a loopback host."""

import contextlib
import hashlib
import io
import json
import os
import queue
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from common.errors import InstallFailed
from stacks import node
from stacks.install.cache import sealed_facts
from stacks.node import find_node, mineflayer_versions, node_script, node_version
from supervisor.core import Supervisor
from supervisor.spec import Blocked, Component
from tests.stacks.minecraft.rig import write
from tests.support.panel import TEST_CACHE
from tests.support.releases import ReleaseHost
from tests.support.sandbox import DirectPreparation, node_launch
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

BUILD = "node-v24.1.0-linux-x64"
BEDROCK = "node_modules/minecraft-data/minecraft-data/data/bedrock"


def program(version):
    return f"#!/bin/sh\necho v{version}\n"


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish(host, archive):
    host.files[f"/{BUILD}.tar.gz"] = archive
    other = f"{'0' * 64}  node-v24.1.0-linux-arm64.tar.gz\n{'0' * 64}  {BUILD}.tar.xz\n"
    host.files["/SHASUMS256.txt"] = f"{other}{hashlib.sha256(archive).hexdigest()}  {BUILD}.tar.gz\n".encode()


@pytest.fixture
def host():
    with ReleaseHost() as host:
        publish(host, tarball({f"{BUILD}/bin/node": program("24.1.0")}))
        yield host


@pytest.fixture
def put_on_path(tmp_path, monkeypatch):
    """On a 64-bit Linux whose PATH has nothing else."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.machine", lambda: "x86_64")

    def put(**scripts):
        for name, text in scripts.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)

    return put


@pytest.fixture
def find(host, tmp_path, put_on_path):
    return lambda: find_node(tmp_path / "cache", DirectPreparation(), releases=host.url)


def whole_entries(tmp_path):
    return [path for path in (tmp_path / "cache/installs").iterdir() if sealed_facts(path) is not None]


def test_node_on_the_path_is_used(find, host, put_on_path, tmp_path):
    put_on_path(node=program("20.0.0"), npm=program("10"))
    assert (find(), host.requests) == (tmp_path / "bin/node", [])


@pytest.mark.parametrize(
    "present",
    [{}, {"node": program("18.20.0"), "npm": program("9")}, {"node": program("22.0.0")}, {"node": "", "npm": ""}],
    ids=["none", "too old", "no npm", "broken"],
)
def test_otherwise_it_is_downloaded_once(find, host, put_on_path, tmp_path, present):
    put_on_path(**present)
    assert node_version(find()) == 24
    host.down = True
    assert node_version(find()) == 24
    assert [list(entry.glob("*.gz")) for entry in whole_entries(tmp_path)] == [[]]


def test_a_download_with_the_wrong_hash_is_refused_and_the_next_try_is_clean(find, host, tmp_path):
    genuine = host.files[f"/{BUILD}.tar.gz"]
    host.files[f"/{BUILD}.tar.gz"] = tarball({f"{BUILD}/bin/node": program("99.0.0")})
    with pytest.raises(InstallFailed, match="published hash"):
        find()
    assert whole_entries(tmp_path) == []
    publish(host, genuine)
    assert node_version(find()) == 24


@pytest.mark.parametrize(
    "archive", [b"not a tarball", tarball({"../../escaped": "x"}), tarball({"other/bin/npm": "x"})], ids=len
)
def test_an_archive_that_is_not_node_is_refused(find, host, tmp_path, archive):
    publish(host, archive)
    with pytest.raises(InstallFailed, match="Cannot unpack"):
        find()
    assert whole_entries(tmp_path) == []
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("cut", ["bin/node", "lib/npm.js"])
def test_a_truncated_node_is_installed_again(find, host, cut):
    publish(host, tarball({f"{BUILD}/bin/node": program("24.1.0"), f"{BUILD}/lib/npm.js": "whole"}))
    home = find().parents[1]
    (home / cut).write_text("#")
    assert (node_version(find()), (home / "lib/npm.js").read_text()) == (24, "whole")


def test_a_node_with_no_seal_is_installed_again(find, host):
    publish(host, tarball({f"{BUILD}/bin/node": program("24.1.0"), f"{BUILD}/lib/npm.js": "whole"}))
    home = find().parents[1]
    (home / "lib/npm.js").write_text("#")
    (home / "craftdeck-seal.json").unlink()
    assert (find().parents[1] / "lib/npm.js").read_text() == "whole"


def test_mineflayer_is_asked_what_it_plays():
    playable = mineflayer_versions(TEST_CACHE, DirectPreparation())
    assert [name in playable for name in ("1.7.10", "1.18.2", "1.21.10", "26.1.2", "26.2")] == [0, 1, 1, 1, 0]


def test_a_build_that_does_not_run_blocks(find, host):
    publish(host, tarball({f"{BUILD}/bin/node": "for another libc"}))
    with pytest.raises(Blocked, match=r"does not run on this system\. Install Node"):
        find()


def test_a_machine_with_no_build_blocks(find, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    with pytest.raises(Blocked, match=r"the processor riscv64\. Install Node"):
        find()


def test_components_that_start_together_share_one_download(find, host):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: find(), range(4)))) == 1
    assert host.requests == ["/SHASUMS256.txt", f"/{BUILD}.tar.gz"]


class Npm(DirectPreparation):
    """Stands in for `npm ci`, which ends once `may_end` is set."""

    def __init__(self):
        super().__init__()
        self.runs = []
        self.failure = None
        self.may_end = threading.Event()

    def run(self, launch, timeout=3600):
        self.runs.append(launch.command)
        for version in ("common", "1.20.0"):
            (launch.cwd / BEDROCK / version).mkdir(parents=True)
        assert self.may_end.wait(60)
        if self.failure:
            raise self.failure


@pytest.fixture
def install(tmp_path, put_on_path):
    put_on_path(node=program("20.0.0"), npm=program("10"))
    return lambda npm: Path(node_script("main.js", cache=tmp_path / "cache", preparation=npm).env["NODE_PATH"])


def test_components_that_start_together_share_one_install(install):
    npm = Npm()
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(install, npm) for _ in range(2)]
        wait_for(lambda: any(step.startswith("Waiting for another") for step in npm.steps))
        npm.may_end.set()
    [packages] = {result.result() for result in results}
    [command] = npm.runs
    assert "--ignore-scripts" in command
    assert [path.name for path in (packages.parent / BEDROCK).iterdir()] == ["common"]


def test_a_failed_install_is_not_taken_for_a_whole_one(install, tmp_path):
    npm = Npm()
    npm.may_end.set()
    npm.failure = InstallFailed("no network")
    with pytest.raises(InstallFailed):
        install(npm)
    assert whole_entries(tmp_path) == []
    npm.failure = None
    assert install(npm).is_dir()


def test_a_new_lock_file_gets_its_own_install(install, tmp_path, monkeypatch):
    npm = Npm()
    npm.may_end.set()
    old = install(npm)
    manifests = Path(shutil.copytree(node._MANIFESTS, tmp_path / "manifests"))
    (manifests / "package-lock.json").write_text("{}")
    monkeypatch.setattr(node, "_MANIFESTS", manifests)
    assert install(npm) != old
    assert old.is_dir()


def test_the_real_install_has_the_locked_versions():
    packages = Path(node_launch("main.js").env["NODE_PATH"])
    wanted = json.loads((node._MANIFESTS / "package.json").read_text())["dependencies"]
    assert {name: json.loads((packages / name / "package.json").read_text())["version"] for name in wanted} == wanted


def test_every_package_is_locked_by_hash_and_to_no_registry():
    packages = json.loads((node._MANIFESTS / "package-lock.json").read_text())["packages"]
    assert not [name for name, entry in packages.items() if name and ("resolved" in entry or "integrity" not in entry)]


def test_another_programs_mineflayer_is_asked_in_confinement(tmp_path):
    packages, answers = tmp_path / "mindcraft/node_modules", queue.SimpleQueue()
    lib = "module.exports = {oldestSupportedVersion: 'a', latestSupportedVersion: 'a'}\nconsole.log('1.1')\n"
    lib += "if (process.env.HF_TOKEN) console.log('1.2')\n"
    lib += f"try {{ require('fs').readFileSync('{tmp_path}/.env'); console.log('1.3') }} catch {{}}"
    data = "module.exports = {versionsByMinecraftVersion: {pc: {}}, supportedVersions: {pc: []}, "
    data += "postNettyVersionsByProtocolVersion: {}}"
    write(packages, {"mineflayer/lib/version.js": lib, "minecraft-data/index.js": data, "../../.env": "text"})

    def launch(preparation):
        answers.put(mineflayer_versions(TEST_CACHE, preparation, packages))

    with contextlib.closing(Supervisor(tmp_path / "data", {**os.environ, "HF_TOKEN": "t"})) as supervisor:
        supervisor.apply([Component("bot", "bots", launch)])
        assert answers.get(timeout=60).only == ("1.1",)


def test_a_version_managers_shim_gives_way_to_the_node_behind_it(tmp_path, monkeypatch):
    real = find_node(TEST_CACHE, DirectPreparation())
    for name in ("node", "npm"):
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {real.with_name(name)} "$@"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_node(tmp_path / "cache", None) == real.resolve()
