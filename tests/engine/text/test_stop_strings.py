import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook_engine.text.stop_strings import StopMatcher


@pytest.mark.parametrize(
    ("strings", "pieces", "expected"),
    [
        (["END"], ["one ", "two"], [("one ", None), ("two", None)]),
        (["END"], ["aENDb"], [("a", "b")]),
        (["END"], ["aE", "N", "Db"], [("a", None), ("", None), ("", "b")]),
        (["END"], ["aEN", "ough"], [("a", None), ("ENough", None)]),
        (["END"], ["Ex"], [("Ex", None)]),
        (["aab"], ["aa", "a", "b"], [("", None), ("a", None), ("", "")]),
        (["abcd", "bc"], ["abcd"], [("a", "d")]),
        (["bc", "abc"], ["xabc"], [("x", "")]),
        (["]", "^-", "\\"], ["a^", "-"], [("a", None), ("", "")]),
        ([""], ["text"], [("text", None)]),
    ],
)
def test_text_is_held_back_only_until_it_is_certain(strings, pieces, expected):
    stops = StopMatcher(strings)
    assert [stops.feed(piece) for piece in pieces] == expected


@given(
    st.lists(st.text("abc", min_size=1, max_size=4), max_size=3),
    st.lists(st.text("abc", max_size=4), max_size=8),
)
def test_any_cutting_stops_where_reading_letter_by_letter_would(strings, pieces):
    expected = ""
    for letter in "".join(pieces):
        expected += letter
        if met := [string for string in strings if expected.endswith(string)]:
            expected = expected.removesuffix(max(met, key=len))
            break

    stops, seen = StopMatcher(strings), ""
    for piece in pieces:
        text, rest = stops.feed(piece)
        seen += text
        if rest is not None:
            break
    assert seen + stops.flush() == expected
