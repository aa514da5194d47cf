"""A stand-in for the HTTP side of a Hugging Face bucket: the Hub's routes, and those of the Xet service behind it.

The real hf_xet uploads to it. The formats of xorbs and shards follow xet-core.
"""

import contextlib
import json
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from huggingface_hub import constants

BUCKET = "owner/bucket-1"
TOKEN, XET_TOKEN = "hf_of_the_tests", "xet-of-the-tests"
PAGE = 100


class Hub(ThreadingHTTPServer):
    """`fault` takes a request, and gives a status, a body and headers, or None to serve it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Routes)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.address = f"hf://buckets/{BUCKET}/craftdeck"
        self.objects, self.xorbs, self.files = {}, {}, {"0" * 64: b""}
        self.private, self.requests = True, []
        self.fault = lambda request: None


class _Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        hub, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        hub.requests.append((self.command, self.path))
        status, content, headers = hub.fault(self) or self.answer(hub, unquote(urlsplit(self.path).path), body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response_only(status)
        for name, value in {"content-length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = serve

    def answer(self, hub, path, body):
        if self.headers["authorization"] != f"Bearer {XET_TOKEN if path.startswith('/v') else TOKEN}":
            return 401, b"", {"x-error-message": "Invalid credentials in Authorization header"}
        if path.startswith("/v1/xorbs/"):
            hub.xorbs[path.rpartition("/")[2]] = list(_chunks(body))
            return 200, {"was_inserted": True}, {}
        if path == "/v1/shards":
            hub.files.update(_files(body, hub.xorbs))
            return 200, {"result": 1}, {}
        name = path.removeprefix(f"/buckets/{BUCKET}/resolve/")
        if name in hub.objects:
            first, _, last = self.headers.get("range", "bytes=0-").removeprefix("bytes=").partition("-")
            part = hub.files[hub.objects[name]][int(first) : int(last) + 1 if last else None]
            return (200 if not last else 206 if part else 416), part, {}
        route, _, prefix = path.removeprefix(f"/api/buckets/{BUCKET}").removeprefix("/").partition("/")
        if route == "":
            return 200, {"id": BUCKET, "private": hub.private}, {}
        if route == "xet-write-token":
            return 200, {"accessToken": XET_TOKEN, "exp": int(time.time()) + 900, "casUrl": hub.url}, {}
        if route == "tree":
            return self.listing(hub, prefix)
        if route == "batch":
            for operation in map(json.loads, body.splitlines()):
                if operation["type"] == "deleteFile":
                    hub.objects.pop(operation["path"], None)
                else:
                    assert operation["xetHash"] in hub.files and operation["mtime"]
                    hub.objects[operation["path"]] = operation["xetHash"]
            return 200, {"failed": []}, {}
        return 404, b"", {}

    def listing(self, hub, prefix):
        """Like the Hub, it also gives what merely begins with the prefix."""
        rows = {}
        for path, xet_hash in sorted(hub.objects.items()):
            if path.startswith(prefix):
                folder, deeper, _ = path[len(prefix) + 1 :].partition("/")
                shown = path[: len(prefix) + 1] + folder
                file = {"type": "file", "size": len(hub.files[xet_hash]), "xetHash": xet_hash}
                rows[shown] = {"path": shown, **({"type": "directory"} if deeper else file)}
        start = int(parse_qs(urlsplit(self.path).query).get("cursor", [0])[0])
        following = f'<{hub.url}{urlsplit(self.path).path}?cursor={start + PAGE}>; rel="next"'
        return 200, list(rows.values())[start : start + PAGE], {"link": following} if start + PAGE < len(rows) else {}


def _chunks(xorb):
    while xorb and not xorb.startswith(b"XETBLOB"):
        end = 8 + int.from_bytes(xorb[1:4], "little")
        assert xorb[4] == 0, "this stand-in reads no compressed chunk"
        yield xorb[8:end]
        xorb = xorb[end:]


def _files(shard, xorbs):
    """After its header, a shard is rows of 48 bytes: for each file one of its own, its segments and their proofs."""
    rows = iter(struct.iter_unpack("<32s4I", shard[48 : len(shard) // 48 * 48]))
    for file_hash, flags, count, _, _ in rows:
        if file_hash == b"\xff" * 32:
            return
        segments = [next(rows) for _ in range(count)]
        yield _hex(file_hash), b"".join(b"".join(xorbs[_hex(xorb)][start:end]) for xorb, _, _, start, end in segments)
        for _ in range(count * (flags >> 31) + (flags >> 30 & 1)):
            next(rows)


def _hex(raw):
    return "".join(f"{word:016x}" for word in struct.unpack("<4Q", raw))


@contextlib.contextmanager
def running_hub(monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield hub
        finally:
            hub.shutdown()


@contextlib.contextmanager
def hub_bucket(monkeypatch):
    """Gives an hf:// address."""
    with running_hub(monkeypatch) as hub:
        yield hub.address
