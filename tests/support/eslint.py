"""Lints the JavaScript, with the Node that Craftdeck itself would use."""

import os
import subprocess
import sys
from types import SimpleNamespace

from stacks.node import find_node
from tests.support.panel import ROOT, TEST_CACHE

if __name__ == "__main__":
    node = find_node(TEST_CACHE, SimpleNamespace(progress=print, log=print))
    environment = {**os.environ, "PATH": f"{node.parent}{os.pathsep}{os.environ['PATH']}"}
    for arguments in (["ci", "--ignore-scripts", "--silent"], ["run", "lint"]):
        if code := subprocess.run(["npm", *arguments], cwd=ROOT, env=environment).returncode:
            sys.exit(code)
