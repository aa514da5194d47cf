import contextlib
import json
import os
import subprocess
import sys
from unittest import mock

import pytest
from typer.testing import CliRunner

from panel.api.cli import commands
from tests.panel.services import MARKUP, SERVICES
from tests.support.panel import ROOT, Panel
from tests.support.waiting import NOWHERE, free_port

pytestmark = pytest.mark.slow


def craftdeck(panel, *arguments, **variables):
    """In this process, since a new one spends seconds on its imports."""
    with contextlib.chdir(panel.folder), mock.patch.dict(os.environ, panel.env | variables, clear=True):
        return CliRunner().invoke(commands, arguments, catch_exceptions=False)


def doctor(panel):
    command = [sys.executable, ROOT / "app.py", "doctor", "--json"]
    return subprocess.run(command, cwd=panel.folder, env=panel.env, capture_output=True, text=True)


def test_actions_wait_for_their_outcome_and_exit_honestly(guarded):
    stopped = craftdeck(guarded, "stop", "echo", "--json")
    assert (stopped.exit_code, json.loads(stopped.stdout)["state"]) == (0, "stopped")
    assert craftdeck(guarded, "start", "follower").exit_code == 1  # it waits for what is stopped
    assert craftdeck(guarded, "status").exit_code == 1
    assert craftdeck(guarded, "restart", "echo").exit_code == 0
    guarded.wait_for_state("follower", "running")
    assert craftdeck(guarded, "status").exit_code == 0
    blocked = craftdeck(guarded, "start", "services", "--stack")
    assert (blocked.exit_code, "no-such-program was not found" in blocked.stdout) == (1, True)


def test_probe_exits_with_1_for_the_dead(guarded):
    assert json.loads(craftdeck(guarded, "probe", "follower", "--seconds", "1", "--json").stdout)["verdict"] == "idle"
    assert craftdeck(guarded, "probe", "broken").exit_code == 1


def test_refusals_and_an_absent_panel_have_their_own_codes(guarded):
    unknown, wrong = craftdeck(guarded, "stop", "ecko"), craftdeck(guarded, "status", PANEL_PASSWORD="wrong")
    absent = craftdeck(guarded, "status", PORT=str(free_port()))
    assert [one.exit_code for one in (unknown, wrong, absent)] == [2, 2, 3]
    assert ("echo, follower" in unknown.stderr, "PANEL_PASSWORD" in wrong.stderr, "No panel" in absent.stderr) == (
        True,
    ) * 3


def test_logs_follow_prints_each_new_line_as_it_is(guarded):
    command = [sys.executable, ROOT / "app.py", "logs", "-f", "-n", "1", "echo"]
    with subprocess.Popen(command, cwd=guarded.folder, env=guarded.env, stdout=subprocess.PIPE, text=True) as follower:
        try:
            follower.stdout.readline()
            for _ in range(2):
                guarded.post("/echo/console", json={"line": MARKUP})
                assert follower.stdout.readline() == f"heard {MARKUP}\n"
        finally:
            follower.kill()
    assert "follower [running]" in craftdeck(guarded, "logs", "--find", "follower").stdout


def test_doctor_passes_a_sound_setup_and_names_each_fault(guarded, tmp_path):
    sound = doctor(Panel(tmp_path / "sound"))
    subjects = {check["subject"] for check in json.loads(sound.stdout)["checks"]}
    assert (sound.returncode, subjects) == (
        0,
        {"settings", "access", "children", "node", "ports", "disk", "memory", "brain"},
    )
    faults = {"PORT": guarded.port, "BRAIN_BASE_URL": f"http://{NOWHERE}", "BACKUP_DIR": "craftdeck.yaml"}
    faulty = doctor(Panel(tmp_path / "faulty", SERVICES, env=faults))
    failed = {check["subject"] for check in json.loads(faulty.stdout)["checks"] if check["level"] == "fail"}
    assert (faulty.returncode, failed) == (1, {"ports", "route remote", "disk", "broken"})
