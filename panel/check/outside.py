"""The services that the panel calls: each route of the brain, and the addresses for alerts."""

from brain.budget import CHECK_CALLER
from panel.check.report import Failed, Skipped
from panel.check.trial import CheckRun
from stacks.bots.player.aim_question import SYSTEM, Question
from stacks.bots.player.brain_client import BrainClient, BrainUnavailable
from stacks.bots.player.senses import Senses

_NEW_BOT = Senses([0, 64, 0], 0, 20, 20, {}, 36, False, False, [])
_QUESTION = Question("get wooden tools", _NEW_BOT, ["oak_log", "dirt"], {"oak_log": 5, "wooden_pickaxe": 20})


def routes_that_chat(trial: CheckRun) -> list[str]:
    table = trial.brain.table
    return [route.name for route in table.routes if route.name in table.chat_names()]


def check_no_route(trial: CheckRun) -> str:
    raise Skipped("None is set up. The Brain tab does that.")


def check_route(name: str, trial: CheckRun) -> str:
    """Asks as a bot does, through /v1. A route's own name stands for that route alone."""
    trial.progress("Asking what a new bot should do")
    client = BrainClient(trial.context.brain_url, trial.context.brain_token(CHECK_CALLER))
    try:
        answer = client.ask(name, SYSTEM, _QUESTION.prompt([]), _QUESTION.schema())
    except BrainUnavailable as error:
        raise Failed(f"{str(error).rstrip('.')}. The Brain tab has this route's settings.") from error
    if not isinstance(answer.content, dict) or answer.content.get("tool") not in _QUESTION.tools:
        raise Failed("Its answer was not one of the choices that a bot offers. Choose another model on the Brain tab.")
    return f"It answered a bot's question in {answer.seconds:.1f} s, and chose to {answer.content['tool']}."


def check_alerts(trial: CheckRun) -> str:
    if not (urls := [url.get_secret_value() for url in trial.settings.alerts.urls]):
        raise Skipped("No address is set up. The first steps on the Overview tab take one.")
    trial.progress("Sending a test")
    if failures := trial.context.supervisor.alerts.test(urls):
        raise Failed(" ".join(failures))
    return f"A test was delivered to {'the address' if len(urls) == 1 else f'all {len(urls)} addresses'}."
