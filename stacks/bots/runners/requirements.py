"""What a runner needs before it starts: an installation, a server that suits it, and models that answer."""

import re
from pathlib import Path
from typing import Any

import requests

from stacks.context import Context
from stacks.kinds import Server
from supervisor.spec import Blocked, Preparation

SHIMS = Path(__file__).with_name("shims")
ANSWER_SECONDS = 30
LONGEST_WAIT_SECONDS = 30
# A model that reasons spends our few tokens before its first word. Some providers call that an error, but it answered.
_OUT_OF_TOKENS = re.compile("max_tokens or model output limit was reached")


def installation(path: Path | None, program: str, entry: str) -> Path:
    """The operator's folder, which holds the file `entry` and its Node packages."""
    variable = f"{program.upper()}_PATH"
    if path is None:
        raise Blocked(
            f"{program} is not installed. Install it in the Programs tab, which needs the variable PANEL_INSTALLS=1, "
            f"or set {variable} to its folder."
        )
    folder = path.expanduser().absolute()
    if not (folder / entry).is_file():
        raise Blocked(f"{folder} holds no {entry}, so it is not {program}. Correct {variable}, or its `setup` command.")
    packages = (folder / entry).with_name("node_modules")
    if not packages.is_dir():
        raise Blocked(f"{program}'s Node packages are missing. Its setup must run `npm install` in {packages.parent}.")
    return folder


def require_offline_mode(server: Server, program: str) -> None:
    if server.online_mode():
        raise Blocked(f"{program} has no account, so it needs offline mode. Set minecraft.online_mode to false.")


def release_of(server: Server) -> str:
    """1.21.4 for that version or one of its previews. Empty for an old-style snapshot or an unknown version."""
    found = re.search(r"\d+(?:\.\d+)+", server.version() or "")
    return found[0] if found else ""


def wait_for_chat(context: Context, bot: str, model: str, preparation: Preparation) -> None:
    request = {"model": model, "messages": [{"role": "user", "content": "Say OK."}], "max_tokens": 16}
    _wait_for_answer(context, bot, "chat/completions", request, preparation)


def wait_for_embeddings(context: Context, bot: str, model: str, preparation: Preparation) -> str:
    """Returns what tells this model's vectors from another's."""
    answer = _wait_for_answer(context, bot, "embeddings", {"model": model, "input": "OK"}, preparation)
    return f"{answer.get('model')}/{len(answer['data'][0]['embedding'])}"


def _wait_for_answer(context: Context, bot: str, route: str, request: dict[str, Any], preparation: Preparation) -> Any:
    # Even an unknown model is only waited for: a machine that serves it may join at any moment.
    pause = 0.5
    with requests.Session() as session:
        session.trust_env = False  # the panel is never behind the operator's proxy
        session.headers["Authorization"] = f"Bearer {context.brain_token(bot)}"
        preparation.wait(f"Asking the model {request['model']} whether it answers", 0)
        while True:
            try:
                response = session.post(f"{context.brain_url}/{route}", json=request, timeout=ANSWER_SECONDS)
                if response.ok:
                    return response.json()
                why = _error_message(response)
                if response.status_code == requests.codes.bad_request and _OUT_OF_TOKENS.search(why):
                    return None
            except requests.RequestException:
                why = "the brain does not answer yet."
            preparation.wait(f"Waiting for the model {request['model']}: {why}", pause)
            pause = min(pause * 2, LONGEST_WAIT_SECONDS)


def _error_message(response: requests.Response) -> str:
    try:
        return " ".join(str(response.json()["error"]["message"]).split())[:300]
    except (ValueError, KeyError, TypeError):
        return f"the brain answered {response.status_code}."
