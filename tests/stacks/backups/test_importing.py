import io
import shutil
import stat
import tarfile
import zipfile

import pytest

from common import archives
from stacks.sandbox import SANDBOX_VERSION
from storage.errors import BackupError
from tests.stacks.backups.conftest import stored
from tests.stacks.minecraft.rig import level_dat, read_zip, tree, write, write_zip

pytestmark = pytest.mark.slow

WORLD = {"level.dat": level_dat("1.20.4"), "region/r.0.0.mca": b"theirs"}
MAC = {"__MACOSX/My World/._level.dat": "", "__MACOSX/My World/level.dat": "", "My World/.DS_Store": ""}


def inside(folder, separator="/"):
    return {f"{folder}{name}".replace("/", separator): content for name, content in WORLD.items()}


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def folder(name):
    """As some archivers write one: with no slash at its end."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFDIR | 0o755) << 16
    return entry


def packed(files):
    return write_zip(io.BytesIO(), files).getvalue()


def tarred(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return data.getvalue()


@pytest.fixture
def take_in(stopped, tmp_path):
    return lambda files, **options: stopped.backups.import_world(
        write_zip(tmp_path / "upload.zip", files), "mine.zip", **options
    ).result(60)


@pytest.mark.parametrize(
    "files",
    [
        WORLD,
        {"./": "", **inside("./")},
        inside("saves/My World/"),
        {**inside("My World/"), **MAC, "My World/region/._r.0.0.mca": ""},
        {"Wörld\\": "", "Wörld\\region\\": "", **inside("Wörld/", "\\")},
        {**inside("server/world/"), "server/server.properties": "", **inside("server/plugins/copies/old/")},
        {"/": "", **inside("world/")},
        inside("/home/container/world/"),
        {folder("world"): "", folder("world/region"): "", **inside("world/")},
        {**inside("world/"), link("server.jar"): "versions/paper.jar"},
        {"server.properties": "level-name = smp\r\n", **inside("smp/"), "creative/level.dat": "", "a/level.dat": ""},
        {"Backups/world.zip": packed(inside("world/"))},
        {"Backups/server.tar.gz": tarred(inside("./world/"))},
    ],
    ids=[
        "flat",
        "dot",
        "nested",
        "macOS",
        "Windows",
        "whole server",
        *["Dropbox", "absolute", "folders", "link", "several", "drive", "tar"],
    ],
)
def test_worlds_as_people_zip_them(stopped, take_in, files):
    backup = take_in(files)
    assert (backup.manifest.version, tree(stopped.world)["region/r.0.0.mca"]) == ("1.20.4", b"first")
    stopped.restore(backup)
    assert tree(stopped.world) == WORLD
    assert tree(stopped.context.bot_memory) == {}  # it was of another world


def test_paper_s_dimensions_come_along(stopped, take_in):
    stopped.restore(take_in({**inside("smp/"), **inside("smp_nether/"), **inside("smp_the_end/")}))
    assert tree(stopped.folder / "world_nether") == tree(stopped.folder / "world_the_end") == WORLD


def test_a_hosts_tar_file_is_taken_unless_it_is_cut_short(stopped, tmp_path):
    whole = tarred({**inside("renamed/"), **inside("world_nether/")})
    (tmp_path / "upload").write_bytes(whole[:-60])
    with pytest.raises(BackupError, match="no whole zip or tar"):
        stopped.backups.import_world(tmp_path / "upload", "mine").result(60)
    (tmp_path / "upload").write_bytes(whole)
    stopped.restore(stopped.backups.import_world(tmp_path / "upload", "mine").result(60))
    assert tree(stopped.world) == tree(stopped.folder / "world_nether") == WORLD


def test_a_downloaded_backup_keeps_its_id_and_memory_even_if_zipped_again(stopped, take_in):
    backup = stopped.back_up()
    imported = take_in(
        {f"backup/{name}": content for name, content in read_zip(io.BytesIO(b"".join(backup.download()))).items()}
    )
    assert imported.manifest.world_id == backup.manifest.world_id
    assert stored(imported)["bots/scout/memory.json"] == b"first"


def test_a_server_with_no_world_starts_on_the_import(stopped, take_in):
    shutil.rmtree(stopped.world)
    take_in(WORLD)
    assert tree(stopped.start().world)["region/r.0.0.mca"] == b"theirs"


@pytest.mark.parametrize("version", ["1.20.4", SANDBOX_VERSION])
def test_the_sandbox_refuses_a_real_world(stopped, take_in, version):
    backup = take_in({"level.dat": level_dat(version)})
    with pytest.raises(BackupError, match="Choose Vanilla or Paper"):
        stopped.configure(run=False, flavour="sandbox").restore(backup)
    assert not stopped.world.exists()


@pytest.mark.parametrize(
    "name", ["world/Evil.jar", "bots/scout/x.pkl", "bots/v/ckpt/skill/skills.json", "worlds/a/b.JAR"]
)
def test_what_could_run_needs_the_right_to_install(stopped, take_in, name):
    files = {**read_zip(io.BytesIO(b"".join(stopped.back_up().download()))), "worlds/a/level.dat": "", name: "code"}
    with pytest.raises(BackupError, match="PANEL_INSTALLS"):
        take_in(files)
    backup = take_in(files, may_run=True)
    with pytest.raises(BackupError, match="PANEL_INSTALLS"):
        stopped.restore(backup)
    stopped.backups.restore(backup.id, may_run=True).result(60)
    assert list(stopped.context.data.rglob(name.rpartition("/")[2]))


def test_no_world_of_an_import_becomes_the_folder_of_plugins(stopped, take_in):
    stopped.restore(take_in({"server.properties": "", **inside("world/"), **inside("plugins/"), **inside("creative/")}))
    assert ((stopped.folder / "plugins").exists(), tree(stopped.folder / "creative")) == (False, WORLD)


@pytest.mark.parametrize(
    ("files", "online"),
    [
        ({"server.properties": "motd=Hello"}, True),
        ({"server.properties": "\ufeffonline-mode = FALSE\r\n"}, False),
        ({"world/playerdata/069a79f4-44e9-4726-a5be-fca90e38aaf5.dat": ""}, True),
        ({"world/playerdata/edca9bf4-3bf2-32ba-bfe4-35cf848f20e6.dat": ""}, False),
    ],
)
def test_a_server_that_checked_accounts_goes_on_checking_them(stopped, take_in, files, online):
    write(stopped.folder, {"server.properties": "online-mode=false\npvp=false\n"})
    stopped.configure(run=False, bots=["scout"]).restore(take_in({**inside("world/"), **files}))
    assert stopped.stack.folder.properties() == {"online-mode": str(online).lower(), "pvp": "false"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({**WORLD, "../escaped": ""}, "out of its folder"),
        ({**WORLD, "a\\..\\..\\escaped": ""}, "out of its folder"),
        ({**WORLD, "./level.dat": ""}, "twice"),
        ({**WORLD, "level.dat/inner": ""}, "contradict"),
        ({**WORLD, "a/" * 60 + "b": ""}, "deep"),
        ({**WORLD, "big": bytes(2_000_000)}, "more than the limit"),
        ({**WORLD, **{str(number): "" for number in range(20)}}, "more than .* files"),
        ({**WORLD, "db/CURRENT": ""}, "Bedrock"),
        ({**inside("a/"), **inside("b/")}, r"2 worlds \(a, b\)"),
        ({"download/world.zip": ""}, "import world.zip"),
        ({"a.zip": packed({"b.zip": packed(WORLD)})}, "import b.zip"),
        ({"a.tgz": tarred({**WORLD, "../escaped": b""})}, "out of its folder"),
        ({"a.tgz": tarred({**WORLD, "big": bytes(2_000_000)})}, "more than the limit"),
        ({}, "no level.dat"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(stopped, take_in, tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 20)
    stopped.configure(run=False, backups={"max_size_gb": 0.001})
    with pytest.raises(BackupError, match=message):
        take_in(files)
    assert stopped.backups.listing() == list(tmp_path.rglob("escaped")) == list(tmp_path.rglob("staging/*")) == []
