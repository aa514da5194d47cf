"""The sandbox: a small survival server on flying-squid that needs no Java, account or licence."""

from dataclasses import replace
from pathlib import Path

from stacks.node import node_script
from supervisor.spec import Launch, Preparation

SANDBOX_VERSION = "1.18.2"


def sandbox_launch(folder: Path, cache: Path, preparation: Preparation) -> Launch:
    """Like vanilla, the server runs in `folder` and takes its settings from `server.properties` there."""
    launch = node_script(Path(__file__).with_name("main.js"), cache=cache, preparation=preparation)
    folder.mkdir(parents=True, exist_ok=True)
    return replace(launch, cwd=folder)
