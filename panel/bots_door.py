"""A second port, on loopback, that serves /v1 alone.

With no password, whoever reaches the panel's port from this machine is the owner. So that port is closed to
confined children, and bots call the brain here.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import Any

from panel.access.identity import local_url
from panel.settings.model import PanelSettings


class BotsDoor:
    def __init__(self, settings: PanelSettings) -> None:
        self._socket = None if settings.password else socket.socket()
        self.closed_port = None
        self.brain_url = f"{local_url(settings)}/v1"
        if self._socket:
            self._socket.bind(("127.0.0.1", 0))
            self.closed_port = settings.port
            self.brain_url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/v1"

    @contextlib.asynccontextmanager
    async def lifespan(self, app: Any) -> AsyncIterator[None]:
        """Serves on the event loop of `app`, to which the brain's connections belong."""
        import uvicorn  # only now, since the components start before the web server is imported
        from starlette.responses import PlainTextResponse

        async def only_the_brain(scope: Any, receive: Any, send: Any) -> None:
            refusal = PlainTextResponse("This port serves only /v1.", 404)
            await (app if scope["path"].startswith("/v1/") else refusal)(scope, receive, send)

        config = uvicorn.Config(only_the_brain, lifespan="off", ws="none", log_config=None, access_log=False)
        serving = self._socket and asyncio.create_task(uvicorn.Server(config).serve([self._socket]))
        yield
        if serving:
            serving.cancel()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
