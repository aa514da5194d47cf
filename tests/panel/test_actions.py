import inspect
import re

import pytest

from panel.actions import all_actions
from panel.api.actions import served
from panel.callers import Caller, NotAllowed, Role

ACTIONS = all_actions()


@pytest.mark.parametrize("action", ACTIONS, ids=lambda action: f"{action.area}.{action.name}")
def test_every_action_is_described_and_refuses_a_lesser_role_before_it_touches_the_panel(action):
    assert re.fullmatch(r"[A-Z].*\.", action.description, re.DOTALL)
    is_harmless = action.reads or action.name == "dismiss_report"  # which changes only the caller's own page
    assert action.role > (Role.VISITOR if is_harmless else Role.VIEWER)
    assert not (action.reads and action.destroys)
    with pytest.raises(NotAllowed, match="kim has the role"):
        action(None, Caller("kim", Role(action.role - 1)))


def test_an_area_has_no_public_function_that_is_not_an_action():
    modules = {inspect.getmodule(action.function) for action in ACTIONS}
    functions = [one for module in modules for _, one in inspect.getmembers(module, inspect.isfunction)]
    assert [one for one in functions if inspect.getmodule(one) in modules and one.__name__[0] != "_"] == []


def test_no_argument_can_name_a_file_of_this_machine():
    assert [path for path, one in served().items() if "'format': 'path'" in str(one.model.model_json_schema())] == []


@pytest.mark.slow
def test_a_start_that_fails_at_once_answers_with_its_failure_and_the_event_names_the_caller(guarded):
    answer = guarded.post("/broken/start")
    assert (answer.status_code, "no-such-program was not found" in answer.json()["detail"]) == (409, True)
    asked = [event for event in guarded.get("/events").json()["events"] if event["actor"]][-1]
    assert (asked["component"], asked["text"], asked["actor"]) == ("broken", "Start was asked for.", "admin")
    stack = guarded.post("/stacks/services/start")
    assert (stack.status_code, list(stack.json()["failed"])) == (202, ["broken"])
