import re

import pytest

from common.errors import Question, Refused
from panel.tabs.toasts import Toasts


def test_a_question_goes_ahead_once_and_only_with_its_own_id():
    toasts, question = Toasts(), Question("Lose it?")
    question.go_ahead = lambda: "Lost."
    first, last = (re.search(r'data-id="(\w+)"', toasts.of(question))[1] for _ in range(2))
    assert toasts.go_ahead({"id": last}) == "Lost."
    with pytest.raises(Refused, match="has been answered"):
        toasts.go_ahead({"id": last})
    toasts.of(question)
    with pytest.raises(Refused, match="another has followed"):
        toasts.go_ahead({"id": first})


def test_a_refusal_is_shown_as_text_and_a_fault_only_by_its_kind():
    refusal, fault = Toasts().of(Refused("<b>No.")), Toasts().of(KeyError("sk-secret"))
    assert ("&lt;b&gt;No." in refusal, "Not done" in refusal) == (True, True)
    assert ("KeyError" in fault, "sk-secret" in fault) == (True, False)
