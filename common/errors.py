"""Failures that several packages raise and catch."""

from collections.abc import Callable


class InstallFailed(Exception):
    """A download or an installer ended badly, and may succeed when tried again."""


class Refused(Exception):
    """A request cannot be carried out. The message gives the operator the cause and the fix."""

    status = 409  # as an HTTP answer


class Invalid(Refused, ValueError):
    """What was typed or sent is at fault."""

    status = 400


class Question(Refused):
    """An action will go ahead only with `confirmed`. The message says what is at stake, and ends with the question."""

    status = 428
    go_ahead: Callable[[], object] | None = None  # the same call, confirmed
