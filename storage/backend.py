"""What a kind of store must be able to do. A path is the store's root, a slash and the object's name."""

from typing import Any, Protocol


class Upload(Protocol):
    """An object that is written front to back."""

    def write(self, data: bytes, /) -> object: ...

    def finish(self) -> None: ...

    def abort(self) -> None: ...


class Backend(Protocol):
    """Each method blocks. It raises OSError, or a StoreError that gives the cause and the fix."""

    def ls(self, path: str) -> list[dict[str, Any]]:
        """The `name` and `size` of each object directly in a folder, and perhaps its `version` or `problem`."""

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes: ...

    def pipe_file(self, path: str, data: bytes, mode: str) -> None:
        """The `mode` is `overwrite` or `create`."""

    def open(self, path: str) -> Upload: ...

    def rm_file(self, path: str) -> None: ...


class Bucket(Backend, Protocol):
    def rm_files(self, paths: list[str]) -> None: ...

    def is_public(self, path: str) -> bool:
        """Whether anyone can read this object, which exists."""

    def sweep(self, root: str) -> None:
        """Remove what the host would bill though no listing shows it."""
