"""A real panel that cannot write one byte to any file, the temporary folder's included."""

import resource

import pytest
from mcstatus import JavaServer

from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

CONFIG = {"minecraft": {"autostart": False}, "bots": {}, "services": {"map": {"command": ["sleep", "600"]}}}


def test_with_a_full_disk_the_components_start_and_the_disk_is_named(start_panel):
    panel = start_panel(CONFIG, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert [panel.wait_for_state(name, "running")["restarts"] for name in ("map", "relay")] == [0, 0]
    assert "stopped" in JavaServer("127.0.0.1", panel.game_port, timeout=30).status().motd.to_plain()
    wait_for(lambda: any(str(panel.data) in notice["text"] for notice in panel.get("/status").json()["notices"]))
    assert panel.get("/").ok
