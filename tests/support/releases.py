"""A loopback copy of release hosts, and a `java` that runs a stand-in's Python source as if it were a jar."""

import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from stacks.install.cache import entry_path


class ReleaseHost(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []
        self.down = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def body_for(self, path):
        return self.files.get(path)

    def publish_json(self, path, content):
        self.files[path] = json.dumps(content).encode()

    def publish_on_github(self, repo, tag, assets):
        """`assets` maps each file's name to its bytes."""
        listed = []
        for name, content in assets.items():
            path = f"/{repo}/releases/download/{tag}/{name}"
            self.files[path] = content
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            listed.append({"name": name, "browser_download_url": self.url + path, "digest": digest})
        self.publish_json(f"/repos/{repo}/releases/{tag if tag == 'latest' else f'tags/{tag}'}", {"assets": listed})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(urlsplit(self.path).path)
        body = self.server.body_for(self.path)
        if self.server.down or body is None:
            self.send_error(503 if self.server.down else 404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


_JAVA = f"""#!{sys.executable}
import os, sys
if sys.argv[1:] == ["-version"]:
    sys.exit(print('openjdk version "21.0.1"', file=sys.stderr))
jar = sys.argv.index("-jar")
os.execve(sys.executable, [sys.executable, *sys.argv[jar + 1 :]], os.environ | {{"JVM": " ".join(sys.argv[:jar])}})
"""


def install_fake_java(cache, monkeypatch):
    """Java 17 and 21 in the cache, with the machine's own out of sight."""
    for major in (17, 21):
        home = entry_path(cache, f"temurin-{major}")
        (home / "bin").mkdir(parents=True)
        (home / "release").write_text(f'JAVA_VERSION="{major}.0.1"\n')
        (home / "bin" / "java").write_text(_JAVA)
        (home / "bin" / "java").chmod(0o755)
    monkeypatch.setattr("stacks.java._candidates", lambda _: sorted(cache.glob("installs/temurin-*/bin/java")))
