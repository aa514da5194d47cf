"""A stand-in phone that runs a real llama-server, as a panel's only brain."""

from pathlib import Path

import pytest
import requests

from tests.brain.programs import llama_server_program
from tests.stacks.phone.device import Device
from tests.support.models import chat_model
from tests.support.panel import NO_GAME
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

FRANCE = {
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 12,
}


def test_the_phone_answers_through_v1_and_comes_back_after_it_was_unplugged(start_panel, tmp_path):
    program = Path(llama_server_program()).resolve()
    with Device(tmp_path / "device") as device:
        system_libraries = {"LD_LIBRARY_PATH": str(program.parents[1] / "lib")}
        phone = {**device.settings, "program": str(program), "model": str(chat_model()), "env": system_libraries}
        panel = start_panel({**NO_GAME, "phones": {"pixel": {**phone, "threads": 1, "context": 512}}})

        def ask():
            return panel.post("/v1/chat/completions", json=FRANCE)

        panel.wait_for_state("pixel", "running")
        assert "Paris" in ask().json()["choices"][0]["message"]["content"]
        [route] = panel.get("/routes").json()["routes"]
        assert (route["name"], route["health"]) == ("pixel", "healthy") and route["tokens_per_second"] > 0
        wait_for(lambda: "tokens a second" in panel.status("pixel")["detail"], what=lambda: panel.log("pixel"))
        on_the_phone = f"http://127.0.0.1:{phone['device_port']}/v1/chat/completions"
        assert requests.post(on_the_phone, json=FRANCE).status_code == 401
        assert "model.gguf" in device.take_pushed()

        device.set_state("unplugged")
        wait_for(lambda: "not connected" in panel.status("pixel")["detail"], what=lambda: panel.status("pixel"))
        assert "unplugged" in panel.get("/events").text
        refused = ask()
        assert refused.status_code == 503 and "Plug it in" in refused.text
        assert "Plug it in" in str(panel.get("/status").json()["notices"])

        device.set_state("device")
        panel.wait_for_state("pixel", "running")
        assert "Paris" in ask().json()["choices"][0]["message"]["content"]
        assert device.take_pushed() == [] and panel.get("/health", params={"ready": 1}).ok

        panel.post("/pixel/stop")
        panel.wait_for_state("pixel", "stopped")
        assert "pixel" not in str(panel.get("/status").json()["notices"])
        with pytest.raises(requests.ConnectionError):
            requests.post(on_the_phone, json=FRANCE)
