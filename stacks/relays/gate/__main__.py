"""`python -m stacks.relays.gate HOST PORT`

The panel sends the server's state and the rules on stdin, as lines of JSON. Each begins with a key from the
environment, so that nothing typed into the console can change the rules. The gate ends when stdin does.
"""

import asyncio
import contextlib
import dataclasses
import json
import os
import resource
import signal
import socket
import sys
from typing import Any

from stacks.relays.gate.rules import KEY_VARIABLE, MAX_RULES_BYTES, Rules, ServerState
from stacks.relays.gate.server import Gate, Traffic, log
from supervisor.reporting import report

REPORT_SECONDS = 1


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        sys.exit(f"Cannot listen on {host} port {port}: {os.strerror(error.errno) if error.errno else error}")


def allow_many_sockets() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


async def report_changes(traffic: Traffic) -> None:
    last = None
    while True:
        if (counters := dataclasses.asdict(traffic)) != last:
            report({"traffic": counters})
            last = counters
        await asyncio.sleep(REPORT_SECONDS)


async def next_news(stdin: asyncio.StreamReader) -> Any:
    while line := await stdin.readline():
        key, _, news = line.partition(b" ")
        if key == os.environ[KEY_VARIABLE].encode():
            return json.loads(news)
        log("The gate takes no commands. Change its lists in the settings.")
    return None


async def serve(host: str, port: int) -> None:
    loop = asyncio.get_running_loop()
    stdin = asyncio.StreamReader(limit=2 * MAX_RULES_BYTES)
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdin), sys.stdin)
    loop.add_signal_handler(signal.SIGTERM, pipe.close)
    outer, inner = listen(host, port), listen("127.0.0.1", 0)
    report({"inner_port": inner.getsockname()[1]})
    if (news := await next_news(stdin)) is None:
        return
    gate = Gate(Rules(**news["rules"]), ServerState(**news["server"]))
    await asyncio.start_server(gate.serve_player, sock=outer)
    await asyncio.start_server(gate.serve_relay, sock=inner)
    reporter = asyncio.create_task(report_changes(gate.traffic))
    log(f"Listening on {host} port {port}")
    while news := await next_news(stdin):
        gate.server = ServerState(**news["server"])
        if "rules" in news:
            gate.change_rules(Rules(**news["rules"]))
    reporter.cancel()


if __name__ == "__main__":
    allow_many_sockets()
    asyncio.run(serve(sys.argv[1], int(sys.argv[2])))
