"""A real nginx in front of a panel."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from supervisor.ports import is_free
from tests.support.prepare import apt_install
from tests.support.waiting import free_port, wait_for

# What guides to nginx tell people to add to `proxy_pass`.
USUAL_HEADERS = """proxy_http_version 1.1; proxy_set_header Host $host;
    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; proxy_set_header X-Forwarded-Proto $scheme;"""


def _program():
    return shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")


@contextlib.contextmanager
def nginx(panel, directives="", path="/"):
    """Gives the address of `path`, with no slash at its end. Under root, its workers run as another user."""
    assert _program() or apt_install("nginx-light"), "These tests need nginx. Install it."
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        Path(folder, "nginx.conf").write_text(f"""
            daemon off; pid {folder}/pid; error_log stderr; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                server {{ listen 127.0.0.1:{port}; location {path} {{ proxy_pass {panel.url}/; {directives} }} }}
            }}""")
        with subprocess.Popen([_program(), "-p", folder, "-c", "nginx.conf"]) as process:
            try:
                wait_for(lambda: not is_free(port, "127.0.0.1"))
                yield f"http://127.0.0.1:{port}{path}".rstrip("/")
            finally:
                process.terminate()
