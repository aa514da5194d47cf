import json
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
        *(({"retry-after": nonsense}, {}, None) for nonsense in ("soon", "-1", "nan", "inf", "")),
    ],
)
def test_each_way_of_asking_for_a_wait(headers, error, seconds):
    assert asked_wait(headers, error) == seconds


def test_a_date_as_retry_after():
    assert 3000 < asked_wait({"retry-after": formatdate(time.time() + 3600, usegmt=True)}, {}) <= 3600


@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (400, {"message": "Your credit balance is too low to access the Anthropic API."}, "insufficient_quota"),
        (400, {"message": "You have reached your specified API usage limits."}, "insufficient_quota"),
        (400, {"message": "You're out of extra usage."}, "insufficient_quota"),
        (400, {"message": "Budget has been exceeded! Current cost: 11"}, "insufficient_quota"),
        (400, {"message": "Access denied.", "code": "Arrearage"}, "insufficient_quota"),
        (400, {"message": "Limit reached.", "code": "billing_hard_limit_reached"}, "insufficient_quota"),
        (402, {"message": "Pay up."}, "insufficient_quota"),
        (403, {"message": "Budget limit exceeded (monthly limit)."}, "insufficient_quota"),
        (429, {"message": "Check your plan.", "code": "insufficient_quota"}, "insufficient_quota"),
        (429, {"message": "Your billing account has exceeded its monthly spending cap"}, "insufficient_quota"),
        (400, {"message": "This organization has been disabled."}, "route_account_refused"),
        (400, {"message": "User location is not supported for the API use."}, "route_account_refused"),
        (400, {"message": "API key not valid."}, "route_key_refused"),
        (400, {"message": "The model `old` has been decommissioned."}, "model_not_found"),
        (
            429,
            {"message": "You exceeded your current quota, please check your billing details."},
            "rate_limit_exceeded",
        ),
        (400, {"message": "Invalid schema for function 'usage_limit'.", "param": "tools[0]"}, None),
        (400, {"message": "The prompt is too long."}, None),
    ],
)
def test_a_refusal_of_the_account_is_the_routes_fault_with_any_status(status, error, code):
    refused = refusal("remote", status, {}, json.dumps({"error": error}))
    assert (refused.code, isinstance(refused, RouteFailure)) == (code, code is not None)
