"""Typed keys outlive whatever leaves the disk or one secret."""

import shutil

import pytest

from panel.settings.configuration import Configuration
from panel.settings.keys import KeyStore, TypedKey
from tests.support.panel import ROOT

KEYS = {("alerts", "urls"): TypedKey("json://127.0.0.1:9/typed-key", "")}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the key store of a panel that has just started, what it loaded, and its warnings."""
    monkeypatch.chdir(tmp_path)

    def start(*, wiped=False, **variables):
        if wiped:
            (tmp_path / "keys.key").unlink()
        settings = Configuration.load(variables).settings
        store = KeyStore(tmp_path / "keys.json", settings, variables)
        return store, store.load(), " ".join(store.warnings(settings))

    return start


def test_with_no_secret_keys_outlive_a_restart_and_then_gain_a_password(start, tmp_path):
    start()[0].save(KEYS)
    assert start()[1:] == (KEYS, "")
    assert "would not outlive a wipe" in start(BACKUP_DIR="bucket")[2]
    start(PANEL_PASSWORD="first")
    stored = (tmp_path / "keys.json").read_text()
    assert ("typed-key" in stored, (tmp_path / "keys.key").read_text().split('"')[-2] in stored) == (False, False)
    assert start(wiped=True, PANEL_PASSWORD="first")[1] == KEYS


def test_the_disk_carries_keys_to_a_new_password_and_the_old_one_no_longer_opens_them(start):
    start(PANEL_PASSWORD="old")[0].save(KEYS)
    assert start(PANEL_PASSWORD="new")[1:] == (KEYS, "")
    assert start(wiped=True, PANEL_PASSWORD="old")[1] == {}
    assert start(PANEL_PASSWORD="new")[1] == KEYS
    assert start()[1] == KEYS


@pytest.mark.parametrize("other", ["CRAFTDECK_SECRET", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY"])
def test_after_a_wipe_any_one_secret_opens_them(start, other):
    start(PANEL_PASSWORD="old", **{other: "first"})[0].save(KEYS)
    assert start(wiped=True, PANEL_PASSWORD="new", **{other: "first"})[1] == KEYS
    assert start(wiped=True, PANEL_PASSWORD="new", **{other: "second"})[1:] == (KEYS, "")


def test_keys_that_nothing_opens_are_named_and_kept_beside_new_ones(start):
    start(PANEL_PASSWORD="old")[0].save(KEYS)
    store, keys, warning = start(wiped=True, PANEL_PASSWORD="new")
    assert (keys, "Addresses" in warning) == ({}, True)
    store.save(more := {("brain", "gemini", "api_key"): TypedKey("another", "")})
    assert start(PANEL_PASSWORD="newer", CRAFTDECK_SECRET="old")[1:] == (KEYS | more, "")
    assert start(wiped=True, PANEL_PASSWORD="newer")[1] == KEYS | more


def test_an_unchanged_file_is_not_written_again(start, tmp_path):
    start(PANEL_PASSWORD="word")[0].save(KEYS)
    stored = (tmp_path / "keys.json").read_bytes()
    start(wiped=True, PANEL_PASSWORD="word")
    assert (tmp_path / "keys.json").read_bytes() == stored


def test_keys_of_format_1_migrate_and_then_outlive_a_new_password(start, tmp_path):
    shutil.copy(ROOT / "tests/compatibility/c8cfcb0/data/state/keys.json", tmp_path)
    assert start(PANEL_PASSWORD="wrong")[1] == {}
    for password in ("released-password", "new"):
        assert [key.value for key in start(PANEL_PASSWORD=password)[1].values()] == ["typed-key-of-the-release"]
