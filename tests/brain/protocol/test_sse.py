import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.protocol.sse import MAX_EVENT_BYTES, EventParser

LINES = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1, max_size=8)


@given(st.lists(st.lists(LINES, min_size=1, max_size=2), max_size=4), st.sampled_from(["\n", "\r\n", "\r"]))
def test_events_are_the_same_wherever_the_bytes_are_cut(events, newline):
    blocks = [[": ping", "event: message", *(f"data: {line}" for line in lines), "", ""] for lines in events]
    stream = "".join(newline.join(block) for block in blocks).encode()
    expected = ["\n".join(lines) for lines in events]
    for offset in range(len(stream) + 1):
        parser = EventParser()
        assert parser.feed(stream[:offset]) + parser.feed(stream[offset:]) == expected
    parser = EventParser()
    assert [event for byte in stream for event in parser.feed(bytes([byte]))] == expected


def test_an_unfinished_event_is_not_given_and_cannot_grow_without_bound():
    parser = EventParser()
    assert parser.feed(b'data:{"a":1}\n\ndata: {"b"\n') == ['{"a":1}']
    with pytest.raises(ValueError, match="larger"):
        parser.feed(b"x" * MAX_EVENT_BYTES)
