"""Sets our keys in another program's JSON or YAML file."""

import json
from pathlib import Path
from typing import Any

import yaml

from common.files import write_atomically
from supervisor.spec import Blocked


def set_keys(file: Path, ours: dict[str, Any], initial: dict[str, Any] | None = None) -> None:
    """The other keys, which the program or the operator wrote, are kept. A new file begins as `initial`."""
    is_json = file.suffix == ".json"
    try:
        theirs = (json.loads if is_json else yaml.safe_load)(file.read_bytes()) if file.exists() else None
    except (ValueError, yaml.YAMLError) as error:
        raise Blocked(f"{file} is not valid {'JSON' if is_json else 'YAML'} ({error}). Mend or delete it.") from error
    content = _merged(theirs or initial, ours)
    text = json.dumps(content, indent=2) if is_json else yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    write_atomically(file, text.encode())


def _merged(theirs: object, ours: Any) -> Any:
    if not isinstance(theirs, dict) or not isinstance(ours, dict):
        return ours
    return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
