"""`python -m stacks.relays.gate HOST PORT RULES_FILE`

Each line of stdin is the server's state as JSON, and makes the gate read the rules again. It ends when stdin does.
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
from pathlib import Path

from common.files import load_json
from stacks.relays.gate.rules import RULES_FORMAT, Rules, ServerState
from stacks.relays.gate.server import Gate
from stacks.relays.gate.traffic import Traffic, log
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


async def next_state(stdin: asyncio.StreamReader) -> ServerState | None:
    while True:
        try:
            line = await stdin.readline()
            return ServerState(**json.loads(line)) if line else None
        except (ValueError, TypeError):
            log("The gate takes no commands. Change its lists in the configuration.")


async def serve(host: str, port: int, rules_file: Path) -> None:
    loop = asyncio.get_running_loop()
    stdin = asyncio.StreamReader()
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdin), sys.stdin)
    loop.add_signal_handler(signal.SIGTERM, pipe.close)
    outer, inner = listen(host, port), listen("127.0.0.1", 0)
    report({"inner_port": inner.getsockname()[1]})
    if (state := await next_state(stdin)) is None:
        return
    gate = Gate(Rules(**load_json(rules_file, RULES_FORMAT)), state)
    await asyncio.start_server(gate.serve_player, sock=outer)
    await asyncio.start_server(gate.serve_relay, sock=inner)
    reporter = asyncio.create_task(report_changes(gate.traffic))
    log(f"Listening on {host} port {port}")
    while state := await next_state(stdin):
        gate.server = state
        gate.change_rules(Rules(**load_json(rules_file, RULES_FORMAT)))
    reporter.cancel()


if __name__ == "__main__":
    allow_many_sockets()
    asyncio.run(serve(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
