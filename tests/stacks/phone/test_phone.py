"""Preparing a phone, against a stand-in adb."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from panel.settings.model import Settings
from stacks.phone.adb import Adb
from stacks.phone.component import phone_component
from stacks.phone.settings import PhoneSettings
from supervisor.spec import Blocked
from tests.stacks.phone.device import Device


@pytest.fixture
def device(tmp_path):
    with Device(tmp_path / "device") as device:
        yield device


@pytest.fixture
def settings(tmp_path, device):
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    shutil.copy(shutil.which("sleep"), tmp_path / "bin" / "server")
    for name in ("libggml-cpu.so", "libunrelated.so"):
        (tmp_path / "lib" / name).write_text(name)
    model = tmp_path / "it's a $(model).gguf"
    model.write_text("GGUF one")
    return {**device.settings, "program": tmp_path / "bin" / "server", "model": model}


def prepare(settings):
    preparation = SimpleNamespace(
        progress=lambda _: None,
        wait=lambda why, _: pytest.fail(why),
        run=lambda launch: subprocess.run(launch.command, check=True),
    )
    return phone_component("phone", PhoneSettings(**settings), "the-key").launch(preparation)


def test_only_what_differs_is_pushed_and_the_key_is_on_no_command_line(device, settings):
    assert "the-key" not in str(prepare(settings).command)
    assert device.take_pushed() == ["libggml-cpu.so", "llama-server", "model.gguf"]
    assert (device.files / "key").read_text() == "the-key"
    os.utime(settings["model"], (1, 1))
    prepare(settings)
    assert device.take_pushed() == []
    settings["model"].write_text("GGUF two")
    (device.files / "llama-server").write_text("cut short")
    (device.files / "libggml-old.so").touch()
    prepare(settings)
    assert device.take_pushed() == ["llama-server", "model.gguf"] and not (device.files / "libggml-old.so").exists()


def test_a_server_left_from_before_is_ended_but_not_a_stranger_with_its_pid(device, settings):
    device.files.mkdir(parents=True)
    for name, is_ours in (("sleep", False), ("./llama-server", True)):
        with subprocess.Popen([name, "600"], executable="sleep") as process:
            (device.files / "pid").write_text(str(process.pid))
            prepare(settings)
            process.terminate()
        assert process.returncode == (-9 if is_ours else -15)


def test_each_absence_says_what_to_do(device, settings):
    assert Adb(PhoneSettings(**settings, serial="R58M")).absence() is None
    assert "not connected" in Adb(PhoneSettings(**settings, serial="other")).absence()
    advice = {"unplugged": "Plug it in", "unauthorized": "allow USB debugging", "offline": "Unplug it", "two": "serial"}
    for state, told in {**advice, "forbidden": "udev", "recovery": "recovery mode"}.items():
        device.set_state(state)
        assert told in Adb(PhoneSettings(**settings)).absence()


def test_what_retrying_cannot_cure_blocks_before_anything_is_pushed(device, settings, tmp_path):
    for change, told in (
        ({"adb": ["no-such-adb"]}, "platform tools"),
        ({"model": tmp_path / "absent.gguf"}, "Cannot read"),
        ({"model": settings["program"]}, "not a GGUF file"),
        ({"program": settings["model"]}, "not a program"),
    ):
        with pytest.raises(Blocked, match=told):
            prepare(settings | change)
    device.answer("df", "/dev/block/dm-5 9000000 8900000 102400 99% /data")
    with pytest.raises(Blocked, match="100 MB free"):
        prepare(settings)
    device.answer("getprop", "riscv64")
    with pytest.raises(Blocked, match="the phone runs riscv64"):
        prepare(settings)
    assert device.take_pushed() == []


def test_phones_share_no_port_or_serial_and_take_no_routes_name(settings):
    second = {**settings, "port": 1, "serial": "B"}
    assert Settings(phones={"a": {**settings, "serial": "A"}, "b": second})
    for phones, told in (
        ({"a": settings, "b": second}, "a serial of its own"),
        ({"a": {**second, "serial": "A"}, "b": second}, "a port of its own"),
        ({"remote": settings}, "rename it"),
    ):
        with pytest.raises(ValueError, match=told):
            Settings(phones=phones)
