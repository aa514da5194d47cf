"""A Hugging Face bucket.

The requests are ours, since huggingface_hub sleeps through a rate limit, which hides it, and asks for a new token for
each upload, which uses the limit up.
"""

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx2
from huggingface_hub import constants, get_session, get_token
from huggingface_hub.utils._http import parse_ratelimit_headers

from storage.errors import Missing, NoAnswer, StoreError, StoreFull
from storage.folder import Entry

# hf_xet reads this when it is imported, and would otherwise log 24 kB for each upload, without limit.
os.environ.setdefault("HF_XET_LOG_DEST", os.devnull)

_MEMORY_FOLDER = "/dev/shm"  # hf_xet needs a few small files for each upload, which must not fail on a full disk
_XET = {
    "telemetry.enabled": False,
    "deduplication.global_dedup_query_enabled": False,  # a request for each upload, though our objects are unique
    "xorb.compression_policy": "none",  # they are compressed already
    "client.retry_max_attempts": 1,  # more would hide the cause behind our deadline
}
_TOKEN_SECONDS = 120  # a token with less than this left is replaced
_CAUSES = {
    401: "The Hub does not accept the token, or there is none. Set HF_TOKEN to one that may write.",
    403: "The token is not allowed to do that. Set HF_TOKEN to one that may write to this bucket.",
    404: "The Hub does not find the bucket, or hides it from this token. If that lasts, check BACKUP_DIR and HF_TOKEN.",
}


class HubBucket:
    """A path begins with `buckets/<owner>/<name>`."""

    def __init__(self) -> None:
        self._limited_until = 0.0
        self._token: dict[str, Any] = {}

    def ls(self, path: str) -> dict[str, Entry]:
        bucket, folder = _split(path)
        rows, url = [], f"{constants.ENDPOINT}/api/{bucket}/tree{folder and '/'}{quote(folder, '')}?recursive=false"
        while url:
            response = self._request("GET", url)
            rows += response.json()
            url = response.links.get("next", {}).get("url", "")
        return {
            row["path"].rpartition("/")[2]: Entry(row["size"], row.get("xetHash"))
            for row in rows
            if row["type"] == "file" and row["path"].rpartition("/")[0] == folder  # the Hub matches any prefix
        }

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        bucket, name = _split(path)
        part = {"range": f"bytes={start or 0}-{end - 1 if end else ''}"} if start or end else {}
        response = self._request("GET", f"{constants.ENDPOINT}/{bucket}/resolve/{quote(name)}", part, allow=(404, 416))
        if response.status_code == 404:
            raise Missing("There is no such object.")
        return response.content if response.is_success else b""

    def pipe_file(self, path: str, data: bytes, mode: str) -> None:
        upload = self.open(path)
        upload.write(data)
        upload.finish()

    def open(self, path: str) -> "_Upload":
        url = f"{constants.ENDPOINT}/api/{_split(path)[0]}/xet-write-token"
        if self._token.get("exp", 0) < time.time() + _TOKEN_SECONDS:
            self._token = self._request("GET", url).json()
        return _Upload(self, path, self._token, url)

    def rm_files(self, paths: list[str]) -> None:
        self.change(paths, {"type": "deleteFile"})

    def is_public(self, path: str) -> bool:
        return self._request("GET", f"{constants.ENDPOINT}/api/{_split(path)[0]}").json().get("private") is False

    def sweep(self, root: str) -> None:
        """The Hub keeps no versions, and bills no unfinished upload."""

    def change(self, paths: list[str], operation: dict[str, object]) -> None:
        url, headers = f"{constants.ENDPOINT}/api/{_split(paths[0])[0]}/batch", {"content-type": "application/x-ndjson"}
        for start in range(0, len(paths), 1000):
            lines = "".join(json.dumps(operation | {"path": _split(path)[1]}) + "\n" for path in paths[start:][:1000])
            response = self._request("POST", url, headers, lines, allow=(422,))
            if response.status_code == 422 or response.json().get("failed"):
                raise _refusal(422, response.text)

    def _request(
        self, method: str, url: str, headers: dict[str, str] | None = None, body: str = "", allow: tuple[int, ...] = ()
    ) -> httpx2.Response:
        if time.monotonic() >= self._limited_until:
            try:
                headers = _signed() | (headers or {})
                response = get_session().request(method, url, headers=headers, content=body or None, timeout=60)
            except httpx2.TransportError as error:
                raise NoAnswer(f"The Hub cannot be reached ({str(error) or type(error).__name__}).") from error
            if response.is_success or response.status_code in allow:
                return response
            if response.status_code != 429:
                raise _refusal(response.status_code, response.headers.get("x-error-message") or response.text)
            limit = parse_ratelimit_headers(response.headers)
            self._limited_until = time.monotonic() + min(300, limit.reset_in_seconds if limit else 10)
        raise _refusal(429, "")


class _Upload:
    """Each has a session and a folder of its own, since hf_xet's cache would grow for as long as a session lives."""

    def __init__(self, bucket: HubBucket, path: str, token: dict[str, Any], refresh_url: str) -> None:
        import hf_xet

        self._bucket, self._path, self._token = bucket, path, token
        memory = _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
        self._folder = tempfile.TemporaryDirectory(prefix="craftdeck-xet-", dir=memory)
        folders = {
            "shard.cache_subdir": f"{self._folder.name}/cache",
            "session.dir_name": f"{self._folder.name}/session",
        }
        with self._explained():
            self._session = hf_xet.XetSession(hf_xet.XetConfig().with_config(_XET | folders))
            self._commit = self._session.new_upload_commit(
                token["casUrl"], token["accessToken"], token["exp"], refresh_url, _signed()
            )
            self._stream = self._commit.start_upload_stream(sha256=hf_xet.SKIP_SHA256)

    def write(self, data: bytes) -> None:
        with self._explained():
            self._stream.write(data)

    def finish(self) -> None:
        with self._folder, self._explained():
            xet_hash = self._stream.finish().xet_info.hash
            self._commit.wait_to_finish()
        self._bucket.change([self._path], {"type": "addFile", "xetHash": xet_hash, "mtime": int(time.time() * 1000)})

    def abort(self) -> None:
        with self._folder, contextlib.suppress(StoreError), self._explained():
            self._commit.abort()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # hf_xet tells its failures apart only by their text
            self._token.clear()
            if "No space left" in str(error):
                raise StoreError("This machine's disk is full, and an upload needs a little of it.") from error
            status = re.search(r"\b([45]\d\d) [A-Z][a-z]", str(error))
            raise _refusal(int(status[1]) if status else 0, str(error)) from error


def _signed() -> dict[str, str]:
    return {"authorization": f"Bearer {token}"} if (token := get_token()) else {}


def _split(path: str) -> tuple[str, str]:
    parts = path.split("/")
    return "/".join(parts[:3]), "/".join(parts[3:])


def _refusal(status: int, said: str) -> StoreError:
    quoted = f" It said “{' '.join(said.split())[:200].rstrip('.')}”." if said.strip() else ""
    if status == 429:
        return StoreError("The Hub is limiting this account's requests. That passes within 5 minutes.")
    if status in (402, 413, 507) or re.search(r"(?i)quota|storage limit", said):
        return StoreFull(f"The account's storage is full. Raise its limit, or delete old backups.{quoted}")
    other = "The Hub has a fault of its own, which should pass." if status >= 500 else "The request failed."
    return StoreError(_CAUSES.get(status, other) + quoted)
