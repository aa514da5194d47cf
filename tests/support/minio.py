"""A real S3 server on loopback: MinIO, from conda-forge."""

import contextlib
import fcntl
import os
import shutil
import subprocess

import botocore.session
import requests

from tests.support.panel import TEST_CACHE
from tests.support.waiting import free_port, wait_for

USER, SECRET = "craftdeck-tests", "secret-of-the-tests"


def minio_program():
    """Installs it if need be."""
    prefix = TEST_CACHE / "minio"
    TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with (TEST_CACHE / "minio.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (found := shutil.which("minio", path=f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}")):
            installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            assert installer, "The tests need MinIO. Put `minio` on PATH, or micromamba, which will install it."
            subprocess.run([installer, "create", "-yq", "-p", prefix, "-c", "conda-forge", "minio-server"], check=True)
    return found or str(prefix / "bin/minio")


def variables_for(endpoint):
    """The endpoint and the keys are explicit, so no client looks anywhere else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": USER,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


class Minio:
    """Use it in a `with`. `client` reaches it directly."""

    def __init__(self, folder):
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        settings = {"ROOT_USER": USER, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
        self._process = subprocess.Popen(
            [minio_program(), "server", "--quiet", "--address", f"127.0.0.1:{self.port}", f"{folder}/objects"],
            env={"HOME": str(folder), "PATH": os.defpath} | {f"MINIO_{key}": value for key, value in settings.items()},
            stdout=subprocess.DEVNULL,
        )
        self.client = botocore.session.Session().create_client(
            "s3", "us-east-1", endpoint_url=self.endpoint, aws_access_key_id=USER, aws_secret_access_key=SECRET
        )

    def __enter__(self):
        def is_ready():
            with contextlib.suppress(requests.ConnectionError):
                return requests.get(f"{self.endpoint}/minio/health/cluster", timeout=60).ok

        wait_for(is_ready, 120)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := f"bucket-{os.urandom(4).hex()}"))
        return name
