"""Loopback copies of Mojang's, PaperMC's, Fabric's and Adoptium's download APIs, which serve a stand-in jar."""

import functools
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

UNINSTALLED_JAVA = 98
VERSIONS = {"26.3": UNINSTALLED_JAVA, "1.21.11": 17, "24w14a": 17, "1.20.4": 17}  # newest first, with their Java
NEWEST = "1.21.11"


@functools.cache
def _compiled():
    assert shutil.which("javac"), "these tests need a JDK of version 17 or later on the PATH"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["javac", "--release", "17", "-d", folder, Path(__file__).with_name("StandIn.java")], check=True)
        return (Path(folder) / "StandIn.class").read_bytes()


def stand_in_jar(flavour, version, built_for_java=17, game=""):
    code = _compiled()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nMain-Class: StandIn\n")
        jar.writestr("StandIn.class", code[:6] + (built_for_java + 44).to_bytes(2) + code[8:])
        jar.writestr("build.properties", f"flavour={flavour}\nversion={version}\ngame={game}\n")
        jar.writestr("version.json", json.dumps({"id": version, "java_version": 17}))
    return data.getvalue()


def runtime_archive(major):
    """A Temurin release in shape, whose `java` hands over to this machine's."""
    files = {"bin/java": f'#!/bin/sh\nexec {shutil.which("java")} "$@"\n', "release": f'JAVA_VERSION="{major}.0.1"\n'}
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"jdk-{major}.0.1+1-jre/{name}")
            entry.size, entry.mode = len(text), 0o755
            tar.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


class Mirror:
    def __init__(self):
        self.files = {}
        self.requests = []  # (path, Range header)
        self.cut_after = {}  # path -> bytes after which the connection breaks, once
        self.honours_ranges = True
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.sources = dict.fromkeys(("mojang", "paper", "fabric", "temurin"), self.url)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, path, content):
        self.files[path] = content if isinstance(content, bytes) else json.dumps(content).encode()
        return self.url + path

    def serve_releases(self):
        self._serve_vanilla()
        self.serve_paper(VERSIONS, unstable=["26.3"])
        self._serve_fabric()
        self.serve_runtime(UNINSTALLED_JAVA)

    def serve_runtime(self, major):
        runtime = runtime_archive(major)
        package = {"link": self.serve("/jre.tar.gz", runtime), "checksum": hashlib.sha256(runtime).hexdigest()}
        self.serve(f"/v3/assets/latest/{major}/hotspot", [{"binary": {"package": package}}])

    def _serve_vanilla(self):
        listed = []
        for version, java in VERSIONS.items():
            jar = stand_in_jar("vanilla", version)
            server = {"url": self.serve(f"/vanilla/{version}.jar", jar), "sha1": hashlib.sha1(jar).hexdigest()}
            details = {"downloads": {"server": server}, "javaVersion": {"majorVersion": java}}
            listed.append({"id": version, "url": self.serve(f"/vanilla/{version}.json", details)})
        listed.append({"id": "1.0", "url": self.serve("/vanilla/1.0.json", {"downloads": {}})})
        self.serve("/mc/game/version_manifest_v2.json", {"latest": {"release": NEWEST}, "versions": listed})

    def serve_paper(self, versions, unstable=(), game=""):
        """`versions` has the Java of each, newest first."""
        api = "/v3/projects/paper"
        self.serve(api, {"versions": {name: [name, f"{name}-rc-1"] for name in versions}})
        needs = [{"version": {"id": name, "java": {"version": {"minimum": java}}}} for name, java in versions.items()]
        self.serve(f"{api}/versions", {"versions": needs})
        for version in versions:
            jar = stand_in_jar("paper", version, game=game)
            url, checksum = self.serve(f"/paper/{version}.jar", jar), hashlib.sha256(jar).hexdigest()
            build = {"downloads": {"server:default": {"url": url, "checksums": {"sha256": checksum}}}}
            builds = [{"channel": "ALPHA", "downloads": {}}, {"channel": "STABLE", **build}]
            self.serve(
                f"{api}/versions/{version}/builds", [{"channel": "ALPHA", **build}] if version in unstable else builds
            )

    def _serve_fabric(self):
        api = "/v2/versions"
        self.serve(f"{api}/game", [{"version": name, "stable": name.startswith("1.")} for name in VERSIONS])
        self.serve(f"{api}/installer", [{"version": "2.0", "stable": False}, {"version": "1.1", "stable": True}])
        for version in VERSIONS:
            self.serve(f"{api}/loader/{version}", [{"loader": {"version": "0.17.2", "stable": True}}])
            self.serve(f"{api}/loader/{version}/0.17.2/1.1/server/jar", stand_in_jar("fabric", version))


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, mirror, *arguments):
        self.mirror = mirror
        super().__init__(*arguments)

    def do_GET(self):
        path, wanted = self.path.partition("?")[0], self.headers["Range"]
        self.mirror.requests.append((path, wanted))
        if not self.headers["User-Agent"].startswith("craftdeck/"):
            return self.send_error(403)
        if path not in self.mirror.files:
            return self.send_error(404)
        start = int(wanted[len("bytes=") : -1]) if wanted and self.mirror.honours_ranges else 0
        body = self.mirror.files[path][start:]
        if start and not body:
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[: self.mirror.cut_after.pop(path, None)])

    def log_message(self, *_):
        pass
