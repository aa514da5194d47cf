"""ViaProxy 3.4 in CLI mode. A file `fault` in its folder names what goes wrong."""

import contextlib
import os
import socket
import sys
import threading
from pathlib import Path

FLAGS = {"--bind-address", "--target-address", "--target-version", "--backend-haproxy", "--wildcard-domain-handling"}


def log(text, level="INFO", logger="ViaProxy"):
    print(f"\x1b[34m[12:00:00] \x1b[32m[main/{level}] \x1b[36m({logger}) \x1b[0m{text}", flush=True)


def address(text):
    host, _, port = text.rpartition(":")
    return host, int(port)


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


def carry(client, peer):
    backend = socket.create_connection(address(options["--target-address"]))
    if options.get("--backend-haproxy") == "true":
        addresses = socket.inet_aton(peer[0]) + socket.inet_aton("127.0.0.1") + peer[1].to_bytes(2) + bytes(2)
        body = addresses + b"\xe0\x00\x04" + (758).to_bytes(4)
        backend.sendall(b"\r\n\r\n\x00\r\nQUIT\n\x21\x11" + len(body).to_bytes(2) + body)
    threading.Thread(target=copy, args=(backend, client), daemon=True).start()
    copy(client, backend)


def listen():
    try:
        server = socket.create_server(address(options["--bind-address"]))
    except OSError as error:
        cause = f"io.netty.channel.unix.Errors$NativeIoException: bind(..) failed: {os.strerror(error.errno)}"
        log(f'Exception in thread "main" {cause}', "ERROR", "STDERR")
        return
    while True:
        threading.Thread(target=carry, args=server.accept(), daemon=True).start()


fault = Path("fault").read_text() if Path("fault").exists() else ""
options = dict(zip(sys.argv[2::2], sys.argv[3::2], strict=True))
if fault == "options" or sys.argv[1] != "cli" or options.keys() - FLAGS:
    log("Error parsing CLI options: backend-haproxy is not a recognized option", "FATAL")
    sys.exit(1)
if fault == "java":
    sys.exit(
        "java.lang.UnsupportedClassVersionError: net/raphimc/viaproxy/ViaProxy has been compiled by a more recent "
        "version of the Java Runtime (class file version 69.0), this version of the Java Runtime only recognizes "
        "class file versions up to 61.0"
    )
if fault == "memory":
    sys.exit("Terminating due to java.lang.OutOfMemoryError: Java heap space")
log("ViaProxy started successfully!")
log("Starting proxy server")
log(f"Binding proxy server to {options['--bind-address']}")
threading.Thread(target=listen, daemon=True).start()
for line in sys.stdin:
    if line.strip() in ("stop", "exit", "end"):
        log("Stopping ViaProxy...")
        break
