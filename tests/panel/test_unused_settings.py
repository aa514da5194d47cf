"""No setting is silently ignored."""

import pytest

from panel import doctor
from panel.settings.configuration import Configuration

SPACE = """SPACE_ID=me/deck SPACE_HOST=me-deck.hf.space SPACE_AUTHOR_NAME=me SPACE_REPO_NAME=deck SPACE_TITLE=Deck
    CPU_CORES=2 MEMORY=15Gi ACCELERATOR=none SYSTEM=spaces SPACES_ZERO_GPU=true GRADIO_SERVER_NAME=0.0.0.0
    GRADIO_SERVER_PORT=7860 GRADIO_NUM_PORTS=1 GRADIO_THEME=huggingface HF_TOKEN=hf_x HF_HOME=/home/user/.cache
    HF_HUB_CACHE=/x HF_DATASETS_CACHE=/x PYTHON_VERSION=3.11.9 KUBERNETES_PORT=tcp://10.0.0.1:443 OMP_NUM_THREADS=2
    BRAIN_SERVICE_HOST=10.0.0.2 BRAIN_PORT=tcp://10.0.0.2:7860 PANEL_PORT_7860_TCP_ADDR=10.0.0.3 GPG_KEY=A035"""
DESKTOP = """HOME=/home/kim HOST=box HOSTNAME=box USER=kim UID=1000 GID=1000 TZ=UTC DEBUG=1 DISPLAY=:0 TERM=xterm
    XDG_SESSION_TYPE=x11 PANEL_GDK_CORE_DEVICE_EVENTS=0 NODE_PATH=/x NODE_VERSION=22.1.0 JAVA_HOME=/x JAVA_VERSION=21
    MODULE_PATH=/x MODULEPATH=/x UV_CACHE_DIR=/x PIP_CACHE_DIR=/x OPENAI_API_KEY=k VERSION=2.3.1 TYPE=release
    MODE=production LEVEL=info SERVER_PORT=8080 SERVER_NAME=box MEMORY_PRESSURE_WATCH=/x MC_SID=4 MC_TMPDIR=/x
    SSH_AUTH_SOCK=/x http_proxy=http://p NUM_THREADS=2 CPU=x86_64 CRAFTDECK_URL=http://x"""


def warnings(line, **more):
    return Configuration.load(dict(word.split("=", 1) for word in line.split()) | more).warnings


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("line", [SPACE, DESKTOP], ids=["space", "desktop"])
def test_ordinary_variables_raise_no_alarm(line):
    assert warnings(line) == ()


@pytest.mark.parametrize(
    "line",
    [
        "MINECRAFT_FLAVOUR=paper MINECRAFT_EULA=1 MINECRAFT_VERSION=1.21.4 MINECRAFT_HEAP_MB=1536 MINECRAFT_SEED=4",
        "MINECRAFT_VERSION=1.18.2 MINECRAFT_EULA=0",
        "MINECRAFT_SERVER_ONLY=0 MODEL_REPO=a/b MODEL_FILE=c.gguf CPU_CTX=4096",
        "BRAIN_BASE_URL=http://b VOYAGER_BRAIN_BASE_URL=http://b BRAIN_MODEL=m VOYAGER_AUTOSTART=0 VOYAGER_PATH=/x",
    ],
)
def test_variables_that_are_obeyed_raise_none(line):
    assert warnings(line) == ()


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("MINECRAFT_FLAVOR=paper", "MINECRAFT_FLAVOUR?"),
        ("minecraft_flavour=paper", "MINECRAFT_FLAVOUR?"),
        ("MINCRAFT_SEED=1", "MINECRAFT_SEED?"),
        ("PANEL_PASS=hunter2", "PANEL_PASSWORD?"),
        ("PANNEL_PASSWORD=hunter2", "PANEL_PASSWORD?"),
        ("APIKEY=hunter2", "API_KEY?"),
        ("PANEL_API_KEY=hunter2", "mean API_KEY?"),
        ("BRAIN_URL=http://b", "BRAIN_BASE_URL?"),
        ("BACKUPS_DIR=/x", "BACKUP_DIR?"),
        ("CPU_THREAD=2", "CPU_THREADS?"),
        ("BACKUP_KEEP=3", "`keep` under `backups`"),
        ("VOYAGER_RESUME=1", "no such variable"),
        ("TYPE=PAPER", "MINECRAFT_FLAVOUR?"),
        ("EULA=TRUE", "MINECRAFT_EULA?"),
        ("VERSION=1.21.4", "MINECRAFT_VERSION?"),
        ("MC_VERSION=1.21.4", "MINECRAFT_VERSION?"),
        ("MEMORY=2G", "MINECRAFT_HEAP_MB?"),
        ("MOTD=Hi DIFFICULTY=hard MODE=creative", "Properties"),
        ("OPS=kim", "players' lists"),
        ("PANEL_PORT=7862", "mean PORT?"),
        ("GRADIO_PORT=7862", "Remove it"),
        ("MINECRAFT_EULA=1 MINECRAFT_HEAP_MB=900", "MINECRAFT_FLAVOUR=paper"),
        ("MODEL_FILE=a.gguf CPU_THREADS=2 BRAIN_AUTOSTART=1", "MINECRAFT_SERVER_ONLY=0"),
        ("BRAIN_MODEL=m BRAIN_API_KEY=hunter2", "BRAIN_BASE_URL"),
        ("GEMINI_MODEL=m", "GEMINI_API_KEY"),
        ("PLAYER_SYSTEM_PROMPT=hi", "PLAYER_MODE=1"),
        ("VOYAGER_PATH=/x", "no bot of the kind voyager"),
        ("GEYSER_HOST=0.0.0.0", "no relay of the kind geyser"),
    ],
)
def test_a_variable_with_no_effect_is_named_with_what_was_meant(line, advice):
    (warning,) = warnings(line)
    assert [word for word in line.split() if word.partition("=")[0] not in warning] == []
    assert (advice in warning, "hunter2" in warning) == (True, False)


def test_a_variable_that_another_overrules_is_named():
    (warning,) = warnings("BRAIN_BASE_URL=http://a VOYAGER_BRAIN_BASE_URL=http://b")
    assert warning == "VOYAGER_BRAIN_BASE_URL has no effect, because BRAIN_BASE_URL is set too, and wins."


def test_a_key_of_the_file_that_the_flavour_ignores_is_named_with_its_line(tmp_path):
    (tmp_path / "craftdeck.yaml").write_text("minecraft:\n  flavour: paper\n  address: example.org\n")
    assert warnings("") == ("`address` (craftdeck.yaml, line 3) has no effect, because the flavour is paper.",)


def test_the_doctor_names_each_variable_of_a_public_deployment(monkeypatch):
    for name, value in {"MINECRAFT_TYPE": "PAPER", "MINECRAFT_VERSION": "26.2", "MINECRAFT_MEMORY": "1536M"}.items():
        monkeypatch.setenv(name, value)
    found = [finding.text for finding in doctor.examine() if finding[:2] == ("warn", "settings")]
    assert {text for text in found if text.startswith("MINECRAFT_")} == {
        "MINECRAFT_TYPE has no effect. Did you mean MINECRAFT_FLAVOUR?",
        "MINECRAFT_MEMORY has no effect. Did you mean MINECRAFT_HEAP_MB?",
        "MINECRAFT_VERSION has no effect, because the flavour is the sandbox, which is always 1.18.2. "
        "For Paper, set MINECRAFT_FLAVOUR=paper.",
    }
