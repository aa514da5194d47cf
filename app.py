"""Craftdeck: with no arguments, serve the panel; with any, act as its command line."""

import gc
import logging
import os
import sys


def main() -> None:
    # Starting makes many objects that stay. Collecting among them costs a second now, and stalls clicks later.
    gc.disable()
    if sys.argv[1:]:
        from panel.api.cli import commands

        gc.freeze()
        gc.enable()
        commands(prog_name="craftdeck")
    from panel.serving import serve

    exit_code = serve()
    # All is saved. A normal exit would wait for every request that Gradio's threads are still serving.
    logging.shutdown()
    os._exit(exit_code)


if __name__ == "__main__":
    main()
