"""The components' figures for Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from common.units import MB
from supervisor.core import Supervisor
from supervisor.events import GameKind
from supervisor.status import State

_GAME_EVENTS: dict[str, tuple[GameKind, ...]] = {
    "minecraft": ("join", "leave", "death"),
    "bots": ("goal", "milestone", "death"),
}


class ComponentCollector(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *more_labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"craftdeck_component_{name}", meaning, labels=["component", *more_labels])

        up = gauge("up", "1 while it is running or degraded.")
        states = gauge("state", "1 for the state that it is in.", "state")
        uptime = gauge("uptime_seconds", "Time since it became ready.")
        cpu = gauge("cpu_cores", "CPU use of its process tree.")
        memory = gauge("memory_bytes", "Resident memory of its process tree.")
        restarts = CounterMetricFamily(
            "craftdeck_component_restarts", "Restarts after a failure.", labels=["component"]
        )
        tick_rate = GaugeMetricFamily("craftdeck_server_tick_rate", "Ticks a second, of 20.", labels=["component"])
        game = CounterMetricFamily(
            "craftdeck_game_events", "What has happened in the game.", labels=["component", "kind"]
        )
        usages = self._supervisor.usage.latest
        for name, status in self._supervisor.statuses().items():
            up.add_metric([name], status.state.is_up)
            uptime.add_metric([name], status.uptime_seconds or 0)
            restarts.add_metric([name], status.restarts)
            if (rate := status.published.get("tick_rate")) is not None:
                tick_rate.add_metric([name], rate)
            for kind in _GAME_EVENTS.get(status.stack, ()):
                game.add_metric([name, kind], self._supervisor.events.counts[name, kind])
            for state in State:
                states.add_metric([name, state], status.state is state)
            if usage := usages.get(name):
                cpu.add_metric([name], usage.cpu_percent / 100)
                memory.add_metric([name], usage.memory_mb * MB)
        yield from (up, states, uptime, restarts, cpu, memory, tick_rate, game)
