"""Failures that several packages raise and catch."""


class InstallFailed(Exception):
    """A download or an installer ended badly, and may succeed when tried again."""
