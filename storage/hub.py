"""A Hugging Face bucket."""

from http import HTTPStatus
from typing import Any

from huggingface_hub import HfApi, HfFileSystem
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import disable_progress_bars

disable_progress_bars()  # or each beat of the lease would draw one in the panel's output


class HubBucket(HfFileSystem):
    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> Any:
        """One request. Stating a size keeps it from asking a cached listing, which may be out of date."""
        try:
            return super().cat_file(path, start, end, cache_type="none", size=end or 0)
        except HfHubHTTPError as error:
            if error.response.status_code == HTTPStatus.NOT_FOUND:
                raise FileNotFoundError(path) from error
            raise

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **_: Any) -> None:
        """Uploads from memory. The usual way needs room on the disk, and leaves a file there when it fails."""
        _buckets, owner, bucket, name = path.split("/", 3)
        HfApi(self.endpoint).batch_bucket_files(f"{owner}/{bucket}", add=[(value, name)])
        self.invalidate_cache(path)
