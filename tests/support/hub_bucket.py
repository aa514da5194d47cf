"""A stand-in for a Hugging Face bucket, beneath the real HfFileSystem.

Reads come from a server on loopback. The other calls are replaced in HfApi, since uploads speak Xet.
"""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from huggingface_hub import BucketFile, BucketFolder, HfApi, constants
from huggingface_hub.errors import BucketNotFoundError

BUCKET = "owner/bucket-1"


@contextlib.contextmanager
def hub_bucket(monkeypatch):
    """Gives an hf:// address."""
    objects = {}

    class Reads(BaseHTTPRequestHandler):
        def do_GET(self):
            data = objects.get(self.path.removeprefix(f"/buckets/{BUCKET}/resolve/"))
            first, _, last = self.headers.get("range", "bytes=0-").removeprefix("bytes=").partition("-")
            body = (data or b"")[int(first) : int(last) + 1 if last else None]
            self.send_response(404 if data is None else 206 if last else 200)
            self.send_header("content-length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def bucket_info(api, bucket):
        if bucket != BUCKET:
            raise BucketNotFoundError(
                bucket, response=httpx2.Response(404, request=httpx2.Request("GET", api.endpoint))
            )

    def described(found):
        return [BucketFile(type="file", path=path, size=len(data), xetHash="") for path, data in found]

    def list_bucket_tree(_api, _bucket, prefix, recursive):
        inside = f"{prefix}/".lstrip("/")
        below = {path.removeprefix(inside): data for path, data in objects.copy().items() if path.startswith(inside)}
        folders = {inside + path.partition("/")[0] for path in below if "/" in path}
        files = described((inside + path, data) for path, data in below.items() if "/" not in path)
        return [*files, *(BucketFolder(type="directory", path=path) for path in folders)]

    def get_bucket_paths_info(_api, _bucket, paths):
        return described((path, data) for path, data in objects.copy().items() if path in paths)

    def batch_bucket_files(api, bucket, add=(), delete=()):
        bucket_info(api, bucket)
        for source, path in add:
            objects[path] = source if isinstance(source, bytes) else Path(source).read_bytes()
        for path in delete:
            objects.pop(path, None)

    with ThreadingHTTPServer(("127.0.0.1", 0), Reads) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", "dummy")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for call in (bucket_info, list_bucket_tree, get_bucket_paths_info, batch_bucket_files):
            monkeypatch.setattr(HfApi, call.__name__, call)
        try:
            yield f"hf://buckets/{BUCKET}/craftdeck"
        finally:
            server.shutdown()
