import pytest
from pydantic import TypeAdapter, ValidationError

from stacks.bots.stack import check_names, game_names
from stacks.settings import BotSettings

parse = TypeAdapter(dict[str, BotSettings]).validate_python


def test_a_bot_is_a_player_unless_it_says_otherwise():
    bots = parse({"a": None, "b": {"goal": "torch"}, "c": {"kind": "voyager"}})
    assert [bot.kind for bot in bots.values()] == ["player", "player", "voyager"]


@pytest.mark.parametrize("entry", [{"kind": "robot"}, {"goal": "a\nb"}, {"obeys": ["no spaces"]}, {"think_every": "0"}])
def test_bad_settings_are_refused(entry):
    with pytest.raises(ValidationError):
        parse({"scout": entry})


def test_names_in_the_game():
    bots = parse({"gemini-bot": {}, "clef": {"kind": "altoclef", "account": "Alex"}})
    assert game_names(bots) == ["gemini_bot", "clef", "Alex"]


@pytest.mark.parametrize(("names", "fix"), [(["x" * 17], "up to 16"), (["a-b", "A_b"], "Rename one")])
def test_names_that_cannot_join_are_refused(names, fix):
    with pytest.raises(ValueError, match=fix):
        check_names(dict.fromkeys(names))
