import asyncio
import time

import pytest

from common.errors import Invalid
from panel.access import accounts as accounts_module
from panel.access.identity import Access
from panel.callers import ADMIN, Caller, Role
from panel.settings.model import PanelSettings
from tests.panel.test_access_exposure import request_from


@pytest.fixture
def start(tmp_path):
    """The access of a panel that has just started on the same data."""

    def start(password="owner's word"):
        access = Access(PanelSettings(password=password, data=tmp_path), {})
        access.accounts.load()
        access.logins.load()
        return access

    return start


def log_in(access, name, password):
    if asyncio.run(access.log_in(name, password, request_from("192.0.2.1")[1])):
        return {access.cookie_names[0]: access.start_login(name, None)}
    return None


def holder_of(access, token):
    return asyncio.run(access.holder_of(token, *request_from("192.0.2.1")))


def test_accounts_tokens_and_logins_outlive_a_restart_and_only_hashes_are_stored(start, tmp_path):
    access = start()
    access.accounts.add_user(" Kim ", "operator", "kim's wörd")
    token = access.accounts.add_token("grafana", "viewer")
    kim, owner = log_in(access, "KIM", "kim's wörd "), log_in(access, "admin", "owner's word")
    again = start()
    assert (again.logged_in(kim)[0], again.logged_in(owner)[0]) == (Caller("kim", Role.OPERATOR), ADMIN)
    assert holder_of(again, token) == Caller("grafana", Role.VIEWER)
    stored = "".join(file.read_text() for file in (tmp_path / "state").iterdir())
    assert "$argon2id$" in stored
    assert [one for one in (token, "kim's w", "owner's", *kim.values(), *owner.values()) if one in stored] == []


def test_links_lead_to_where_the_owner_last_logged_in(start):
    access = start()
    access.accounts.add_user("kim", "viewer", "kim's word")
    assert access.address == "http://127.0.0.1:7860/"
    for name, page in [("admin", "https://example.org/deck/"), ("admin", None), ("kim", "https://other.example/")]:
        access.start_login(name, page)
    assert start().address == "https://example.org/deck/"


def test_no_credential_stands_in_for_another(start):
    access = start()
    access.accounts.add_user("kim", "viewer", "kim's word")
    token = access.accounts.add_token("cron", "operator")
    for name, password in [("kim", "owner's word"), ("admin", "kim's word"), ("cron", token), ("nobody", ""), ("", "")]:
        assert log_in(access, name, password) is None
    ((name, cookie),) = log_in(access, "kim", "kim's word").items()
    assert access.logged_in({name: cookie.replace("kim:", "admin:")})[0] is None
    assert (holder_of(access, "kim's word"), holder_of(access, cookie)) == (None, None)


def test_a_change_to_an_account_reaches_its_open_logins(start):
    access = start()
    access.accounts.add_user("kim", "operator", "first word")
    token, kim = access.accounts.add_token("cron", "operator"), log_in(access, "kim", "first word")
    access.accounts.set_role("Kim", "viewer")
    assert access.logged_in(kim)[0].role is Role.VIEWER
    access.accounts.set_password("KIM ", "second word")
    assert access.logged_in(kim)[0] is None
    kim = log_in(access, "kim", "second word")
    for name in ("Kim", "Cron"):
        access.accounts.remove(name)
    access.accounts.add_user("kim", "operator", "second word")
    assert (access.logged_in(kim)[0], holder_of(access, token)) == (None, None)


def test_a_login_ends_with_a_new_panel_password_its_age_or_twenty_newer_ones(start, monkeypatch):
    access = start()
    first, second, *_ = [log_in(access, "admin", "owner's word") for _ in range(accounts_module.MAX_LOGINS_EACH + 1)]
    assert (access.logged_in(first)[0], access.logged_in(second)[0]) == (None, ADMIN)
    assert start("new word").logged_in(second)[0] is None
    later = time.time() + accounts_module.LOGIN_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert access.logged_in(second)[0] is None


@pytest.mark.parametrize(
    ("name", "role", "password", "message"),
    [
        ("Admin", "viewer", "long enough", "is taken"),
        ("<b>", "viewer", "long enough", "letters and digits"),
        ("kim", "owner", "long enough", "viewer or operator"),
        ("kim", "viewer", "short", "8 or more"),
        ("kim", "viewer", "password1", "too easy"),
    ],
)
def test_a_bad_account_is_refused_with_the_fix(start, name, role, password, message):
    with pytest.raises(Invalid, match=message):
        start().accounts.add_user(name, role, password)
