"""Stands in for the hub: one repository, whose files it serves with the hub's headers and with ranges."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

REPO = "maker/tiny-GGUF"


class FakeHub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = files
        self.only_listed = {}  # name -> size, for files too large to serve
        self.offsets = []  # where each download began
        self.flowing = threading.Event()  # while clear, a download pauses part of the way
        self.flowing.set()
        self.forbidden = False
        self.garble = 0  # how many of the next downloads to damage
        self.env = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "NO_PROXY": "127.0.0.1", "HF_TOKEN": ""}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._begin()

    def do_GET(self):
        if self.path.startswith("/api/models"):
            self._describe()
        elif body := self._begin():
            self.server.offsets.append(self._offset())
            if self.server.garble:
                self.server.garble -= 1
                body = bytes(len(body))
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body[: len(body) * 3 // 4])
                self.server.flowing.wait()
                self.wfile.write(body[len(body) * 3 // 4 :])

    def _describe(self):
        path, _, query = self.path.partition("?")
        sizes = {name: len(content) for name, content in self.server.files.items()} | self.server.only_listed
        siblings = [
            {"rfilename": name, **({"size": size} if query == "blobs=true" else {})} for name, size in sizes.items()
        ]
        found = [{"id": REPO}] if parse_qs(query).get("search", [""])[0] in REPO else []
        answer = {"/api/models": found, f"/api/models/{REPO}": {"id": REPO, "sha": "c" * 40, "siblings": siblings}}
        self.send_response(
            200 if path in answer else 401
        )  # the hub does not tell a missing repository from a private one
        self.end_headers()
        self.wfile.write(json.dumps(answer.get(path)).encode())

    def _offset(self):
        return int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])

    def _begin(self):
        if self.server.forbidden:
            return self.send_error(403)
        content = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(404 if content is None else 206 if self._offset() else 200)
        self.send_header("X-Repo-Commit", "c" * 40)
        if content is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        body = (content or b"")[self._offset() :]
        self.send_header("ETag", f'"{hashlib.sha256(content or b"").hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass
