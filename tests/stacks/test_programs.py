"""Programs that the owner installs, from a loopback git server, an address or an upload."""

import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from common.errors import Refused
from panel.actions import programs
from panel.callers import ADMIN, NotAllowed
from stacks.install.programs import split_address, split_command
from tests.stacks.minecraft.rig import tree, write, write_zip
from tests.support.deck import Host
from tests.support.releases import ReleaseHost
from tests.support.waiting import NOWHERE, wait_for

PROGRAM = "import signal; print(open('built').read().strip(), {!r}, flush=True); signal.pause()"
START = f"{sys.executable} -S main.py"


class GitHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        env = {"GIT_PROJECT_ROOT": self.server.root, "GIT_HTTP_EXPORT_ALL": "1", "PATH": os.environ["PATH"]}
        env |= {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
        env |= {"CONTENT_TYPE": self.headers["Content-Type"] or "", "GIT_PROTOCOL": self.headers["Git-Protocol"] or ""}
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        answer = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def repository(tmp_path):
    """Commits a version of the program, and returns its address."""
    folder = tmp_path / "git" / "map"

    def commit(version):
        write(folder, {"main.py": PROGRAM.format(version)})
        author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
        for words in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", version)):
            subprocess.run(["git", *words], cwd=folder, check=True)
        return f"http://127.0.0.1:{server.server_port}/map"

    with HTTPServer(("127.0.0.1", 0), GitHandler) as server:
        server.root = str(folder.parent)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield commit
        server.shutdown()


@pytest.fixture
def host(tmp_path):
    server = {"flavour": "external", "address": NOWHERE}
    with Host(tmp_path, {"minecraft": server, "bots": {}, "relays": {}}) as host:
        yield host


def prints(host, text):
    host.reaches("map", "running")  # the log of an earlier disk comes back before that
    wait_for(lambda: text in host.deck.supervisor.log("map", 1), what=lambda: host.deck.supervisor.status("map"))


def test_a_program_from_git_comes_back_after_a_wipe_as_it_was(host, repository):
    address = repository("one")
    with pytest.raises(NotAllowed, match="PANEL_INSTALLS"):
        programs.install(host.start(), ADMIN, "map", address, "", START)
    deck = host.start(PANEL_INSTALLS=1)
    programs.install(deck, ADMIN, "map", address, "echo compiling\r\nfalse\r\necho late > built", START)
    host.reaches("map", "blocked", "Programs tab")
    assert "compiling" in deck.supervisor.log("map")
    repository("two")
    programs.install(deck, ADMIN, "map", "", "echo made > built", START)
    prints(host, "made one")

    host.wipe()
    host.start()
    prints(host, "made one")
    next(host.data.glob("blobs/program-*")).unlink()  # so it is fetched again, at its commit
    host.wipe()
    deck = host.start(PANEL_INSTALLS=1)
    prints(host, "made one")
    (host.data / "programs" / "map" / "built").write_text("kept")
    host.restart("map")
    prints(host, "kept one")

    programs.install(deck, ADMIN, "map", address, "echo made > built", START)
    prints(host, "made two")
    programs.remove(deck, ADMIN, "map")
    wait_for(lambda: "map" not in deck.supervisor.statuses() and not (host.data / "programs" / "map").exists())


def tar_with_link(target):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(target)
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo("out/made"))
    return data.getvalue()


def test_archives_install_and_none_leads_out(host, tmp_path):
    deck = host.start(PANEL_INSTALLS=1)
    files = {"map-1\\main.py": PROGRAM.format("zipped"), "map-1\\built": "ready", "__MACOSX/._x": ""}
    programs.install(deck, ADMIN, "map", write_zip(tmp_path / "map.zip", files), "", START)
    prints(host, "ready zipped")
    with ReleaseHost() as site:
        site.files = {"/link.tar.gz": tar_with_link(tmp_path), "/page.zip": b"<html>"}
        site.files["/up.zip"] = write_zip(tmp_path / "up.zip", {"../../../../made": ""}).read_bytes()
        for path, why in {
            "link.tar.gz": "leads out",
            "page.zip": "no whole",
            "up.zip": "leads",
            "no.zip": "404",
        }.items():
            programs.install(deck, ADMIN, "map", f"{site.url}/{path}", "", START)
            refusal = wait_for(lambda: deck.stacks.programs.listed["map"].refused_update)
            assert (path in refusal, why in refusal) == (True, True), refusal
            host.reaches("map", "running")
    assert not list(tmp_path.rglob("made"))
    for name in ("minecraft", "status", "../x", ""):
        with pytest.raises(Refused, match="name"):
            programs.install(deck, ADMIN, name, tmp_path / "map.zip", "", START)


def test_an_update_that_fails_loses_nothing(host, tmp_path):
    deck = host.start(PANEL_INSTALLS=1)
    good = write_zip(tmp_path / "map.zip", {"main.py": PROGRAM.format("good")})
    programs.install(deck, ADMIN, "map", good, "echo made > built", START)
    pid = host.reaches("map", "running").pid
    write(tmp_path, {"notes.zip": "no archive"})
    with pytest.raises(Refused, match=r"notes\.zip: it is no whole"):
        programs.install(deck, ADMIN, "map", tmp_path / "notes.zip", "", START)
    deck.supervisor.mask("hf_secret")
    with pytest.raises(Refused, match="secrets"):
        programs.install(deck, ADMIN, "map", "", "TOKEN=hf_secret make", START)
    assert deck.supervisor.status("map").pid == pid

    programs.install(deck, ADMIN, "map", write_zip(tmp_path / "bad.zip", {"other.py": ""}), "false", "node other.js")
    assert "ended with code 1" in wait_for(lambda: deck.stacks.programs.listed["map"].refused_update)
    host.reaches("map", "running", other_than_pid=pid)
    assert len(list(host.data.glob("blobs/program-*"))) == 1
    host.wipe()
    host.start()
    host.reaches("map", "running")
    assert (host.data / "programs/map/main.py").read_text() == PROGRAM.format("good")


def test_a_runner_gets_a_bot_and_a_checkpoint_from_elsewhere(host, tmp_path):
    deck = host.start(PANEL_INSTALLS=1)
    programs.install(deck, ADMIN, "voyager", write_zip(tmp_path / "voyager.zip", {"a": ""}), "")
    assert deck.stacks.bots.bots["voyager"].settings.path == host.data / "programs" / "voyager"

    skills = json.dumps({"mine": {"code": "async function mine() {}", "description": "Mines."}})
    kept = {"skill/skills.json": skills, "curriculum/completed_tasks.json": '["Mine"]', "events/first": "[]"}
    packed = {f"home/ckpt/{name}": text for name, text in {**kept, "skill/vectordb/index/a.pkl": "pickle"}.items()}
    memory = host.data / "bots" / "voyager"
    write(memory, {"checkpoint/skill/skills.json": "{}"})
    for wrong, why in (({"readme": ""}, "no checkpoint"), ({"skill/skills.json": skills[:-5]}, "is damaged")):
        with pytest.raises(Refused, match=why):
            programs.import_checkpoint(deck, ADMIN, "voyager", write_zip(tmp_path / "wrong.zip", wrong))
    assert "1 skill." in programs.import_checkpoint(deck, ADMIN, "voyager", write_zip(tmp_path / "old.zip", packed))
    assert tree(memory / "checkpoint") == {name: text.encode() for name, text in kept.items()}
    assert tree(memory / "checkpoint.before-import") == {"skill/skills.json": b"{}"}


def test_addresses_and_commands_as_people_paste_them():
    site = "https://example.org/team/bot"
    assert split_address(f"{site}.git") == (f"{site}.git", "HEAD")
    assert split_address(f"{site}#v1.2") == split_address(f"{site}/tree/v1.2/") == (site, "v1.2")
    assert split_address(f"{site}/archive/main.TAR.GZ?x=1") == (f"{site}/archive/main.TAR.GZ?x=1", None)
    for wrong in ("git@example.org:a/b", "file:///etc", "https://me:key@example.org/a", f"{site}#--upload-pack=x", ""):
        with pytest.raises(Refused):
            split_address(wrong)
    assert split_command("node 'my app.js'") == ("node", "my app.js")
    for wrong in ("", "npm i && npm start", "node 'x"):
        with pytest.raises(Refused):
            split_command(wrong)
