"""Usage: python -m stacks.bots.player NAME MEMORY_FOLDER BRAIN_URL NODE BODY_SCRIPT BODY_ARGUMENTS..."""

import os
import subprocess
import sys

from stacks.bots.player.live_settings import KEY_VARIABLE, TOKEN_VARIABLE

# Node sizes its heap for a machine of its own. These keep a body near 150 MB.
NODE_FLAGS = ("--max-semi-space-size=2", "--optimize-for-size", "--single-threaded-gc")


def main() -> int:
    name, folder, brain_url, node, *script = sys.argv[1:]
    token, key = os.environ.pop(TOKEN_VARIABLE), os.environ.pop(KEY_VARIABLE)
    body = subprocess.Popen((node, *NODE_FLAGS, *script), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        # The body takes longest to start, so the mind loads while it does.
        from pathlib import Path

        from stacks.bots.player.session import run

        return run(name, Path(folder), brain_url, token, key, body)
    finally:
        body.kill()
        body.wait()


if __name__ == "__main__":
    sys.exit(main())
