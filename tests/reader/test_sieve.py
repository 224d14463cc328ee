import json
import re
import warnings

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mcpcap.reader.original.sieve import Sieve

PIECES = [
    *"abkAé_1 |()*+?.^$",
    "ab",
    "(?:",
    "(?!",
    "[a|(]",
    "[]b]",
    "{0,2}",
    "{2}",
    "{",
    r"\(",
    r"\b",
    r"\x61",
    r"\141",
]


@settings(max_examples=1000, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["", "(?i)", "(?x)"]), st.lists(st.sampled_from(PIECES), max_size=6), st.data())
def test_the_sieve_never_rules_out_a_match(flags, pieces, data):
    try:
        with warnings.catch_warnings(action="ignore"):
            pattern = re.compile(flags + "".join(pieces))
    except re.error:
        assume(False)
    near_misses = [piece for piece in pieces if piece.isalnum() and data.draw(st.booleans())]
    for text in (
        "".join(near_misses),
        "".join(near_misses).upper(),
        data.draw(st.text("abkAB\u212aéÉ_1 (", max_size=6)),
    ):
        if pattern.search(text):
            assert Sieve(pattern).passes(text.encode())
            assert Sieve(pattern).passes(json.dumps(text).encode())


@pytest.mark.parametrize(
    ("pattern", "text", "passes"),
    [
        ("error", "all is well", False),
        (r"test_\w+ FAILED", "test_a PASSED", False),
        ("(?i)error|fail", "all is well", False),
        ("(?i)error|fail", "FAIL", True),
        (r"\b(?:error|fail(ed|ure))\b", "fail", False),
        (r"\b(?:error|fail(ed|ure))\b", "failure", True),
        ("(error)?ok", "ok", True),
        ("(?!error)ok", "ok", True),
        ("漢字", "漢", False),
        ("colou?r", "color", True),
        ("(?i)kelvin", "\u212aelvin", True),
        (r"\N{DIGIT ONE}", "1", True),
    ],
)
def test_what_passes(pattern, text, passes):
    assert Sieve(re.compile(pattern)).passes(text.encode()) == passes


def test_escaped_letters_pass_but_escaped_punctuation_does_not():
    sieve = Sieve(re.compile("error"))
    assert sieve.passes(rb'"\u0065rror"')
    assert not sieve.passes(rb'"\u003cb\u003e \u00e9"')


def test_other_characters_pass_however_they_are_written():
    sieve = Sieve(re.compile("Né𠮷"))
    assert all(map(sieve.passes, ["Né𠮷".encode(), rb"N\u00E9\ud842\udfb7", "Né\\\\uD842\\\\uDFB7".encode()]))
    assert not sieve.passes(rb"N\u00e8\ud842\udfb7")
