"""The series that the panel adds to the history, and the warnings that follow from them."""

import pytest
from prometheus_client import CollectorRegistry

from brain.budget import DailyTokens
from brain.usage import Usage
from panel.history_series import Series
from panel.metrics import ComponentCollector
from tests.supervisor.children import child, reach


class Bench:
    def __init__(self, context):
        self.now, self.brain = 0, Usage(DailyTokens(context.data / "tokens.json"))
        self.series = Series(context, self.brain, lambda: self.now)

    def run(self, seconds, **curves):
        """Every warning that was shown meanwhile."""
        shown = []
        for _ in range(seconds // 10):
            self.now += 10
            values = {name.replace("__", "/"): curve(self.now) for name, curve in curves.items()}
            self.series.watch({"disk": 50_000, "memory": 8000, **values})
            shown += [notice.text for notice in self.series.notices]
        return shown


@pytest.fixture
def bench(context):
    return Bench(context)


def test_a_disk_that_fills_is_announced_once_and_the_warning_goes_with_its_cause(bench, supervisor):
    assert "disk will be full in about 3 hours" in bench.run(700, disk=lambda now: 11_400 - now)[-1]
    assert len([event for event in supervisor.events.after() if event.kind == "problem"]) == 1
    bench.run(1800, disk=lambda _: 10_700)
    assert bench.series.notices == []
    assert "only 150 MB free" in bench.run(1800, disk=lambda _: 150)[-1]


def test_a_leak_is_seen_through_the_garbage_collector(bench):
    assert "memory will run out in about" in bench.run(1800, memory=lambda now: 4000 - now - now % 70 * 5)[-1]


@pytest.mark.parametrize(
    "curve",
    [
        lambda now: 9000 - 6000 * min(1, max(0, now - 900) / 240),  # one download, or a model being loaded
        lambda now: 3000 - now % 60 * 20,  # a garbage collector
        lambda now: 50_000 - now / 100,  # weeks away
    ],
)
def test_what_is_no_trend_gives_no_warning(bench, curve):
    assert bench.run(3600, disk=curve, memory=curve) == []


def test_slow_ticks_are_announced_after_minutes_and_a_spike_is_not(bench):
    assert bench.run(600, minecraft__tick_rate=lambda now: 4 if 300 < now < 360 else 20) == []
    assert "at 9 of 20 ticks a second" in bench.run(300, minecraft__tick_rate=lambda _: 9)[-1]
    assert bench.run(10) == []


def test_players_ticks_and_the_brain_reach_the_history_and_ticks_the_metrics(bench, supervisor):
    supervisor.apply([child("minecraft")])
    reach(supervisor, "minecraft", "running")
    supervisor.run_of("minecraft").publish("players", ["Alex", "scout"])
    supervisor.run_of("minecraft").publish("tick_rate", 17.5)
    with bench.brain.request("scout") as meter:
        meter.tokens.update(prompt=90, completion=10)
        meter.started -= 3
    bench.now = 30
    values = bench.series.sample()
    assert (values["minecraft/players"], values["minecraft/tick_rate"], values["tokens"]) == (2, 17.5, 200)
    assert (values["latency"] >= 3, values["disk"] > 0, values["memory"] > 0) == (True, True, True)
    assert "latency" not in bench.series.sample()
    (registry := CollectorRegistry()).register(ComponentCollector(supervisor))
    assert registry.get_sample_value("craftdeck_server_tick_rate", {"component": "minecraft"}) == 17.5
