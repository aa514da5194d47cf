import time
from email.utils import formatdate

import pytest

from brain.routing.failures import SPENT_QUOTA_WAIT, RouteFailure, asked_wait, refusal


@pytest.mark.parametrize(
    ("headers", "error", "seconds"),
    [
        ({"retry-after": "7"}, {}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, {}, 0.25),
        ({"x-ratelimit-reset-requests": "6m0s", "x-ratelimit-reset-tokens": "20ms"}, {}, 360),
        (
            {
                "x-ratelimit-reset-requests": "6m",
                "x-ratelimit-remaining-requests": "9",
                "x-ratelimit-reset-tokens": "2s",
            },
            {},
            2,
        ),
        ({}, {"details": [{"retryDelay": "45.5s"}]}, 45.5),
        ({}, {"message": "Quota exceeded. Please retry in 12.5s."}, 12.5),
        ({}, {"message": "Please try again in 1m2s."}, 62),
        ({}, {"message": "Quota exceeded, limit: 0. Please retry in 3s."}, SPENT_QUOTA_WAIT),
        (
            {},
            {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "3s"}]},
            SPENT_QUOTA_WAIT,
        ),
        ({}, {"code": "insufficient_quota"}, SPENT_QUOTA_WAIT),
        *(({"retry-after": nonsense}, {}, None) for nonsense in ("soon", "-1", "nan", "inf", "")),
    ],
)
def test_each_way_of_asking_for_a_wait(headers, error, seconds):
    assert asked_wait(headers, error) == seconds


def test_a_date_as_retry_after():
    assert 3000 < asked_wait({"retry-after": formatdate(time.time() + 3600, usegmt=True)}, {}) <= 3600


def test_geminis_400_for_a_bad_key_is_the_routes_fault():
    failure = refusal("gemini", 400, {}, '[{"error": {"code": 400, "message": "API key not valid."}}]')
    assert isinstance(failure, RouteFailure) and not failure.transient
