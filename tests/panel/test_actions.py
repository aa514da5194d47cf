import importlib
import inspect
import pkgutil

import pytest

from panel import actions
from panel.callers import Caller, NotAllowed, Role

ACTIONS = [
    function
    for found in pkgutil.iter_modules(actions.__path__, "panel.actions.")
    for name, function in inspect.getmembers(importlib.import_module(found.name), inspect.isfunction)
    if function.__module__ == found.name and not name.startswith("_")
]


@pytest.mark.parametrize("function", ACTIONS, ids=lambda function: f"{function.__module__}.{function.__name__}")
def test_every_action_refuses_a_lesser_role_before_it_touches_the_panel(function):
    assert hasattr(function, "role"), "Mark it with @action(role), or start its name with an underscore."
    assert function.role > Role.VIEWER
    with pytest.raises(NotAllowed, match="kim has the role"):
        function(None, Caller("kim", Role(function.role - 1)))


@pytest.mark.slow
def test_a_start_that_fails_at_once_answers_with_its_failure_and_the_event_names_the_caller(guarded):
    answer = guarded.post("/broken/start")
    assert (answer.status_code, "no-such-program was not found" in answer.json()["detail"]) == (409, True)
    asked = [event for event in guarded.get("/events").json()["events"] if event["actor"]][-1]
    assert (asked["component"], asked["text"], asked["actor"]) == ("broken", "Start was asked for.", "admin")
    stack = guarded.post("/stacks/services/start")
    assert (stack.status_code, list(stack.json()["failed"])) == (202, ["broken"])
