import json
from pathlib import Path


def load_json(path):
    return json.loads(Path(path).read_text())


def dump_json(data, path):
    Path(path).write_text(json.dumps(data))


class EventRecorder:
    def __init__(self, ckpt_dir, resume, init_position=None):
        self.folder = Path(ckpt_dir, "events")
        self.folder.mkdir(exist_ok=True)
        self.iteration = len([load_json(record) for record in self.folder.iterdir()]) if resume else 0

    def record(self):
        self.iteration += 1
        dump_json([], self.folder / str(self.iteration))
