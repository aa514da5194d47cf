"""Other people's programs that the brain is tested with, installed once into the test cache."""

import contextlib
import shutil
import subprocess
import sys

import pytest
import requests
from filelock import FileLock

from tests.support.panel import TEST_CACHE
from tests.support.waiting import free_port, wait_for

INSTALL_SECONDS = 400


def _installed_once(name, commands):
    folder = TEST_CACHE / name
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(TEST_CACHE / f"{name}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            for command in commands(folder):
                subprocess.run(command, check=True, stdin=subprocess.DEVNULL, timeout=INSTALL_SECONDS)
            (folder / "installed").touch()
    return folder


def llama_server_program():
    if found := shutil.which("llama-server"):
        return found
    if not (micromamba := shutil.which("micromamba")):
        pytest.fail("These tests need llama-server. Put it on PATH, or micromamba, which installs it from conda-forge.")
    create = [micromamba, "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    folder = _installed_once("llama-server", lambda folder: [[*create, "llama.cpp=*=cpu*", "--prefix", folder]])
    return str(folder / "bin" / "llama-server")


@contextlib.contextmanager
def llama_server(model, *arguments):
    """Yields the address of a running llama-server."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [llama_server_program(), "--model", model, "--port", str(port), "--threads", "1", *arguments]

    def is_ready():
        assert process.poll() is None, f"llama-server exited with {process.returncode}"
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{url}/health", timeout=60).ok

    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(is_ready, 120)
            yield url
        finally:
            process.kill()


def voyager_python():
    """An interpreter with the openai package of Voyager's time, which cannot share an environment with today's."""

    def commands(folder):
        yield [sys.executable, "-m", "venv", folder]
        yield [folder / "bin" / "python", "-m", "pip", "install", "--quiet", "openai==0.27.8", "numpy"]

    return _installed_once("openai-0.27", commands) / "bin" / "python"
