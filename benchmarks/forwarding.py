"""What the panel adds to the time to first token: the same stream, asked directly and through /v1, in turn.

python -m benchmarks.forwarding
"""

import contextlib
import http.client
import json
import statistics
import tempfile
import time

from tests.brain.provider import Provider
from tests.support.panel import NO_GAME, Panel

ROUNDS = 500
WARM_UP = 20
KEY = "key-for-v1"
# The size of Voyager's longest prompt.
MESSAGES = [{"role": "system", "content": "Follow the rules. " * 700}, {"role": "user", "content": "What next?"}]
BODY = json.dumps({"model": "main", "messages": MESSAGES, "stream": True}).encode()


def first_token_ms(connection: http.client.HTTPConnection) -> float:
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", BODY, {"Authorization": f"Bearer {KEY}"})
    response = connection.getresponse()
    if not any(b'"content"' in line for line in response):
        raise RuntimeError(f"no token came; the status was {response.status}")
    elapsed = time.perf_counter() - started
    response.read()
    return 1000 * elapsed


def main() -> None:
    with (
        contextlib.closing(Provider("instant")) as provider,
        tempfile.TemporaryDirectory() as folder,
        Panel(folder, NO_GAME, env={"BRAIN_BASE_URL": provider.url, "API_KEY": KEY}) as panel,
    ):
        connections = [http.client.HTTPConnection("127.0.0.1", port) for port in (provider.port, panel.port)]
        rounds = [list(map(first_token_ms, connections)) for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
    series = {
        "direct": [direct for direct, _ in rounds],
        "through the panel": [through for _, through in rounds],
        "added": [through - direct for direct, through in rounds],
    }
    for name, times in series.items():
        percentiles = statistics.quantiles(times, n=100)
        print(f"{name:<18} median {percentiles[49]:.2f} ms, 99th percentile {percentiles[98]:.2f} ms")


if __name__ == "__main__":
    main()
