from concurrent.futures import Future
from unittest import mock

from fastapi import FastAPI
from starlette.testclient import TestClient

from panel.api import backups
from panel.api.jobs import Jobs
from panel.callers import ADMIN, Role


def test_the_route_of_backups_jobs_answers_for_another_kind_of_job_too():
    jobs, install = Jobs(str), Future()
    install.set_result("Installed Shop.")
    app = FastAPI(routes=backups.router(mock.Mock(), jobs).routes)

    async def as_owner(scope, receive, send):
        await app({**scope, "user": ADMIN}, receive, send)

    answer = TestClient(as_owner).get(f"/backups/jobs/{jobs.add(install, Role.OWNER)}").json()
    assert (answer["state"], answer["backup"]) == ("done", "Installed Shop.")
