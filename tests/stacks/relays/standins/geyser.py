"""Geyser standalone: it reads config.yml, answers on one transport, and says "Done" even after a failed bind."""

import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

MOTD = b"MCPE;Geyser;2168;26.40;0;100;1;Geyser;Survival;1;"


def log(text, level="INFO"):
    print(f"[12:00:00 {level}] {text}", flush=True)


def answer_pings(server):
    while True:
        ping, peer = server.recvfrom(1500)
        server.sendto(b"\x1c" + ping[1:9] + bytes(8) + ping[9:25] + len(MOTD).to_bytes(2) + MOTD, peer)


class Signalling(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/v1/join" else 404)
        self.end_headers()


if "temurin-21" not in os.environ["JVM"]:
    sys.exit("java.lang.UnsupportedClassVersionError: org/geysermc/geyser (class file version 65.0)")
bedrock = yaml.safe_load(Path("config.yml").read_text())["bedrock"]
server = socket.socket(type=socket.SOCK_DGRAM)
try:
    server.bind((bedrock["address"], bedrock["port"]))
except OSError:
    log(f"Failed to start Geyser on {bedrock['address']}:{bedrock['port']}", "ERROR")
else:
    log(f"Started Geyser on {bedrock['address']}:{bedrock['port']}")
    if bedrock.get("transport") == "nethernet" and not Path("old-build").exists():
        signalling = HTTPServer((bedrock["address"], bedrock["port"]), Signalling)
        threading.Thread(target=signalling.serve_forever, daemon=True).start()
    else:
        threading.Thread(target=answer_pings, args=(server,), daemon=True).start()
log("Done (2.5s)! Run /geyser help for help!")
for line in sys.stdin:
    if line.strip() == "geyser stop":
        log("Geyser shutdown successfully.")
        break
