"""Forms made from the settings' models, and the words in which a change is refused."""

import json
import re

import pytest

from panel.settings.configuration import Configuration
from panel.settings.model import SettingsError
from panel.settings.words import for_the_page
from panel.tabs.settings import forms
from stacks.settings import KINDS

NOT_FOR_OPERATORS = re.compile(
    r"\^|\[[A-Za-z0-9]-|pattern|<class|instance of|\b_[A-Z]|Input should|changed in the panel:"
)


@pytest.fixture
def configuration(tmp_path):
    """With an entry of every kind."""
    entries = {section: {f"a-{kind}": {"kind": kind} for kind in kinds} for section, kinds in KINDS.items()}
    document = {**entries, "services": {"map": {"command": ["x"], "env": {"TOKEN": "map-secret"}}}}
    (tmp_path / "craftdeck.yaml").write_text(json.dumps(document, indent=1))
    variables = {"MINECRAFT_SEED": "42", "GEMINI_API_KEY": "gemini-secret"}
    return Configuration.load({"CRAFTDECK_CONFIG": str(tmp_path / "craftdeck.yaml"), **variables})


def fill(configuration, title, name="", **typed):
    """As the browser sends it: every field, with what it held at first."""
    part = forms.parts(configuration.settings)[title]
    form = {"name": name}
    for one in forms.inputs(configuration, part, str):
        if one.widget != "fixed":
            shown = "" if one.widget == "secret" else one.value
            form |= {one.name: typed.get("__".join(json.loads(one.name)), shown), f"was {one.name}": shown}
    return configuration.with_changes(forms.changes_in(configuration, part, form))


def test_every_field_has_a_meaning_no_secret_and_changes_nothing_untouched(configuration):
    for title, part in forms.parts(configuration.settings).items():
        inputs = forms.inputs(configuration, part, str)
        assert [one.title for one in inputs if not one.meaning] == [], title
        assert "-secret" not in str(inputs)
        assert part.is_new or fill(configuration, title).overlay == {}


def test_each_widget_gives_its_type_and_shows_its_origin(configuration):
    changed = fill(configuration, "Bot a-player", obeys="kim,\r\n lee", autostart="false", stop__timeout="7")
    changed = fill(changed, "Brain", budgets="a-player: 500")
    changed = fill(changed, "New route", "attic", url="http://127.0.0.1:9", api_key=" sk-1 ")
    bot, brain = changed.settings.bots["a-player"], changed.settings.brain
    assert (bot.obeys, bot.autostart, bot.stop.timeout, brain.budgets) == (["kim", "lee"], False, 7, {"a-player": 500})
    assert (brain.routes["attic"].api_key.get_secret_value(), "sk-1" in str(changed.overlay)) == ("sk-1", False)
    assert fill(changed, "Bot a-player", obeys="").settings.bots["a-player"].obeys == []
    server = {one.title: one for one in forms.inputs(changed, forms.parts(changed.settings)["Server"], str)}
    assert (server["Seed"].widget, server["Seed"].value, server["Seed"].origin) == ("fixed", "42", "MINECRAFT_SEED")
    assert (server["Java"].widget, server["Flavour"].widget, "paper" in server["Flavour"].choices) == (
        *("fixed", "choice", True),
    )


@pytest.mark.parametrize("title", ["Relay a-gate", "Relay a-viaproxy", "Server"])
def test_nothing_may_take_the_panels_own_port(configuration, title):
    with pytest.raises(SettingsError, match=r"^the port 7860 of a-.* is Craftdeck's own"):
        fill(configuration, title, port="7860")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Set MINECRAFT_VERSION to 1.19.", "Set “Server \u203a Version” (Settings tab) to 1.19."),
        ("Set RELAY_ALLOW_OFFLINE=1.", "Set “Relay \u203a Allow offline: on” (Settings tab)."),
        ("Set minecraft.online_mode.", "Set “Server \u203a Online mode” (Settings tab)."),
        ("Check ALERT_URLS.", "Check “Alerts \u203a Addresses” (Settings tab)."),
        ("Change MINECRAFT_SEED, which is set.", None),
        ("Set PANEL_INSTALLS=1, BACKUP_DIR, minecraft.java or HF_TOKEN.", None),
        ("Did you mean MINECRAFT_FLAVOUR? See https://minecraft.port/ and minecraft.net.", None),
    ],
)
def test_the_page_names_a_setting_by_its_place_if_it_can_be_changed_there(monkeypatch, text, shown):
    monkeypatch.setenv("MINECRAFT_SEED", "1")
    assert for_the_page(text) == (shown or text)


def test_a_new_entry_does_not_take_a_name_in_use(configuration):
    assert fill(configuration, "New relay: geyser", "bedrock").settings.relays["bedrock"].kind == "geyser"
    with pytest.raises(SettingsError, match="in use"):
        fill(configuration, "New bot: player", "a-player")


@pytest.mark.parametrize("typed", ["two words\x07", "-1", "9" * 30_000], ids=["text", "negative", "long"])
def test_no_refusal_holds_a_pattern_a_type_or_a_dotted_key(configuration, typed):
    refused = 0
    for title, part in forms.parts(configuration.settings).items():
        inputs = [] if part.is_new else forms.inputs(configuration, part, str)
        for keys in [json.loads(one.name) for one in inputs if one.widget != "fixed" and not one.group]:
            try:
                configuration.with_changes(forms.changes_in(configuration, part, {json.dumps(keys): typed}))
            except SettingsError as error:
                refused += 1
                assert not NOT_FOR_OPERATORS.search(str(error)), title
                assert ".".join((*part.path, *keys)) not in str(error)
    assert refused > 50
