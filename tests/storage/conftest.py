import pytest

from tests.support.hub_bucket import running_hub
from tests.support.minio import Minio
from tests.support.s3 import Front, use


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as minio:
        yield minio


@pytest.fixture
def s3(minio, monkeypatch):
    """A new bucket behind a front."""
    with Front(minio) as front:
        use(monkeypatch, front.variables)
        front.bucket = minio.new_bucket()
        front.address = f"s3://{front.bucket}/world"
        yield front


@pytest.fixture
def hub(monkeypatch):
    with running_hub(monkeypatch) as hub:
        yield hub


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow), "hub"])
def location(request, tmp_path):
    return str(tmp_path / "store") if request.param == "folder" else request.getfixturevalue(request.param).address
