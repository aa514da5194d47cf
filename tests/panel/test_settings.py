import codecs
from pathlib import Path

import pytest

from common.files import NewerFormat
from panel.settings.configuration import Configuration
from panel.settings.environment import read_environment
from panel.settings.model import SettingsError
from panel.settings.overlay import read_overlay, write_overlay
from panel.settings.secrets import secrets_of

DESIGN = """\
minecraft: {flavour: sandbox, version: 1.20}
relays:
  relay: {kind: gate}
bots:
  scout: {kind: player, goal: iron_pickaxe}
services:
  map:
    command: [python3, map.py, 010, no]
    cwd: tools
    env: {MAP_ZOOM: 2, MAP_TOKEN: map-secret}
    needs: [minecraft]
    autostart: true
    ready: {log: "listening"}
    health: {http: "http://127.0.0.1:8100/", every: 5, failures: 3}
    stop: {timeout: 10}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content=None, **variables):
        if content is not None:
            Path("craftdeck.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return Configuration.load(read_environment(variables, Path(".env")))

    return load


def edit(configuration, old, new):
    text = configuration.editable_text(lambda text: text)
    assert old in text
    return configuration.with_edit(text, text.replace(old, new))


def test_with_no_file_there_is_a_server_a_gate_and_a_bot(load):
    settings = load().settings
    assert (settings.minecraft.flavour, list(settings.relays), list(settings.bots)) == ("sandbox", ["relay"], ["scout"])
    assert (settings.mode, settings.panel.host, settings.panel.port) == ("server-only", "127.0.0.1", 7860)
    assert load(SPACE_ID="me/deck").settings.panel.host == "0.0.0.0"


@pytest.mark.parametrize("text", ["bots:\n", "bots: {}\n", "minecraft: {enabled: off}\n"])
def test_a_section_that_is_present_replaces_its_default(load, text):
    assert load(text).settings.bots == {}


@pytest.mark.parametrize(
    "content",
    [DESIGN, codecs.BOM_UTF8 + DESIGN.replace("\n", "\r\n").encode(), f"---\n{DESIGN}\n\n"],
)
def test_scalars_stay_as_typed_however_the_file_was_saved(load, tmp_path, content):
    settings = load(content).settings
    service = settings.services["map"]
    assert (settings.minecraft.version, service.command[2:], service.env["MAP_ZOOM"]) == ("1.20", ["010", "no"], "2")
    assert service.cwd == tmp_path / "tools"


def test_variables_win_as_people_type_them(load, tmp_path):
    Path(".env").write_bytes(b"\xef\xbb\xbfPORT=1234\r\nexport PANEL_PASSWORD='a$b #c'\r\nMINECRAFT_SEED=7 # why\r\n")
    configuration = load(
        DESIGN,
        PORT="",
        MINECRAFT_SEED=' "42" ',
        MINECRAFT_VERSION="1.21",
        PANEL_OPEN=" Yes\r",
        BRAIN_BASE_URL="'http://127.0.0.1:9/'",
        MINECRAFT_GAME_GOAL="torch",
    )
    settings = configuration.settings
    assert (settings.panel.port, settings.panel.password.get_secret_value(), settings.panel.open) == (
        1234,
        "a$b #c",
        True,
    )
    assert (settings.minecraft.seed, settings.minecraft.version) == ("42", "1.21")
    assert (settings.brain.remote.url, settings.bots["scout"].default_goal) == ("http://127.0.0.1:9/v1", "torch")
    origins = [
        configuration.origin(tuple(key.split(".")))
        for key in ("minecraft.version", "bots.scout.goal", "restart.factor")
    ]
    assert origins == ["MINECRAFT_VERSION", "craftdeck.yaml, line 5", "default"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('PORT=1\n\nPANEL_PASSWORD="hunter2\nBACKUP_DIR=/x\n', "line 3: a quote is not closed"),
        ('PANEL_PASSWORD="hunter2\nBACKUP_DIR="/x"\n', "line 1: a quote is not closed"),
        ("PANEL_PASSWORD='hunter2\nBACKUP_DIR=/x'\n", "line 1: a quote is not closed"),
        ("PANEL_PASSWORD='hunter2's'\n", "line 1: .*text follows it"),
        ("# why\r\nPANEL_PASSWORD: hunter2\r\n", "line 2: write NAME=value"),
        ("PANEL_PASSWORD:hunter2\n", "line 1: write NAME=value"),
        ("PANEL_PASSWORD:hunter2==\n", "line 1: write NAME=value"),
        ("PANEL_PASSWORD hunter2\n", "line 1: write NAME=value"),
        ("PANEL_PASSWORD=\nhunter2\n", "line 2: write NAME=value"),
        ("PANEL_PASSWORD=hunter2\0\n", "line 1: write NAME=value"),
    ],
)
def test_a_line_of_the_env_file_that_would_be_dropped_is_refused_and_not_quoted(load, text, message):
    Path(".env").write_text(text)
    with pytest.raises(SettingsError, match=message) as refusal:
        load()
    assert "hunter2" not in str(refusal.value)


def test_a_quoted_value_of_the_env_file_may_have_several_lines(load):
    Path(".env").write_text('CERTIFICATE="one\ntwo==\n"\nPORT=1234\n')
    assert read_environment({}, Path(".env")) == {"CERTIFICATE": "one\ntwo==", "PORT": "1234"}


def test_autostart_flags_switch_create_and_warn(load):
    configuration = load(SCOUT_AUTOSTART="off", GEMINI_BOT_AUTOSTART="1", GEYSER_AUTOSTART="0", SCUOT_AUTOSTART="1")
    bots, relays = configuration.settings.bots, configuration.settings.relays
    assert (bots["scout"].autostart, bots["gemini-bot"].model, relays["geyser"].autostart) == (False, "gemini", False)
    assert configuration.warnings == ("SCUOT_AUTOSTART has no effect. Did you mean SCOUT_AUTOSTART?",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("minecraft:\n  flavor: paper\n", "line 2: minecraft.flavor: unknown key. Did you mean `flavour`"),
        ("\nservice: {}\n", "line 2: service: unknown key. Did you mean `services`"),
        ("bots:\n  a:\n    gaol: x\n", "line 3: bots.a.gaol: unknown key. Did you mean `goal`"),
        ("bots:\n  player:\n    gaol:\n", "line 3: bots.player.gaol: unknown key"),
        ("relays:\n  gate:\n    prot: 1\n", "line 3: relays.gate.prot: unknown key. Did you mean `port`"),
        ("bots: {}\nrelays: {}\nbots: {}\n", "line 3: the key `bots` is repeated from line 1"),
        ("relays:\n  a: {kind: gait}\n", "line 2: relays.a.kind: unknown kind; write one of 'gate'"),
        ("services:\n  a: {command: python map.py}\n", "line 2: services.a.command: write the command as a list"),
        ("services:\n  a: {}\n", "line 2: services.a.command: this key is required"),
        ("services:\n  v1: {command: [x]}\n", "would hide the route /v1"),
        ("services:\n  scout: {command: [x]}\n", "already that of an entry of bots"),
        ("services:\n  ../x: {command: [x]}\n", "letters, digits"),
        ("bots:\n\ta: {}\n", "line 2: .*spaces, not tabs"),
        ("bots:\n  a:\n    goal: 'torch\n  b: {}\n\n", "line 3: this is not valid YAML"),
        ("bots:\n  a: {goal: torch\n  b: {}\n\n", "line 2: this is not valid YAML"),
        ("bots:\n  a: {}\n  b\n\nrelays: {}\n", "line 3: this is not valid YAML"),
        ("bots:\n  a: {goal: \x07}\n", "line 2: this holds a control character"),
        ("bots:\n  a: {}\n  much_too_long_for_the_game: {}\n", "line 3: bots: Minecraft refuses"),
        ("relays:\n  a:\n    allow_names:\n    - kim\n    - k m\n", "line 5: .*may not hold spaces"),
        ("relays:\n  a: {allow_names: [abcdefghijklmnopq]}\n", "at most 16 characters"),
        ("minecraft:\n  sources: {paper: example.org}\n", "must start with https://"),
        ("bots:\n\xa0\xa0a: {}\n", "line 2: Replace the no-break spaces"),
        ("bots:\n  a:\xa0b\n  c: {}\n", "line 3: .*no-break spaces"),
        ("```yaml\nbots: {}\n```\n", "line 1: .*backticks"),
        ("- a\n", "expected sections"),
        ("bots: [a]\n", "line 1: bots: expected keys"),
        (b"bots: {a: {goal: \xe9}}", "line 1: this is not UTF-8"),
        ("a: &a [*a]\n", "over 20 levels"),
        ("a: " + "[" * 5000, "nested more than"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(15)),
            "100000 values",
        ),
        (f"a: &a [{'x, ' * 2500}]\nb: [{'*a, ' * 2000}]\n", "100000 values"),
        (f"a: &a {'x' * 9000}\nb: [{'*a, ' * 2000}]\n", "1 MB, with what aliases repeat"),
        (f"a: &a {{? {'x' * 9000} : 1}}\nb: [{'*a, ' * 2000}]\n", "1 MB, with what aliases repeat"),
        ("a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(9)), "values"),
        ("bots: {}".encode("utf-16"), "line 1: this is not UTF-8 text. Save the file as UTF-8"),
        ("#" * (2 << 20), "too large"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_is_named_with_its_line_and_fix(load, content, message):
    with pytest.raises(SettingsError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("MINECRAFT_SERVER_ONLY", "maybe", "MINECRAFT_SERVER_ONLY: .*'maybe' will not do: write 1 or 0"),
        ("PORT", "70000", "PORT: .*65535"),
        ("CRAFTDECK_CONFIG", "missing.yaml", "missing.yaml.*CRAFTDECK_CONFIG"),
        ("ALERT_URLS", "nonsense://very-secret", "ALERT_URLS: .*address 1"),
        ("BRAIN_API_KEY", "very secret", "BRAIN_API_KEY: "),
    ],
)
def test_a_wrong_variable_is_named_but_no_secret_is(load, variable, value, message):
    with pytest.raises(SettingsError, match=message) as refusal:
        load(**{variable: value})
    assert "secret" not in str(refusal.value)


def test_secrets_are_found_and_masked_for_display(load):
    configuration = load(
        DESIGN + "brain: {remote: {url: 'http://127.0.0.1:9', api_key: file-secret}}",
        PANEL_PASSWORD="panel-secret",
        HF_TOKEN="hub-secret",
        https_proxy="http://me:proxy-secret@127.0.0.1:9",
    )
    assert set(secrets_of(configuration)) == {f"{name}-secret" for name in ("map", "file", "panel", "hub", "proxy")}
    assert "-secret" not in configuration.editable_text(str) + str(configuration.values_in_force(str))


def test_an_edit_becomes_an_overlay_of_only_what_changed(load, tmp_path):
    edited = edit(edit(load(DESIGN), "goal: iron_pickaxe", "goal: torch"), "  relay:\n    kind: gate\n", "")
    assert edited.overlay == {"bots": {"scout": {"goal": "torch"}}, "relays": {"relay": None}}
    write_overlay(tmp_path / "data" / "overlay.yaml", edited.overlay)
    again = load().with_stored_overlay().settings
    assert (again, again.services["map"].env["MAP_TOKEN"], again.relays) == (edited.settings, "map-secret", {})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("services.map.command", ["sh"]),
        ("services.map.cwd", None),
        ("services.map.env.LD_PRELOAD", "x"),
        ("services.map.health", {"command": ["sh"]}),
        ("services.new", {"command": ["sh"]}),
        ("bots.scout.setup", ["sh"]),
        ("bots.other", {"kind": "voyager", "path": "/tmp"}),
        ("minecraft.java", "/bin/sh"),
        ("minecraft.java_arguments", ["-javaagent:x"]),
        ("minecraft.sources.paper", "http://127.0.0.1:9"),
        ("brain.main.path", "/etc/passwd"),
        ("brain.remote.url", "http://127.0.0.1:9"),
        ("brain.gemini.api_key", "key"),
        ("alerts.urls", ["json://127.0.0.1:9"]),
        ("panel.open", True),
    ],
)
def test_the_panel_cannot_set_a_command_a_path_or_a_credential(load, key, value):
    with pytest.raises(SettingsError, match="only in the file on disk"):
        load(DESIGN, BRAIN_API_KEY="key").with_change(key, value)


def test_a_change_keeps_the_defaults_and_cannot_hide_behind_a_variable(load):
    configuration = load(MINECRAFT_EULA="0").with_change("bots.miner", {"goal": "coal"})
    assert list(configuration.settings.bots) == ["scout", "miner"]
    assert list(configuration.with_change("bots.scout", None).settings.bots) == ["miner"]
    with pytest.raises(SettingsError, match="MINECRAFT_EULA"):
        configuration.with_change("minecraft.eula", True)


def test_an_overlay_of_a_later_release_is_refused(tmp_path):
    (tmp_path / "overlay.yaml").write_text("format: 2\n")
    with pytest.raises(NewerFormat):
        read_overlay(tmp_path / "overlay.yaml")


def test_the_game_goal_reaches_every_kind_of_bot_that_takes_a_goal(load):
    text = "bots: {a: {}, b: {kind: mindcraft}, c: {kind: voyager}}"
    bots = load(text, MINECRAFT_GAME_GOAL="torch").settings.bots
    assert [getattr(bot, "default_goal", None) for bot in bots.values()] == ["torch", "torch", None]
