"""A bucket that speaks S3. Hosts differ in the optional features, so each of those has a plainer way behind it."""

import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config

from common.units import MB
from storage.errors import Missing, NoAnswer, StoreError, StoreFull, Taken
from storage.folder import Entry

PART_BYTES = 8 * MB  # R2 needs all parts but the last to have one size
_CONFIG = Config(
    request_checksum_calculation="when_required",  # as the Hub's S3 endpoint needs
    response_checksum_validation="when_required",
    retries={"mode": "standard", "total_max_attempts": 3},  # more would hide the cause behind our deadline
    connect_timeout=5,
    max_pool_connections=64,
)
_WRONG_REGION = "The bucket is in another region. Correct AWS_DEFAULT_REGION or AWS_ENDPOINT_URL."
_TOO_MANY = "The host is limiting our requests. That passes by itself."
_CAUSES = {
    "NoSuchBucket": "There is no such bucket. Create it, or correct BACKUP_DIR.",
    "InvalidAccessKeyId": "The host does not know this key. Check AWS_ACCESS_KEY_ID.",
    "SignatureDoesNotMatch": "The secret does not fit the key. Check AWS_SECRET_ACCESS_KEY.",
    "ExpiredToken": "The keys have expired. Set new ones.",
    "RequestTimeTooSkewed": "This machine's clock is wrong. Set it.",
    "PermanentRedirect": _WRONG_REGION,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "InvalidRegionName": _WRONG_REGION,
    "SlowDown": _TOO_MANY,
    "429": _TOO_MANY,
    "401": "The host does not accept the keys. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    "403": "The key is not allowed to do that. Give it the right to list, read, write and delete in this bucket.",
    "404": "The host does not find the bucket. If that lasts, check BACKUP_DIR and AWS_ENDPOINT_URL.",
    "501": "The host lacks a feature of S3 that this needs.",
}
_FULL_WORDS = ("quota", "storagefull", "insufficientstorage", "cap exceeded", "cap_exceeded")


class _Unsupported(StoreError):
    """The host may lack an optional feature that the request used."""


class S3Bucket:
    def __init__(self) -> None:
        self._session = botocore.session.Session()
        with _explained():
            self._client = self._session.create_client("s3", config=_CONFIG)
        self._has_conditions = self._has_batches = True
        self._uploading: set[str] = set()
        self._deleted: set[str] = set()  # since the last sweep

    def ls(self, path: str) -> dict[str, Entry]:
        bucket, _, key = path.partition("/")
        found = self._pages("list_objects_v2", ["Contents"], Bucket=bucket, Prefix=key and f"{key}/", Delimiter="/")
        return {name: Entry(each["Size"], each.get("ETag")) for each in found if (name := each["Key"].split("/")[-1])}

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        part = {"Range": f"bytes={start or 0}-{end - 1 if end else ''}"} if start or end else {}
        with _explained(), contextlib.suppress(_PastTheEnd):
            return bytes(self.call("get_object", path, **part)["Body"].read())
        return b""

    def pipe_file(self, path: str, data: bytes, mode: str) -> None:
        is_conditional = mode == "create" and self._has_conditions
        if is_conditional:
            with contextlib.suppress(_Unsupported):
                self.call("put_object", path, Body=data, IfNoneMatch="*")
                return
        self.call("put_object", path, Body=data)
        self._has_conditions &= not is_conditional

    def open(self, path: str) -> "_Upload":
        return _Upload(self, path, self._uploading)

    def rm_files(self, paths: list[str]) -> None:
        self._remove(paths[0].partition("/")[0], [{"Key": path.partition("/")[2]} for path in paths])
        self._deleted.update(path for path in paths if "/craftdeck/" not in path)

    def is_public(self, path: str) -> bool:
        bucket, _, key = path.partition("/")
        with _explained():
            stranger = self._session.create_client("s3", config=_CONFIG.merge(Config(signature_version=UNSIGNED)))
            try:
                stranger.get_object(Bucket=bucket, Key=key)["Body"].read()
            except exceptions.ClientError:
                return False
        if urlsplit(self._client.meta.endpoint_url).hostname not in ("127.0.0.1", "localhost", "::1"):
            return True
        # A server on this machine that has no access control at all is as private as a folder.
        with contextlib.suppress(StoreError):
            if self.call("get_bucket_policy", bucket).get("Policy", "").startswith("{"):
                return True
        with contextlib.suppress(StoreError):
            return "AllUsers" in str(self.call("get_bucket_acl", bucket).get("Grants"))
        return False

    def sweep(self, root: str) -> None:
        """Uploads that a kill cut short, and the versions that a bucket such as B2's keeps of what is deleted."""
        bucket, _, key = root.partition("/")
        prefix, deleted = key and f"{key}/", self._deleted.copy()
        with contextlib.suppress(StoreError):  # the key may lack the right, or the host the feature
            # MinIO finds an upload by its whole name or by none, so the prefix is applied here.
            for upload in self._pages("list_multipart_uploads", ["Uploads"], Bucket=bucket):
                path, name = f"{bucket}/{upload['Key']}", upload["Key"].removeprefix(prefix)
                is_ours = name.startswith("craftdeck/") or (name.endswith(".zip") and "/" not in name)
                if upload["Key"].startswith(prefix) and is_ours and path not in self._uploading:
                    self.call("abort_multipart_upload", path, UploadId=upload["UploadId"])
        with contextlib.suppress(StoreError):
            found = self._pages("list_object_versions", ["Versions", "DeleteMarkers"], Bucket=bucket, Prefix=prefix)
            ours = [
                each
                for each in found
                if each["Key"].startswith(f"{prefix}craftdeck/") or f"{bucket}/{each['Key']}" in deleted
            ]
            # The markers go last, or what they hide would come back.
            old = [each for each in ours if not each["IsLatest"]]
            for hidden in (old, [each for each in ours if each["IsLatest"] and "Size" not in each]):
                self._remove(bucket, [{"Key": each["Key"], "VersionId": each["VersionId"]} for each in hidden])
        self._deleted -= deleted

    def call(self, method: str, path: str, **arguments: object) -> Any:
        bucket, _, key = path.partition("/")
        with _explained():
            return getattr(self._client, method)(Bucket=bucket, **({"Key": key} if key else {}), **arguments)

    def _pages(self, method: str, fields: list[str], **arguments: object) -> list[dict[str, Any]]:
        with _explained():
            pages = self._client.get_paginator(method).paginate(**arguments)
            return [each for page in pages for field in fields for each in page.get(field, ())]

    def _remove(self, bucket: str, objects: list[dict[str, str]]) -> None:
        for batch in (objects[start : start + 1000] for start in range(0, len(objects), 1000)):
            if len(batch) > 1 and self._has_batches:
                try:
                    if not self.call("delete_objects", bucket, Delete={"Objects": batch, "Quiet": True}).get("Errors"):
                        continue
                except _Unsupported:
                    self._has_batches = False
            for each in batch:
                with contextlib.suppress(Missing):
                    self.call("delete_object", bucket, **each)


class _Upload:
    def __init__(self, bucket: S3Bucket, path: str, uploading: set[str]) -> None:
        self._bucket, self._path, self._uploading = bucket, path, uploading
        self._held = bytearray()
        self._id: str | None = None
        self._parts: list[dict[str, object]] = []

    def write(self, data: bytes) -> None:
        self._held += data
        while len(self._held) > PART_BYTES:
            self._send_part()

    def finish(self) -> None:
        if self._id:
            self._send_part()
            parts = {"Parts": self._parts}
            self._bucket.call("complete_multipart_upload", self._path, UploadId=self._id, MultipartUpload=parts)
        else:
            self._bucket.pipe_file(self._path, bytes(self._held), "overwrite")
        self._uploading.discard(self._path)

    def abort(self) -> None:
        self._uploading.discard(self._path)
        if self._id:
            self._bucket.call("abort_multipart_upload", self._path, UploadId=self._id)

    def _send_part(self) -> None:
        if not self._id:
            self._uploading.add(self._path)
            self._id = self._bucket.call("create_multipart_upload", self._path)["UploadId"]
        number, part = len(self._parts) + 1, bytes(self._held[:PART_BYTES])
        sent = self._bucket.call("upload_part", self._path, UploadId=self._id, PartNumber=number, Body=part)
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        del self._held[:PART_BYTES]


class _PastTheEnd(StoreError):
    pass


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        raise _refusal(error) from error
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
        raise StoreError("There are no keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.") from error
    except exceptions.SSLError as error:
        raise StoreError("The host's certificate is not trusted. Check AWS_ENDPOINT_URL and AWS_CA_BUNDLE.") from error
    except exceptions.ConnectionError as error:
        raise NoAnswer("The host cannot be reached. If that lasts, check AWS_ENDPOINT_URL.") from error
    except (exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise NoAnswer("The connection broke before the host had answered.") from error
    except (exceptions.BotoCoreError, ValueError) as error:  # such as an address or a name that is none
        raise StoreError(f"{str(error)[:300].rstrip('.')}. Check BACKUP_DIR and AWS_ENDPOINT_URL.") from error


def _refusal(error: Any) -> StoreError:
    status, said = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response.get("Error", {})
    code, words = said.get("Code") or "", f"{said.get('Code') or status}: {said.get('Message') or 'no reason'}"[:200]
    quoted = f"It said “{words.rstrip('.')}”."
    if status == 507 or any(word in words.lower() for word in _FULL_WORDS):
        return StoreFull(f"The bucket has reached its limit. Raise that, or delete old backups. {quoted}")
    if status == 412 or code == "ConditionalRequestConflict":
        return Taken("Another panel wrote it first.")
    if status == 416:
        return _PastTheEnd(quoted)
    if status == 404 and code != "NoSuchBucket" and error.operation_name in ("GetObject", "DeleteObject"):
        return Missing("There is no such object.")
    other = "The host has a fault of its own, which should pass." if status >= 500 else "The host refused."
    cause = _CAUSES.get(code) or _CAUSES.get(str(status), other)
    return (_Unsupported if status in (400, 405, 501) else StoreError)(f"{cause} {quoted}")
