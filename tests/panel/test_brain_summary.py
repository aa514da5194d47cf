import pytest

from panel.tabs.render import render


@pytest.mark.parametrize(
    ("errors", "shown"),
    [([], "set one up below"), (["It is down."], "No route can answer now."), ([None], "It is down.")],
)
def test_the_tab_gives_the_cause_only_if_no_route_shows_it(errors, shown):
    brain = {"ready": False, "loading": False, "detail": "It is down.", "player_mode": False, "models": []}
    brain |= {"routes": [{"error": error} for error in errors], "queue": {"active": 0, "waiting": 0}}
    assert shown in render("brain_state.html", brain=brain, said_above="")
