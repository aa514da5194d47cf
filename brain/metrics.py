"""The brain's part of /metrics."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from brain.protocol.bodies import Json
from brain.usage import KINDS, LATENCY_BOUNDS, Histogram, Tally, Usage

_PREFIX = "craftdeck_brain_"
_WORKER_GAUGES = {
    "cache_hit_rate": "The share of prompt tokens that local models did not compute again.",
    "first_token_seconds": "Time to the first token of recent local answers.",
    "tokens_per_second": "The speed of recent local answers.",
}


class BrainCollector(Collector):
    def __init__(self, status: Callable[[], Json], usage: Usage) -> None:
        self._status = status
        self._usage = usage

    def collect(self) -> Iterator[Metric]:
        yield from _gauges(self._status())
        for label, tallies in self._usage.tallies().items():
            yield from _counters(label, tallies)
            latencies = {name: tally.latency for name, tally in tallies.items()}
            yield _histogram(f"{label}_latency_seconds", "Time to a whole answer.", label, latencies)
            first_tokens = {name: tally.first_token for name, tally in tallies.items()}
            yield _histogram(f"{label}_first_token_seconds", "Time to a stream's first token.", label, first_tokens)


def _gauges(status: Json) -> Iterator[Metric]:
    yield _gauge("ready", "Whether the model main can be served.", [], [([], status["ready"])])
    routes = status["routes"]
    health = [([route["name"], route["health"]], 1) for route in routes]
    yield _gauge("route_health", "1 for each route's present health.", ["route", "health"], health)
    for key, text in (("active", "Requests being answered."), ("waiting", "Requests in the queue.")):
        yield _gauge(f"route_{key}", text, ["route"], [([route["name"]], route[key]) for route in routes])
    states = [([model["name"], model["state"]], 1) for model in status["models"]]
    yield _gauge("model_state", "1 for each local model's present state.", ["model", "state"], states)
    for key, text in (("tokens_today", "Tokens since 00:00 UTC."), ("daily_budget", "Tokens allowed in a day.")):
        yield _gauge(f"caller_{key}", text, ["caller"], [([name], each[key]) for name, each in status["usage"].items()])
    for key, text in _WORKER_GAUGES.items():
        yield _gauge(f"local_{key}", text, [], [([], (status["performance"] or {}).get(key))])


def _gauge(name: str, text: str, labels: list[str], samples: Iterable[tuple[Sequence[str], float | None]]) -> Metric:
    family = GaugeMetricFamily(_PREFIX + name, text, labels=labels)
    for values, number in samples:
        if number is not None:
            family.add_metric(values, number)
    return family


def _counters(label: str, tallies: dict[str, Tally]) -> Iterator[Metric]:
    requests = CounterMetricFamily(f"{_PREFIX}{label}_requests", "Requests, by outcome.", labels=[label, "outcome"])
    tokens = CounterMetricFamily(f"{_PREFIX}{label}_tokens", "Tokens; prompt includes cached.", labels=[label, "kind"])
    cost = CounterMetricFamily(f"{_PREFIX}{label}_cost_dollars", "Spent on routes that have a price.", labels=[label])
    for name, tally in tallies.items():
        cost.add_metric([name], tally.cost)
        for outcome in ("ok", "error", "cancelled"):
            requests.add_metric([name, outcome], tally.outcomes[outcome])
        for kind in KINDS:
            tokens.add_metric([name, kind], tally.tokens[kind])
    yield from (requests, tokens, cost)


def _histogram(name: str, text: str, label: str, histograms: dict[str, Histogram]) -> Metric:
    family = HistogramMetricFamily(_PREFIX + name, text, labels=[label])
    bounds = [*(str(float(bound)) for bound in LATENCY_BOUNDS), "+Inf"]
    for value, histogram in histograms.items():
        family.add_metric(
            [value], list(zip(bounds, itertools.accumulate(histogram.counts), strict=True)), histogram.total
        )
    return family
