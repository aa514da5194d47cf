"""Voyager's interface, checkpoint, bridge and habits, without its libraries.

A file `fault` in the working folder holds a statement to run at import. The action model's reply is the step's code.
"""

import json
import logging
import os
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

from voyager import utils

if Path("fault").exists():
    exec(Path("fault").read_text())


class APIError(Exception):
    __module__ = "openai.error"


def post(url, body, headers=()):
    request = urllib.request.Request(url, json.dumps(body).encode(), dict(headers))
    with urllib.request.urlopen(request) as response:
        return json.load(response)


class Bridge:
    def __init__(self, port):
        self.commands = ["node", str(Path(__file__).parent / "env/mineflayer/index.js"), str(port)]
        self.process = None
        logging.getLogger("mineflayer").setLevel(logging.INFO)

    def run(self):
        self.process = subprocess.Popen(self.commands, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        ready = threading.Event()
        self.reader = threading.Thread(target=self._read, args=(ready,))  # no daemon, so it outlives a failure
        self.reader.start()
        ready.wait()

    def _read(self, ready):
        for line in self.process.stdout:
            logging.getLogger("mineflayer").info(line.strip())
            if "Server started on port" in line:
                ready.set()
        ready.set()


class Env:
    def __init__(self, mc_port, server_port):
        self.mineflayer, self.mc_port, self.server = Bridge(server_port), mc_port, f"http://127.0.0.1:{server_port}"

    def reset(self, mode):
        self.mineflayer.run()
        try:
            post(f"{self.server}/start", {"port": self.mc_port, "reset": mode})
        except OSError:
            self.mineflayer.reader.join()
            raise

    def step(self, code):
        return post(f"{self.server}/step", {"code": code})


class Index:
    def __init__(self, folder, expected):
        self.file = Path(folder, "vectordb", "texts.json")
        self.texts = json.loads(self.file.read_text()) if self.file.exists() else []
        assert len(self.texts) == len(expected), "Skill Manager's vectordb is not synced with skills.json.\nDid you..."

    def add_texts(self, texts, ids=None, metadatas=None):
        self.texts += texts

    def persist(self):
        self.file.parent.mkdir(exist_ok=True)
        self.file.write_text(json.dumps(self.texts))


class Curriculum:
    def __init__(self, folder):
        self.folder = folder
        self.completed_tasks = utils.load_json(f"{folder}/completed_tasks.json")
        self.failed_tasks = utils.load_json(f"{folder}/failed_tasks.json")
        self.qa_cache = utils.load_json(f"{folder}/qa_cache.json")
        self.qa_cache_questions_vectordb = Index(folder, self.qa_cache)

    def update_exploration_progress(self, info):
        (self.completed_tasks if info["success"] else self.failed_tasks).append(info["task"])
        utils.dump_json(self.completed_tasks, f"{self.folder}/completed_tasks.json")
        utils.dump_json(self.failed_tasks, f"{self.folder}/failed_tasks.json")


class Voyager:
    def __init__(self, *, mc_port, server_port, openai_api_key, max_iterations, ckpt_dir, resume, **options):
        from voyager.agents.action import ActionAgent

        print("options", json.dumps(options))
        os.environ["OPENAI_API_KEY"] = self.key = openai_api_key
        self.ckpt_dir, self.max_iterations, self.resume, self.options = ckpt_dir, max_iterations, resume, options
        self.env = Env(mc_port, server_port)
        utils.load_json(f"{ckpt_dir}/action/chest_memory.json")
        self.action_agent = ActionAgent()
        self.curriculum_agent = Curriculum(f"{ckpt_dir}/curriculum")
        skills = utils.load_json(f"{ckpt_dir}/skill/skills.json")
        self.skill_manager = SimpleNamespace(skills=skills, vectordb=Index(f"{ckpt_dir}/skill", skills))
        self.recorder = utils.EventRecorder(ckpt_dir=ckpt_dir, resume=resume)

    def ask(self):
        url = os.environ["OPENAI_API_BASE"] + "/chat/completions"
        request = {"model": self.options["action_agent_model_name"], "messages": []}
        try:
            return post(url, request, {"Authorization": f"Bearer {self.key}"})["choices"][0]["message"]["content"]
        except urllib.error.HTTPError as error:
            failure = APIError(json.load(error)["error"]["message"])
            failure.http_status = error.code
            raise failure from None

    def step(self):
        code = self.ask()
        print(f"\033[34m****Action Agent ai message****\n{code}\033[0m")
        succeeded = self.env.step(code) == "success"
        self.recorder.record()
        return succeeded

    def rollout(self, *, task, context, reset_env=True):
        return self.step()

    def learn(self):
        self.env.reset("soft" if self.resume else "hard")
        self.env.step("")
        while self.recorder.iteration <= self.max_iterations:
            task = f"Mine {self.recorder.iteration + 1} wood log"
            try:
                succeeded = self.rollout(task=task, context="", reset_env=True)
            except Exception as error:
                succeeded = False
                print(f"Your last round rollout terminated due to error:\n{error}")
            if succeeded:
                self.add_skill(task)
            self.curriculum_agent.update_exploration_progress({"task": task, "success": succeeded})
        print("Iteration limit reached")

    def add_skill(self, task):
        manager = self.skill_manager
        manager.skills[task] = {"code": "", "description": f"How to {task}"}
        manager.vectordb.add_texts([f"How to {task}"])
        utils.dump_json(manager.skills, f"{self.ckpt_dir}/skill/skills.json")
        manager.vectordb.persist()

    def close(self):
        self.env.mineflayer.process.terminate()
