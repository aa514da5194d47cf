"""Craftdeck away from its checkout: as a package, and as a Space runs it."""

import contextlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
import yaml
from openai import OpenAI
from playwright.sync_api import expect

from tests.support.browser import open_tab
from tests.support.environments import copy_checkout, environment_with, pinned_packages
from tests.support.game import DEFAULT_COMPONENTS, wait_for_wood
from tests.support.models import chat_model, embedding_model
from tests.support.panel import ROOT

pytestmark = pytest.mark.slow

AS_UID_1000 = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree."""
    folder = tmp_path_factory.mktemp("repository")
    copy_checkout(folder)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def system_python():
    """Debian's own, where it can load the packages of the tests. It is 3.11.2 on Debian 12, older than most."""
    ours = Path(f"/usr/bin/python3.{sys.version_info.minor}")
    return ours if ours.exists() else sys.executable


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_plays_and_names_the_missing_extra(repository, tmp_path, start_panel, page, source):
    python = environment_with(tmp_path / "venv", pinned_packages(local=False), system_python())
    target = f"git+file://{repository}"
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path, repository], check=True, capture_output=True
        )
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", target], check=True)

    panel = start_panel(
        command=[python.with_name("craftdeck")], env={"MINECRAFT_SERVER_ONLY": "0", "MINECRAFT_SEED": "1"}
    )
    wait_for_wood(panel)
    assert "make install" in panel.wait_for_state("brain", "blocked")["detail"]
    expect(open_tab(page, panel).locator(".deck-summary")).to_contain_text("3 running")
    for process in panel.descendants():
        with contextlib.suppress(psutil.NoSuchProcess):  # it has just ended
            assert str(ROOT / "stacks") not in " ".join(process.cmdline())


@pytest.fixture
def zero_gpu():
    """Stands in for the platform, to which `spaces` reports a marked function."""

    class Platform(BaseHTTPRequestHandler):
        def do_POST(self):
            server.paths.append(self.path.partition("?")[0])
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Platform) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("server_only", ["1", "0"])
def test_a_space_runs_the_bare_repository_in_either_mode(repository, tmp_path, start_panel, zero_gpu, server_only):
    python = environment_with(tmp_path / "venv", [*pinned_packages(), "spaces"])
    (tmp_path / "home").mkdir()
    variables = {
        "SYSTEM": "spaces",
        "SPACE_ID": "owner/deck",
        "SPACE_HOST": "owner-deck.hf.space",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{zero_gpu.server_port}",
        "HOME": tmp_path / "home",
        "CRAFTDECK_HOST": "127.0.0.1",
        "PANEL_PASSWORD": "space-password",
        "MINECRAFT_SERVER_ONLY": server_only,
        "MODEL_PATH": chat_model(),
        "EMBED_PATH": embedding_model(),
    }
    panel = start_panel(command=[*AS_UID_1000, python, repository / "app.py"], env=variables)
    for name in DEFAULT_COMPONENTS:
        panel.wait_for_state(name, "running")
    assert zero_gpu.paths == ["/startup-report"]
    assert any("BACKUP_DIR" in notice["text"] for notice in panel.get("/status").json()["notices"])
    client = OpenAI(base_url=f"{panel.url}/v1", api_key="space-password")
    if server_only == "1":
        assert (list(client.models.list()), panel.get("/brain/status").status_code) == ([], 404)
    else:
        panel.wait_for_state("brain", "running")
        question = [{"role": "user", "content": "What is the capital of France?"}]
        answer = client.chat.completions.create(model="main", messages=question, temperature=0, max_tokens=12)
        assert "Paris" in answer.choices[0].message.content
    assert panel.stop() == 0
    assert "Traceback" not in panel.output()


def test_the_readme_describes_a_space_that_matches_the_pins():
    space = yaml.safe_load((ROOT / "README.md").read_text().split("---")[1])
    assert (space["sdk"], space["python_version"], space["app_file"]) == ("gradio", "3.12.12", "app.py")
    assert f"gradio=={space['sdk_version']}" in (ROOT / "requirements.txt").read_text().split()
