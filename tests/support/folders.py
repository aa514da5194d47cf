"""Reads a folder in which a running panel writes and removes files."""

import contextlib

from common.files import files_under


def contents_under(folder):
    found = {}
    for file in files_under(folder):
        with contextlib.suppress(FileNotFoundError):
            found[file] = file.read_bytes()
    return found
