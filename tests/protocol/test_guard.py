"""The write guard's search for a marker takes one pass, and finds what the plain pattern does."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpcap.common import marker

OPENING = "[... 5 KB truncated (returned"
PIECES = [OPENING, "[... items 3-9 truncated", " by mcpcap", "made by", "mcpcap", "[...", " \n", "x", "x" * 1995]
# For a text that has no white space.
PLAIN = re.compile(r"\[\.\.\.(5KB|items3-9)truncated(bymcpcap|\(returned.{0,4000}madebymcpcap)")


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "made by mcpcap"]), max_size=10).map("".join))
def test_it_agrees_with_its_plain_twin(text):
    assert marker.is_marked(text) == bool(PLAIN.search("".join(text.split())))


@pytest.mark.parametrize("between", ["", " " * 100, "x" * 1000, "made by "])
def test_openings_that_never_end_are_read_once(monkeypatch, between):
    text, stretches = (OPENING + between) * 1000, []

    def match(text, start, end, real=marker._REST_OF_MARKER.match):
        stretches.append(end - start)
        return real(text, start, end)

    monkeypatch.setattr(marker, "_REST_OF_MARKER", SimpleNamespace(match=match))
    assert not marker.is_marked(text)
    assert len(stretches) == 1000 and sum(stretches) <= len(text)
    assert marker.is_marked(text + "made by mcpcap")
