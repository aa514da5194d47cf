import pytest
from mcstatus import JavaServer

from tests.support.sandbox import Client
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def test_a_mineflayer_client_joins_a_panels_sandbox_through_the_gate(start_panel):
    panel = start_panel({"bots": {"scout": {"autostart": False}}})
    panel.wait_for_state("minecraft", "running", timeout=500)
    panel.wait_for_state("relay", "running")
    gate = JavaServer("127.0.0.1", panel.game_port, 30)
    wait_for(lambda: gate.status().version.name != "Craftdeck")

    with Client(panel.game_port, "Alex") as alex:
        alex.chat("through the gate")
        wait_for(lambda: "<Alex> through the gate" in panel.log("minecraft"))
        wait_for(lambda: panel.status("relay")["traffic"]["players"] == 1)
        with Client(panel.game_port, "scout", spawn=False) as impostor:
            assert impostor.wait_for_event("kicked", "belongs to a bot")

        panel.post("/minecraft/stop")
        alex.wait_for_event("end")
    wait_for(lambda: gate.status().motd.to_plain() == "The server is stopped")
