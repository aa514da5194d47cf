import os
import signal
from dataclasses import replace

import gguf
import psutil
import pytest
import requests

from stacks.brain import TUNING, brain_component
from supervisor.status import State
from tests.brain.local.worker import config
from tests.support.random_models import attention_model, hybrid_model
from tests.support.waiting import free_port, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def start(context):
    def start(**settings):
        port = free_port()
        component = brain_component(context, config=config(**settings), port=port, token="key")
        quick = tuple(replace(health, every=0.2, timeout=2) for health in component.health)
        context.supervisor.apply([replace(component, health=quick, stop=replace(component.stop, timeout=1))])
        return f"http://127.0.0.1:{port}"

    return start


def reach(supervisor, state, other_than_pid=0):
    def reached():
        status = supervisor.status("brain")
        return status if status.state == state and status.pid != other_than_pid else None

    return wait_for(reached, 120, lambda: f"{supervisor.status('brain')}\n{supervisor.log('brain')}")


def test_it_runs_politely_once_loaded_and_is_replaced_when_frozen(supervisor, start):
    url = start(main={"path": attention_model()})
    pid = reach(supervisor, State.RUNNING).pid
    status = requests.get(f"{url}/v1/status", headers={"Authorization": "Bearer key"}, timeout=30).json()
    assert status["models"][0]["state"] == "loaded"
    assert psutil.Process(pid).nice() > os.nice(0)
    os.kill(pid, signal.SIGSTOP)
    reach(supervisor, State.RUNNING, other_than_pid=pid)


def test_an_illegal_instruction_blocks_it_with_the_cause_and_the_fix(supervisor, start):
    start(main={"path": attention_model()})
    os.kill(reach(supervisor, State.RUNNING).pid, signal.SIGILL)
    detail = reach(supervisor, State.BLOCKED).detail
    assert "compiled for another CPU" in detail and "Factory rebuild" in detail


def test_a_corrupt_model_blocks_it_with_the_reason(supervisor, start, tmp_path):
    (tmp_path / "m.gguf").write_bytes(b"GGUF" + bytes(100))
    start(main={"path": tmp_path / "m.gguf"})
    status = reach(supervisor, State.BLOCKED)
    assert "m.gguf is damaged" in status.detail and status.restarts == 0


def test_one_bad_model_of_two_leaves_it_degraded(supervisor, start, tmp_path):
    start(main={"path": attention_model()}, embed={"path": tmp_path / "none.gguf"})
    assert "The model embed failed" in reach(supervisor, State.DEGRADED).detail


def test_a_file_that_aborts_llama_cpp_causes_no_crash_loop(supervisor, start, tmp_path):
    path = tmp_path / "m.gguf"
    path.write_bytes(hybrid_model().read_bytes())
    field = gguf.GGUFReader(path, "r+").fields["granitehybrid.ssm.inner_size"]
    field.parts[field.data[0]][0] = 100
    start(main={"path": path})
    assert "died 2 times while loading" in reach(supervisor, State.BLOCKED).detail


def test_without_the_local_extra_it_names_the_install_command(supervisor, start, tmp_path, monkeypatch):
    (tmp_path / "llama_cpp.py").write_text("raise ModuleNotFoundError('llama_cpp')")
    monkeypatch.setitem(TUNING, "PYTHONPATH", str(tmp_path))
    start(main={"path": attention_model()})
    assert "pip install '.[local]'" in reach(supervisor, State.BLOCKED).detail


def test_without_llama_server_it_names_the_setting(supervisor, start):
    start(engine="llama-server", llama_server=["no-such-llama-server"])
    assert "brain.llama_server" in reach(supervisor, State.BLOCKED).detail
