"""Brings in a checkpoint that Voyager made somewhere else."""

import json
import shutil
import tempfile
from pathlib import Path

from common.archives import BadArchive, extract
from common.errors import Refused
from stacks.context import Context

_SKILLS = "skill/skills.json"
# The indexes are rebuilt for our own embedding model, and hold pickles, which run code when they are read.
_LEFT_OUT = shutil.ignore_patterns("vectordb", "embedding_model.json", ".DS_Store")


def import_checkpoint(context: Context, bot: str, archive: Path) -> int:
    """Returns how many skills it has. The bot's earlier checkpoint is kept beside it. Raises Refused."""
    context.workdir(bot).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=context.workdir(bot)) as temporary:
        unpacked, ready = Path(temporary, "unpacked"), Path(temporary, "ready")
        try:
            extract(archive, unpacked, links=False)
        except BadArchive as error:
            raise Refused(str(error)) from None
        found = [file.parents[1] for file in unpacked.rglob(_SKILLS)]
        if len(found) != 1:
            count = f"{len(found)} checkpoints" if found else f"no checkpoint, which would have a file {_SKILLS}"
            raise Refused(f"{archive.name} holds {count}. Pack the one folder that has skill and curriculum in it.")
        shutil.copytree(found[0], ready, ignore=_LEFT_OUT)
        skills = _checked_skills(ready)
        target = context.bot_memory / bot / "checkpoint"
        earlier = target.with_name("checkpoint.before-import")
        with context.supervisor.held([bot], "Its checkpoint is being replaced."):
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                shutil.rmtree(earlier, ignore_errors=True)
                target.rename(earlier)
            shutil.move(ready, target)
    return skills


def _checked_skills(checkpoint: Path) -> int:
    for file in checkpoint.glob("*/*.json"):
        try:
            content = json.loads(file.read_bytes())
            if file == checkpoint / _SKILLS:
                skills = [(skill["code"], skill["description"]) for skill in content.values()]
        except (ValueError, KeyError, TypeError, AttributeError, OSError):
            name = file.relative_to(checkpoint)
            raise Refused(f"The checkpoint's {name} is damaged. Stop the old Voyager, and pack it again.") from None
    return len(skills)
