import re
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from brain.retired.gbnf import numbers

NUMBER = st.integers(-1200, 1200) | st.integers(-(10**9), 10**9)


@given(NUMBER, NUMBER, NUMBER, st.integers(0, 3))
def test_a_range_of_numbers_holds_exactly_its_members(low, high, other, places):
    as_regex = "|".join(numbers(low, high, places)).replace(" ", "").replace('"."', r"\.").replace('"', "")
    for units in (low - 1, low, other, high, high + 1):
        text = f"{Decimal(units).scaleb(-places):f}"
        assert bool(re.fullmatch(as_regex, text)) == (low <= units <= high), text
