"""The report's figures, who is shown it, and its daily alert."""

import time

import pytest

from common.units import DAY, HOUR
from panel import reporter
from panel.report import MOST_LINES, gather
from panel.settings.model import SettingsError
from supervisor.events import key_of
from supervisor.history.database import Database
from supervisor.history.queries import Queries
from tests.supervisor.test_alerts import webhook
from tests.support.deck import Host
from tests.support.panel import NO_GAME
from tests.support.waiting import wait_for

NIGHT = time.time() // 1 - DAY


@pytest.fixture
def night(tmp_path):
    """Takes events as (hour, kind, who, text), and reports on the hours 0 to 10."""
    database = Database(tmp_path / "history.sqlite")
    database.prepare()

    def night(*events, sessions=((-20, 10),)):
        rows = [(key_of(NIGHT + hour * HOUR), who, kind, None, None, text) for hour, kind, who, text in events]
        awake = [(key_of(NIGHT + start * HOUR), key_of(NIGHT + end * HOUR), "") for start, end in sessions]
        database.write({"events": rows, "sessions": awake})
        return gather(Queries(database), NIGHT, NIGHT + 10 * HOUR, None)

    return night


def test_a_visit_is_cut_to_the_span_and_ends_where_the_panel_went_down(night):
    visits = {"Before": (-3, -2), "Across": (-1, 1), "Twice": (1.5, 2, 3, 4), "Killed": (4.5,), "Still": (8,)}
    events = [
        (hour, "leave" if number % 2 else "join", name, "")
        for name, hours in visits.items()
        for number, hour in enumerate(hours)
    ]
    report = night(*events, sessions=((-20, 5), (6, 10)))
    played = [(one.name, one.visits, one.seconds / HOUR) for one in report.players]
    assert played == [("Still", 1, 2), ("Twice", 2, 1.5), ("Across", 1, 1), ("Killed", 1, 0.5)]
    assert report.lines[0].text.startswith("Everything was down for 1 h 0 min.")


def test_a_busy_night_gives_few_lines_and_true_counts(night):
    deaths = [(number / 100, "death", "scout", f"Died {number}.") for number in range(300)]
    report = night(*deaths, (5, "goal", "scout", "Reached its goal."), (11, "goal", "scout", "Too late."))
    assert (report.counts["deaths"], len(report.deaths), len(report.lines)) == (300, 200, 1 + MOST_LINES)
    texts = [line.text for line in report.lines]
    assert (texts[:2], texts[-1]) == (["scout: Reached its goal.", "scout: Died 299."], "And 296 earlier deaths.")


def test_each_person_has_their_own_last_visit_through_a_wipe(tmp_path, monkeypatch):
    monkeypatch.setattr(reporter, "AWAY_SECONDS", 3600)
    with Host(tmp_path, NO_GAME) as host:
        first = host.start().reporter.visit("olga")
        assert first.came - first.left == pytest.approx(DAY)
        assert host.deck.reporter.visit("olga")[:2] == first[:2]
        host.deck.reporter.dismiss("olga")
        seen = host.deck.reporter.visit("olga").seen
        host.deck.reporter.visit("vera")
        wait_for(lambda: host.deck.storage.tenure is not None)
        host.wipe()
        monkeypatch.setattr(reporter, "AWAY_SECONDS", 0)
        deck = host.start()
        assert deck.reporter.visit("olga").left == seen
        assert deck.reporter.visit("vera").left < seen - HOUR  # she never put hers away


def test_the_daily_report_comes_once_a_day_even_through_a_wipe(tmp_path, monkeypatch):
    monkeypatch.setattr(reporter, "DAILY_CHECK_SECONDS", 3600)
    an_hour_ago = time.strftime("%H:%M", time.gmtime(time.time() - HOUR))
    with webhook() as hook, Host(tmp_path, NO_GAME, ALERT_URLS=hook.url, ALERT_REPORT_AT=an_hour_ago) as host:
        deck = host.start()
        deck.supervisor.record("scout", "Made its first stone pickaxe.", kind="milestone")
        for _ in range(2):
            deck.reporter._send_if_due()
        (text,) = wait_for(hook.texts)
        assert ("Nothing went down." in text, text.endswith("scout: Made its first stone pickaxe.")) == (True, True)
        wait_for(lambda: deck.storage.tenure is not None)
        host.wipe()
        deck = host.start()
        wait_for(lambda: deck.supervisor.history.flush() or deck.supervisor.history.events("daily report"))
        deck.reporter._send_if_due()
        deck.supervisor.record("panel", "Last.", alert=True)
        assert wait_for(lambda: hook.texts()[1:]) == ["Last."]


@pytest.mark.parametrize("variable", [{"ALERT_TIMEZONE": "../Mars"}, {"ALERT_REPORT_AT": "8 am"}])
def test_a_time_that_is_none_is_refused(tmp_path, variable):
    with pytest.raises(SettingsError, match="write a time"):
        Host(tmp_path, NO_GAME, **variable).start()
