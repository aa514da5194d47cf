"""Lets the supervisor read a Python process's stacks. Python imports this at start, from PYTHONPATH.

It runs inside other people's programs, on any Python 3, so it must print nothing and never fail.
"""

import os
import sys


def _offer_stacks() -> None:
    try:
        import faulthandler
        import fcntl

        # The supervisor finds this file by its name in /proc, and only then sends the signal.
        descriptor = os.memfd_create("craftdeck-stacks-" + str(os.getpid()))
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
        faulthandler.register(57, descriptor)  # PYTHON_SIGNAL in capture.py
    except Exception:
        pass


def _run_the_hidden_sitecustomize() -> None:
    """Only the first module of this name on the path is imported, and the installation may have its own."""
    folder = os.path.dirname(__file__)  # noqa: PTH120 - pathlib would slow every start
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _offer_stacks()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_offer_stacks)
    _run_the_hidden_sitecustomize()
