"""The servers that `benchmarks.brain` compares, all on the same model and with all cores."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile

import requests

from brain.resources import cpu_budget
from tests.support.models import chat_model
from tests.support.panel import Panel
from tests.support.waiting import free_port, wait_for


@contextlib.contextmanager
def local_brain(folder, config, model=None, **options):
    """A panel whose brain has the default settings."""
    brain = {"server_only": False, "main": {"path": str(model or chat_model())}, "embed": {"enabled": False}}
    with Panel(folder, {**config, "brain": brain}, **options) as panel:
        panel.wait_for_state("brain", "running")
        yield panel


def kill_worker(panel):
    """Returns once its successor is ready."""
    pid = panel.status("brain")["pid"]
    os.kill(pid, signal.SIGKILL)
    panel.wait_for_state("brain", "running", other_than_pid=pid)


def llama_server(program, settings, model):
    threads = str(cpu_budget())
    return _serving([program, "--model", model, "--threads", threads, *shlex.split(settings)])


def llama_behind_a_lock(python, model):
    threads = ["--n_threads", str(cpu_budget()), "--n_threads_batch", str(cpu_budget())]
    settings = ["--n_ctx", "4096", "--logits_all", "false"]  # by default it would keep the logits of every prompt token
    return _serving([python, "-m", "llama_cpp.server", "--model", model, *settings, *threads])


@contextlib.contextmanager
def _serving(command):
    """Yields the server's address and pid once its model is loaded."""
    port = free_port()
    url, command = f"http://127.0.0.1:{port}", [*command, "--host", "127.0.0.1", "--port", str(port)]

    def is_ready():
        if process.poll() is not None:
            log.seek(0)
            raise SystemExit(f"{command[0]} exited with {process.returncode}:\n{log.read()[-2000:]}")
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{url}/v1/models", timeout=60).ok

    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for(is_ready, 120)
            yield url, process.pid
        finally:
            process.kill()
