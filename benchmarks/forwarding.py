"""What the panel adds to the time to first token: the same stream, asked directly and through /v1, in turn."""

import contextlib
import http.client
import json
import statistics
import tempfile
import time

from tests.brain.provider import Provider
from tests.support.panel import NO_GAME, Panel

ROUNDS = 300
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


def added_ms(runs):
    """The median of each run. The endpoint is a stand-in that answers at once."""
    with (
        contextlib.closing(Provider("instant")) as provider,
        tempfile.TemporaryDirectory() as folder,
        Panel(folder, NO_GAME, env={"BRAIN_BASE_URL": provider.url, "API_KEY": KEY}) as panel,
    ):
        direct, through = (http.client.HTTPConnection("127.0.0.1", port) for port in (provider.port, panel.port))
        added = [first_token_ms(through) - first_token_ms(direct) for _ in range(WARM_UP + runs * ROUNDS)]
    return [statistics.median(added[start : start + ROUNDS]) for start in range(WARM_UP, len(added), ROUNDS)]
