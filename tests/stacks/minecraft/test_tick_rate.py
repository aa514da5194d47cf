import pytest

from stacks.minecraft import health
from stacks.minecraft.folder import ServerFolder
from stacks.minecraft.watcher import ServerWatcher
from tests.stacks.minecraft.mirror import NEWEST, stand_in_jar
from tests.stacks.minecraft.rig import write
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("lines", "rate"),
    [
        (["§6TPS from last 1m, 5m, 15m: §a*20.0, §a19.9, §a20.0"], 20),
        (["System chat: Target tick rate: 40.0 per second.", "Average time per tick: 3.1ms (Target: 25.0ms)"], 40),
        (["Average time per tick: 0.0ms (Target: 50.0ms)"], 20),
        (["<Eve> TPS from last 1m, 5m, 15m: 1.0, 1.0, 1.0"], None),
    ],
)
def test_answers_are_read(tmp_path, lines, rate):
    class Run(dict):
        publish = dict.__setitem__

    watcher = ServerWatcher(Run(), ServerFolder(tmp_path, "paper"), (), print)
    for line in lines:
        watcher.line(f"[12:00:00 INFO]: {line}")
    assert watcher.run.get("tick_rate") == rate


@pytest.mark.slow
@pytest.mark.parametrize(("flavour", "version", "rate"), [("vanilla", NEWEST, 12.5), ("paper", "1.20.1", 17.5)])
def test_the_server_is_asked_with_the_command_that_it_knows(rig, tmp_path, monkeypatch, flavour, version, rate):
    monkeypatch.setattr(health, "TICK_RATE_SECONDS", 0.3)
    write(tmp_path, {"own.jar": stand_in_jar(flavour, version)})
    rig.start()
    assert wait_for(lambda: rig.status.published["tick_rate"], 60, rig.log) == rate
    assert not [word for word in ("tick", "TPS", "Unknown", "Percentiles") if f" {word}" in rig.log().split("Done")[-1]]
