"""Beacon or nether2rak, as its configuration file says. Tests play Xbox Live on its stdin.

`sign-in` ends the wait for a person, `log MESSAGE` logs a line, and `fatal MESSAGE` logs one and exits.
"""

import json
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Control(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


def log(message, level="INFO"):
    print(f"[08:28:23 {level}] {message}" if beacon else f'time=2026-01-01T08:28:23Z level={level} msg="{message}"')


def next_event():
    command, _, message = sys.stdin.readline().strip().partition(" ")
    if command != "sign-in":
        log(message, "ERROR")
    if command in ("fatal", ""):
        sys.exit(1)


sys.stdout.reconfigure(line_buffering=True)
if beacon := Path("beacon.toml").exists():
    port = tomllib.loads(Path("beacon.toml").read_text())["advanced"]["control-port"]
else:
    port = json.loads(Path("config.json").read_text())["control_port"]
if not Path("token.json").exists():
    print("Authenticate at https://www.microsoft.com/link using the code ABCD1234.")
    next_event()
    Path("token.json").write_text("{}")
    print("Authentication successful.")
threading.Thread(target=HTTPServer(("127.0.0.1", port), Control).serve_forever, daemon=True).start()
log("running - type help for commands, end to stop")
log("session is live - should now be visible on the friends tab")
while True:
    next_event()
