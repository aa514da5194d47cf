"""What real hosts do: missing features, refusals, limits and bills."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from stacks import lasting
from storage import lease, service
from storage.errors import NoAnswer, StoreError, StoreFull
from storage.lease import Lease
from storage.service import Storage
from storage.store import Store
from tests.support.s3 import refusal
from tests.support.waiting import NOWHERE, wait_for

slow = pytest.mark.slow


@pytest.fixture
def open_storage(tmp_path, monkeypatch):
    for name in ("BEAT_SECONDS", "_POLL_SECONDS", "_WAITING_POLL_SECONDS"):
        monkeypatch.setattr(service, name, 0.1)
    opened = []

    def open_storage(address):
        (data := tmp_path / f"disk{len(opened)}").mkdir()
        opened.append(Storage(address, data, lasting.TABLE))
        opened[-1].start()
        return opened[-1], data

    yield open_storage
    for storage in opened:
        storage.close()


@slow
@pytest.mark.parametrize("answer", [refusal(501, "NotImplemented"), refusal(400, "InvalidArgument")])
def test_a_host_without_conditional_writes_or_batches_still_stores(s3, open_storage, answer):
    s3.fault = lambda request: answer if request.headers["if-none-match"] or "?delete" in request.path else None
    storage, data = open_storage(s3.address)
    wait_for(lambda: storage.tenure is not None, 60, storage.problems)
    (data / "overlay.yaml").write_text("changes: {}")
    for name in "ab":
        storage.store.write(name, b"")
    storage.store.delete("a", "b")
    storage.close()
    assert (storage.problems(), Store(s3.address).list()) == ([], {})
    assert (open_storage(s3.address)[1] / "overlay.yaml").exists()


@slow
@pytest.mark.parametrize(
    ("trouble", "kind", "named"),
    [
        ({"AWS_ACCESS_KEY_ID": "stranger"}, StoreError, "does not know this key"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, StoreError, "The secret does not fit"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, StoreError, "There are no keys"),
        ({"AWS_ENDPOINT_URL": "r2 storage"}, StoreError, "AWS_ENDPOINT_URL"),
        (refusal(403, "AccessDenied"), StoreError, "not allowed"),
        (refusal(403, "AccessDenied", "storage cap exceeded"), StoreFull, "reached its limit"),
        (refusal(400, "XMinioAdminBucketQuotaExceeded"), StoreFull, "reached its limit"),
        (refusal(403, "RequestTimeTooSkewed"), StoreError, "clock is wrong"),
        (refusal(503, "SlowDown"), StoreError, "limiting our requests"),
        ((502, b"<html>Bad gateway</html>"), StoreError, "fault of its own"),
        ((404, b""), StoreError, "does not find the bucket"),
    ],
)
def test_each_failure_of_s3_names_its_cause(s3, monkeypatch, trouble, kind, named):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    if isinstance(trouble, dict):
        for name, value in trouble.items():
            monkeypatch.setenv(name, value)
    else:
        s3.fault = lambda _: trouble
    store = Store(s3.address)
    for call in (store.list, lambda: store.write("a", b"", exclusive=True)):
        with pytest.raises(kind, match=named) as failure:
            call()
        assert isinstance(trouble, dict) or "AWS_ACCESS_KEY_ID" not in str(failure.value)


@slow
def test_a_host_that_is_down_is_not_blamed_on_the_keys(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{NOWHERE}")
    with pytest.raises(NoAnswer, match="cannot be reached"):
        Store(s3.address).list()


@pytest.mark.parametrize(
    ("place", "answer", "kind", "named"),
    [
        ("/", (401, b"", {}), StoreError, "does not accept the token"),
        ("xet-write-token", (403, b"", {}), StoreError, "may write to this bucket"),
        ("/batch", (403, b"", {"x-error-message": "Private storage limit reached"}), StoreFull, "storage is full"),
        ("/batch", (200, {"failed": [{"error": "no such hash"}]}, {}), StoreError, "no such hash"),
        ("/batch", (503, b"", {}), StoreError, "fault of its own"),
        ("/v1/xorbs", (507, b"", {}), StoreFull, "storage is full"),
    ],
)
def test_each_failure_of_the_hub_names_its_cause(hub, place, answer, kind, named):
    hub.fault = lambda request: answer if place in request.path else None
    with pytest.raises(kind, match=named):
        Store(hub.address).write("a", b"data")


def test_a_rate_limit_is_named_at_once_and_waited_out_without_requests(hub):
    hub.fault = lambda _: (429, b"", {"ratelimit": '"api";r=0;t=200'})
    store = Store(hub.address)
    for _ in range(3):
        with pytest.raises(StoreError, match="limiting this account's requests"):
            store.list()
    assert len(hub.requests) == 1


def test_uploads_to_the_hub_leave_nothing_on_the_disk_and_send_no_telemetry(hub, tmp_path):
    program = f"""
import os, psutil
from storage.store import Store
store, counts = Store({hub.address!r}), []
for number in range(20):
    store.write(str(number), os.urandom(1000))
    counts.append(psutil.Process().num_fds())
assert counts[-1] < counts[2] + 10, counts
"""
    variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_TOKEN": os.environ["HF_TOKEN"]}
    subprocess.run([sys.executable, "-c", program], env=variables, cwd=Path(__file__).parents[2], check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    asked = [path.split("/")[2 if path.startswith("/v") else -1] for _, path in hub.requests]
    assert set(asked) == {"xet-write-token", "xorb-grants", "xorbs", "shards", "batch"}
    assert asked.count("xet-write-token") == 1


@pytest.mark.parametrize("host", [pytest.param("s3", marks=slow), "hub"])
def test_a_bucket_that_anyone_can_read_gets_nothing_until_it_is_private(request, open_storage, host):
    front = request.getfixturevalue(host)
    if host == "s3":
        rule = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": "s3:GetObject",
            "Resource": f"arn:aws:s3:::{front.bucket}/*",
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        front.minio.client.put_bucket_policy(Bucket=front.bucket, Policy=policy)
    front.private = False
    storage, data = open_storage(front.address)
    (data / "overlay.yaml").write_text("changes: {}")
    assert "Anyone can read" in wait_for(storage.problems)[0]
    with pytest.raises(StoreError, match="Make the bucket private"):
        storage.flush()
    assert (storage.tenure, storage.store.list("craftdeck/choices")) == (None, {})
    front.private = True
    if host == "s3":
        front.minio.client.delete_bucket_policy(Bucket=front.bucket)
    wait_for(lambda: storage.store.list("craftdeck/choices") and not storage.problems())


@slow
def test_cut_uploads_and_hidden_versions_are_swept_and_what_is_not_ours_stays(s3):
    client, bucket, store = s3.minio.client, {"Bucket": s3.bucket}, Store(s3.address)
    client.put_bucket_versioning(**bucket, VersioningConfiguration={"Status": "Enabled"})
    for key in ("world/craftdeck/files/cut", "world/cut.zip", "world/other/cut.zip", "photos.zip"):
        client.create_multipart_upload(**bucket, Key=key)
    for name in ("craftdeck/gone", "craftdeck/stays", "craftdeck/stays", "gone.zip", "notes", "notes"):
        store.write(name, b"data")
    store.delete("craftdeck/gone", "gone.zip")
    with store.writer("craftdeck/under-way") as write:
        write(bytes(20 << 20))
        store.sweep()
    left = client.list_object_versions(**bucket)
    names = [each["Key"].rpartition("/")[2] for each in left["Versions"]]
    assert (names, left.get("DeleteMarkers")) == (["stays", "under-way", "notes", "notes"], None)
    uploads = {each["Key"] for each in client.list_multipart_uploads(**bucket)["Uploads"]}
    assert uploads == {"world/other/cut.zip", "photos.zip"}


@pytest.mark.parametrize("host", [pytest.param("s3", marks=slow), "hub"])
def test_holding_the_lease_costs_one_request_a_look(request, host):
    front = request.getfixturevalue(host)
    holder = Lease(Store(front.address), "holder")
    holder.step()
    front.requests.clear()
    for _ in range(looks := round(60 / lease.BEAT_SECONDS)):
        holder.step()
    assert len(front.requests) == looks <= 8


@slow
def test_a_store_that_takes_no_writes_still_gives_its_state_back(s3, open_storage, monkeypatch):
    monkeypatch.setattr(lease, "FRESH_SECONDS", 0.2)
    Lease(Store(s3.address), "killed").step()
    s3.fault = lambda request: refusal(403, "AccessDenied") if request.command == "PUT" else None
    storage, _ = open_storage(s3.address)
    wait_for(lambda: storage.readable)
    assert (storage.tenure, "not allowed" in storage.trouble) == (None, True)
