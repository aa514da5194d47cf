"""An S3 server on loopback, from moto."""

import contextlib
import logging
import os

import boto3
from moto.server import ThreadedMotoServer


@contextlib.contextmanager
def s3_bucket(monkeypatch):
    """Gives an s3:// address. The endpoint and the keys are explicit, so no client looks anywhere else."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    name = f"bucket-{os.urandom(4).hex()}"
    try:
        boto3.session.Session().client("s3", endpoint_url=endpoint).create_bucket(Bucket=name)
        yield f"s3://{name}/craftdeck"
    finally:
        server.stop()
