"""Failures that several packages raise and catch."""


class InstallFailed(Exception):
    """A download or an installer ended badly, and may succeed when tried again."""


class Refused(Exception):
    """A request cannot be carried out. The message gives the operator the cause and the fix."""

    status = 409  # as an HTTP answer


class Invalid(Refused, ValueError):
    """What was typed or sent is at fault."""

    status = 400
