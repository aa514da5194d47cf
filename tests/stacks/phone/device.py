"""A stand-in phone: a folder, and the port forwarding that the adb server would do for it."""

import contextlib
import platform
import socket
import socketserver
import sys
import threading
from pathlib import Path

from common.files import write_atomically
from tests.support.waiting import free_port


class Device(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.folder, self.files = folder, folder / "tmp" / "craftdeck"
        self.forward = folder / f"forward-{self.server_address[1]}"
        self.settings = {
            "adb": [sys.executable, "-IS", str(Path(__file__).with_name("adb_stand_in.py")), str(folder)],
            "port": self.server_address[1],
            "device_port": free_port(),
        }
        self.answer("getprop", "arm64-v8a,armeabi-v7a" if platform.machine() == "aarch64" else "x86_64,x86")
        self.set_state("device")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, command, text):
        write_atomically(self.folder / "bin" / command, f"#!/bin/sh\necho '{text}'\n".encode(), 0o755)

    def set_state(self, state):
        write_atomically(self.folder / "state", state.encode())
        if state == "unplugged":
            self.forward.unlink(missing_ok=True)

    def take_pushed(self):
        log = self.folder / "pushed"
        names = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return names


class _Forward(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError, ValueError), socket.socket() as phone:
            phone.connect(("127.0.0.1", int(self.server.forward.read_text())))
            threading.Thread(target=_copy, args=(self.request, phone), daemon=True).start()
            _copy(phone, self.request)


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
