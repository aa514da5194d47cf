"""The local brain's worker as a component."""

import re
from dataclasses import replace

from stacks.context import Context, python_module
from supervisor import checks
from supervisor.spec import Component, Diagnosis, Health, Launch, Preparation, Watcher

NAME = "brain"
NICE = 5  # the game comes first

TUNING = {
    # OpenMP's threads spin for milliseconds at each barrier by default, which is ruinous on a core that is shared.
    "GOMP_SPINCOUNT": "10000",
    "OPENBLAS_NUM_THREADS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
_ILLEGAL_INSTRUCTION = (
    "llama-cpp-python was compiled for another CPU, and used an instruction that this one lacks. Install it again from "
    "Craftdeck's requirements.txt, whose build suits any CPU; in a Space, choose Factory rebuild in its settings."
)
_DIAGNOSES = (
    Diagnosis(re.compile(r"^Fatal Python error: Illegal instruction"), _ILLEGAL_INSTRUCTION, blocks=True),
    Diagnosis(re.compile(r"^Blocked: (.+)"), lambda match: match[1], blocks=True),
    Diagnosis(re.compile(r"^Failed: (.+)"), lambda match: match[1][0].upper() + match[1][1:]),
    Diagnosis(re.compile(r"Remote RPC server crashed"), "A peer was lost with its layers. They will be placed again."),
    Diagnosis(re.compile(r"GGML_ASSERT.*"), lambda match: f"llama.cpp gave up: {match[0]}"),
)


class _WorkerWatcher(Watcher):
    def line(self, text: str) -> None:
        word, _, detail = text.partition(": ")
        match word:
            case "Starting":
                self.run.extend_start(detail)
            case "Ready":
                self.run.ready()
            case "Degraded":
                self.run.degraded(detail)
            case "Blocked":
                self.run.block(detail)


def brain_component(context: Context, *, config: str, port: int, token: str) -> Component:
    """`config` is the local settings as JSON. The worker serves on 127.0.0.1:`port` to those who have `token`."""

    def launch(_: Preparation) -> Launch:
        worker = python_module(
            "brain.local",
            *("--port", str(port), "--folder", str(context.workdir(NAME)), "--memory-limit", str(context.memory_limit)),
            env={**TUNING, "CRAFTDECK_WORKER_SETTINGS": config, "CRAFTDECK_WORKER_TOKEN": token},
        )
        return replace(worker, downloads=True, credentials=("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH"))

    answers = checks.http(f"http://127.0.0.1:{port}/health", headers={"Authorization": f"Bearer {token}"})
    return Component(
        name=NAME,
        stack="brain",
        launch=launch,
        ready="watcher",
        start_timeout=1800,  # from the last sign of progress
        health=(Health(answers, every=5, failures=3, while_degraded=True),),
        watcher=_WorkerWatcher,
        diagnoses=_DIAGNOSES,
        ports=(port,),
        nice=NICE,
        fingerprint=(config, port, token),
    )
