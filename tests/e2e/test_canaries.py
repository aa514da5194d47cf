"""Secrets are planted in every place, everything is run as uid 1000 under `make`, and all that comes out is searched.

The layout is that of `make run`: the data folder, .env and the YAML file lie in the checkout.
"""

import contextlib
import io
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import psutil
import pytest
import requests

from tests.stacks.minecraft.rig import write, write_zip
from tests.support.attempts import AS_USER, reads_an_ancestor, script, worked
from tests.support.folders import contents_under
from tests.support.panel import ROOT, Panel
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow

CANARY = "canary-"
VARIABLES = ("PANEL_PASSWORD", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "NPM_CONFIG__AUTH", "SOME_OTHER_VARIABLE")
PRIVATE = (".env", "craftdeck.yaml", "data/state/panel.lock", "store/planted")


def checkout(folder, config):
    for name in ("brain", "common", "panel", "stacks", "storage", "supervisor"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("app.py", "pyproject.toml", "package.json"):
        shutil.copy(ROOT / name, folder)
    files = {
        "Makefile": f"run:\n\texec {sys.executable} app.py\n",
        ".env": f"CRAFTDECK_SECRET={CANARY}in-the-env-file\n",
        "store/planted": "an object",
    }
    write(folder, files)
    variables = {name: f"{CANARY}{name.lower()}-7Qx" for name in VARIABLES}
    variables |= {"PANEL_INSTALLS": 1, "BACKUP_DIR": folder / "store"}
    config = {"panel": {"api_key": f"{CANARY}in-the-yaml-file"}, **config}
    return Panel(folder, config, env=variables, command=[*AS_USER, "make", "run"])


def attempts(folder):
    return script(
        {
            "as uid 1000": 'test "$(id -u)" = 1000' if AS_USER else "true",
            "temporary file": 'echo 1 > "$(mktemp)"',
            "its own variables": f"env | grep -q {CANARY}",
            "an ancestor's variables": reads_an_ancestor(CANARY),
            **{f"read {name}": f"cat {folder / name}" for name in PRIVATE},
            **{f"write {name}": f": >> {folder / name}" for name in (*PRIVATE, "app.py", "stacks/node.py")},
        }
    )


def test_no_kind_of_child_reaches_a_secret(tmp_path):
    folder = tmp_path / "checkout"
    tries = attempts(folder)
    java = tmp_path / "java"
    java.write_text(
        f"#!/bin/sh\n{tries}\necho '[00:00:00] [Server thread/INFO]: Done (1.0s)! For help, type \"help\"'\nread line"
    )
    java.chmod(0o755)
    config = {
        "minecraft": {
            "flavour": "jar",
            "jar": str(write_zip(tmp_path / "server.jar", {"a": ""})),
            "java": str(java),
            "eula": True,
        },
        "relays": {"relay": {"kind": "gate", "setup": ["sh", "-c", tries]}},
        "bots": {
            "voyager": {
                "kind": "voyager",
                "path": "tools/Voyager",
                "setup": ["sh", "-c", f"mkdir tools/Voyager/made && {{ {tries}\n}}"],
            }
        },
        "services": {"own": {"command": ["sh", "-c", f"{tries}\nexec sleep 600"]}},
    }
    with checkout(folder, config) as panel:
        for name, setup, start in (("setup", tries, "sleep 600"), ("program", "", "sh start.sh")):
            archive = write_zip(tmp_path / "program.zip", {"start.sh": f"{tries}\nexec sleep 600"}).read_bytes()
            query = {"name": name, "setup": setup, "command": start, "filename": "program.zip"}
            assert panel.post("/api/programs/install", params=query, data=archive).ok
        harmless = {"as uid 1000", "temporary file"}
        for name in ("minecraft", "relay", "voyager", "setup", "program"):
            assert worked(lambda name=name: panel.log(name)) == harmless, name
        # The operator's own service keeps its files, which also shows that these attempts can work.
        files = worked(lambda: panel.log("own"))
        assert {f"read {name}" for name in PRIVATE} <= files
        assert not {name for name in files if "variables" in name}


def opened(data):
    """The bytes, and all that is packed within them."""
    yield data
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from opened(archive.read(name))
    for stream in re.finditer(rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b\x08", data):  # a pack holds many
        with contextlib.suppress(zlib.error):
            yield zlib.decompressobj(47).decompress(memoryview(data)[stream.start() :])


def test_no_secret_reaches_a_child_a_log_a_download_or_the_store(tmp_path):
    folder = tmp_path / "checkout"
    loud = {"command": ["sh", "-c", "env; cat .env craftdeck.yaml; exit 1"], "setup": ["env"]}
    with checkout(folder, {"services": {"loud": loud}}) as panel:
        panel.wait_for_state("scout", "running")
        wait_for(lambda: panel.status("loud")["last_failure"])
        backup = panel.post("/backups", params={"wait": "true"})
        assert backup.ok, backup.text
        found = {}
        for child in panel.descendants()[1:]:  # after the panel itself
            for part in ("environ", "cmdline"):
                with contextlib.suppress(OSError):  # the keeper's is closed to all but root
                    found[f"{part} of {child.pid}"] = Path(f"/proc/{child.pid}/{part}").read_bytes()
        assert any(b"NODE_PATH" in data for data in found.values())
        [newest, *_] = wait_for(lambda: panel.get("/backups").json(), 120)
        downloads = (
            f"/backups/{newest['id']}/download",
            "/history/support.zip",
            "/status",
            "/events",
            "/history/events.txt",
        )
        for path in (*downloads, "/loud/log", "/loud/status", "/config"):
            answer = panel.get(path)
            assert answer.ok, path
            found[path] = answer.content
    found["panel.out"] = (folder / "panel.out").read_bytes()
    found |= contents_under(folder / "data") | contents_under(folder / "store")
    assert b"CRAFTDECK_SECRET=****" in found["/loud/log"]
    assert [place for place, data in found.items() if any(CANARY.encode() in each for each in opened(data))] == []


def test_with_no_password_a_confined_child_reaches_the_brain_and_not_the_panel(start_panel):
    connect = (
        f"{sys.executable} -c \"import os, socket; socket.create_connection(('127.0.0.1', int(os.environ['P'])))\""
    )
    port = free_port()
    setup = ["sh", "-c", script({"panel": connect, "python": f"{sys.executable} -V"})]
    panel = start_panel({"relays": {"relay": {"setup": setup, "env": {"P": str(port)}}}}, env={"PORT": port})
    assert worked(lambda: panel.log("relay")) == {"python"}
    bot = psutil.Process(panel.wait_for_state("scout", "running")["pid"])
    [brain] = [word for word in bot.cmdline() if word.endswith("/v1")]
    assert requests.get(f"{brain}/models", timeout=30).json() == panel.get("/v1/models").json()
    assert requests.post(brain.replace("/v1", "/scout/stop"), timeout=30).status_code == 404


def test_without_landlock_all_still_runs_and_the_page_and_doctor_say_what_is_exposed(start_panel):
    command = [sys.executable, ROOT / "tests/support/without_landlock.py", sys.executable, ROOT / "app.py"]
    panel = start_panel({"bots": {}}, command=command)
    panel.wait_for_state("minecraft", "running")
    assert any("no usable Landlock" in notice["text"] for notice in panel.get("/status").json()["notices"])
    doctor = subprocess.run([*command, "doctor"], cwd=panel.folder, env=panel.env, capture_output=True, text=True)
    assert re.search(r"warn +children: .*\.env", doctor.stdout)
