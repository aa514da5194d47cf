"""A stand-in for the local worker, whose supervised state the test sets."""

from aiohttp import web

from brain.local.api import ModelStatus, Performance, WorkerStatus
from brain.routing.worker import Worker
from tests.brain.provider import Provider


class StandInWorker(Provider):
    def __init__(self):
        super().__init__("local")
        self.state = ("running", "")
        self.main = ModelStatus(name="main", kind="chat", source="chat.gguf", preload=True, state="loaded")
        self.link = Worker(self.url, "worker-token", lambda: self.state)

    async def answer(self, request):
        if request.path.endswith(("/load", "/unload")):
            return web.json_response(self.main.model_dump(), status=202)
        if not request.path.endswith("/status"):
            return await super().answer(request)
        status = WorkerStatus(models=[self.main], threads=3, threads_batch=3, cpu_only=True, performance=Performance())
        return web.json_response(status.model_dump())
