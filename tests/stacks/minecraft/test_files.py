import dataclasses
import io
import os
import zipfile
from types import SimpleNamespace

import pytest

from common.errors import Refused
from panel.actions.files import browse
from panel.callers import ADMIN
from stacks.minecraft.files import MAX_FILE_BYTES, MAX_TEXT_BYTES, ServerFiles
from stacks.minecraft.folder import ServerFolder
from tests.stacks.minecraft.rig import tree, write
from tests.support.deck import Host


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "x")
    return data.getvalue()


@pytest.fixture
def files(tmp_path):
    root = tmp_path / "server"
    write(tmp_path, {"outside/secret.txt": "secret", "server-twin/secret.txt": "secret"})
    write(root, {"world/level.dat": "level", "plugins/a.yml": "a: 1\r\n", "run.txt": "#!/bin/sh\n", "paper.jar": "jar"})
    write(root, {"server.properties": "level-name=world\nmotd=Hi\n", "craftdeck.json": "{}"})
    for name, target in {"out": "../outside", "out.txt": "../outside/secret.txt", "new.txt": "../made.txt"}.items():
        (root / name).symlink_to(target)
    (root / "jar.txt").symlink_to("paper.jar")
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe.txt")
    return ServerFiles(ServerFolder(root, "paper"), running=None, may_run=False)


def put(files, path, content=b"text"):
    with files.receiving(path, len(content)) as upload:
        upload.write_bytes(content)


def status(call, *arguments):
    with pytest.raises(Refused) as refusal:
        call(*arguments)
    return refusal.value.status


@pytest.mark.parametrize(
    "path",
    [
        *("../outside/secret.txt", "plugins/../../outside/secret.txt", "../server-twin/secret.txt"),
        *("out/secret.txt", "out/new.txt", "out.txt", "new.txt", "a\0.txt", "a\n.txt", "a" * 300 + ".txt", "a/" * 600),
    ],
    ids=range(11),
)
def test_no_path_or_link_leads_out(files, tmp_path, path):
    files, before = dataclasses.replace(files, may_run=True), tree(tmp_path)
    assert {status(call, path) for call in (files.read_text, files.listing, lambda path: put(files, path))} <= {
        400,
        403,
    }
    assert tree(tmp_path) == before
    if path not in ("out.txt", "new.txt"):
        assert status(files.delete, path) in (400, 403)


def test_links_and_special_files_are_listed_and_deleted_as_themselves(files, tmp_path):
    _, entries, total = vars(files.listing("/")).values()
    assert [entry.name for entry in entries[:2]] == ["plugins", "world"] and total == len(entries)
    assert {each.name for each in entries if each.type == "other"} == {"out", "out.txt", "new.txt", "loop", "pipe.txt"}
    assert (status(files.read_text, "pipe.txt"), status(files.read_text, "loop")) == (403, 400)
    assert status(files.read_text, str(tmp_path / "outside" / "secret.txt")) == 404  # it is looked for inside
    (files.folder.path / "plugins" / "out").symlink_to(tmp_path / "outside")
    for path in ("out", "out.txt", "plugins"):
        files.delete(path)
    assert (tmp_path / "outside" / "secret.txt").exists() and status(files.delete, "plugins") == 404


@pytest.mark.parametrize(
    ("path", "content"),
    [
        *((path, b"x") for path in ("plugins/a.jar", "plugins/A.JAR", "start.sh", "a.sk", "a.js", "lib.so", "noname")),
        *((path, b"x") for path in ("jar.txt", "run.txt", "libraries/a.json", ".fabric/a.txt", "user_jvm_args.txt")),
        ("fabric-server-launcher.properties", b"serverJar=icon.png"),
        ("icon.png", b"\x89PNG" + zipped("Main.class")),
        ("plugins/a.zip", zipped("plugin.yml")),
        ("world/datapacks/a.zip", zipped("pack.mcmeta", "Main.class")),
        ("plugins/a.yml", b"a: !!javax.script.ScriptEngineManager []"),
        ("world/datapacks/a.zip", zipped("pack.mcmeta", "plugin.yml")),
        ("world/datapacks/a.zip", zipped("pack.mcmeta", "META-INF/MANIFEST.MF")),
        ("bukkit.yml", b"settings:\n  update-folder: ../world"),
        ("bukkit.yml", b"settings.world-container: plugins"),
        ("spigot.yml", b"settings:\n  restart-script: notes.txt"),
        ("spigot.yml", b'name: &a notes.txt\n"settings.restart\\x2dscript": *a'),
    ],
    ids=range(23),
)
def test_what_could_run_needs_the_right_to_install(files, path, content):
    before = tree(files.folder.path)
    with pytest.raises(Refused, match="PANEL_INSTALLS"):
        put(files, path, content)
    assert tree(files.folder.path) == before
    put(dataclasses.replace(files, may_run=True), path, content)
    assert (files.folder.path / path).read_bytes() == content


@pytest.mark.parametrize("maps", ["plugins/dynmap/web", "dynmap/web"])
def test_what_the_server_makes_again_is_marked(files, maps):
    write(files.folder.path, dict.fromkeys(("logs/a", "versions/a", "libraries/a", ".fabric/a", f"{maps}/tiles/a"), ""))
    folders = [each for path in ("", maps) for each in files.listing(path).entries if each.type == "folder"]
    assert [each.name for each in folders if not each.kept] == [".fabric", "libraries", "logs", "versions", "tiles"]


def test_data_needs_no_such_right(files):
    data = {
        "plugins/Shop/Café menu.YML": b"greeting: Hello!! Welcome.",
        "world/datapacks/a.zip": zipped("pack.mcmeta"),
        "spigot.yml": b"settings:\n  restart-script: ./start.sh\n  debug: true",
        "server-icon.png": b"\x89PNG",
    }
    for path, content in data.items():
        put(files, path, content)
    assert data.items() <= tree(files.folder.path).items()


def test_an_edit_keeps_line_ends_and_never_overwrites_a_newer_file(files):
    opened = files.read_text("plugins/a.yml")
    files.write_text("plugins/a.yml", "a: 2\nb: é\n", opened.digest)
    assert (files.folder.path / "plugins" / "a.yml").read_bytes() == "a: 2\r\nb: é\r\n".encode()
    for digest, why in ((opened.digest, "has changed since"), (None, "exists already")):
        with pytest.raises(Refused, match=why):
            files.write_text("plugins/a.yml", "lost", digest)
    write(files.folder.path, {"latin.txt": b"caf\xe9", "big.txt": b"x" * (MAX_TEXT_BYTES + 1)})
    assert (status(files.read_text, "latin.txt"), status(files.read_text, "big.txt")) == (409, 413)
    assert status(files.require_room, MAX_FILE_BYTES + 1) == 413


def test_the_world_and_the_panels_records_are_guarded(files):
    before, running = (
        tree(files.folder.path),
        dataclasses.replace(files, running=SimpleNamespace(world=files.folder.world)),
    )
    for path in ("", "/", "world", "world/", "craftdeck.json"):
        status(files.delete, path)
    for refused in (running.delete, lambda path: put(running, path)):
        with pytest.raises(Refused, match="Stop the server first"):
            refused("world/level.dat")
    for text in ("level-name=../outside", "level-name=other", "motd=Hi"):
        status(put, files, "server.properties", text.encode())
    status(put, files, "plugins")
    status(files.delete, "server.properties")
    status(put, running, "banned-ips.json")
    status(put, files, "run.txt/a.txt")
    assert tree(files.folder.path) == before
    put(running, "world/datapacks/a.zip", zipped("pack.mcmeta"))
    put(files, "server.properties", b"level-name=world\nmotd=Hello\n")
    assert files.folder.properties()["motd"] == "Hello"


@pytest.mark.parametrize("name", ["ops.json", "whitelist.json", "banned-players.json"])
@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ('\n[\n{"name": "Alex"},\n]', "line [34]"),
        ('["Alex"]', "a list such as"),
        ("// mine\n[]", "line 1"),
        ('[{"uuid": "2"}]', "no player's name"),
        ('[{"name": "Al "}]', "no player's name"),
        ('[{"name": "Alex", "level": "n/a"}]', "level of Alex"),
        ('[{"name": "Alex", "level": null}]', "level of Alex"),
    ],
)
def test_a_list_of_players_that_the_server_could_not_read_is_not_saved(files, name, typed, cause):
    put(files, name, good := b'[{"uuid": "1", "name": "Sam"}]')
    with pytest.raises(Refused, match=f"{name} was not saved.*{cause}"):
        put(files, name, typed.encode())
    assert (files.folder.path / name).read_bytes() == good


def test_a_folder_that_holds_the_panels_own_files_is_closed(tmp_path):
    server = {"flavour": "jar", "folder": ".", "autostart": False}
    config = {"minecraft": server, "bots": {}, "relays": {}}
    with Host(tmp_path, config) as host, pytest.raises(Refused, match="a folder of its own"):
        browse(host.start(), ADMIN)
