"""S3 for tests and benchmarks: MinIO, and a front for it that counts requests and can answer in its place."""

import contextlib
import http.client
import os
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.minio import Minio, variables_for


def refusal(status, code, message=""):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


class Front(ThreadingHTTPServer):
    """Use it in a `with`. `fault` takes a request, and gives a status and a body, or None to pass it on."""

    def __init__(self, minio, delay=0):
        super().__init__(("127.0.0.1", 0), _Forwarding)
        self.minio, self.delay = minio, delay
        self.fault = lambda request: None
        self.requests = []  # when, the method and the path
        self.variables = variables_for(f"http://127.0.0.1:{self.server_port}")

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A killed panel leaves in the middle of a request."""


class _Forwarding(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((time.monotonic(), self.command, self.path))
        time.sleep(self.server.delay)
        if answer := self.server.fault(self):
            (status, body), headers = answer, {}
        else:
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.minio.port)) as minio:
                del self.headers["expect"]
                minio.request(self.command, self.path, body, dict(self.headers))
                response = minio.getresponse()
                status, body, headers = response.status, response.read(), dict(response.getheaders())
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward


def use(monkeypatch, variables):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@contextlib.contextmanager
def s3_bucket(monkeypatch):
    """Gives an s3:// address."""
    with tempfile.TemporaryDirectory() as folder, Minio(folder) as minio:
        use(monkeypatch, variables_for(minio.endpoint))
        yield f"s3://{minio.new_bucket()}/craftdeck"
