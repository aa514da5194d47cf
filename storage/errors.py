"""The failures of storing and restoring. Each message names the cause and the fix."""

import errno

from common.errors import Refused


class BackupError(Refused):
    pass


class StoreError(BackupError):
    """The store refused, or did not answer. That says nothing about what it holds."""


class StoreFull(StoreError):
    pass


class NoAnswer(StoreError):
    pass


class Missing(StoreError):
    """The store has no object of that name."""


class Taken(StoreError):
    """Somebody else has created the object that was to be created exclusively."""


class Exposed(StoreError):
    """Anyone can read the bucket."""


class Damaged(BackupError):
    """What was read is not what was written."""


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space, for example by deleting old backups."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    return str(error) or type(error).__name__
