"""The failures of storing and restoring. Each message names the cause and the fix."""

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


class Damaged(BackupError):
    """What was read is not what was written."""
