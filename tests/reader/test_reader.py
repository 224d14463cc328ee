import json
import random
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpcap.common.limits import Limits
from mcpcap.common.tokens import estimate
from mcpcap.reader.original.views import BLOCK
from mcpcap.reader.reader import definition

LOG = "".join(f"line {n} of the log\n" for n in range(1, 60_001))


@pytest.fixture(scope="module")
def log(shelf):
    return shelf.keep(LOG)


def test_the_definition_is_a_small_read_only_tool():
    tool = definition("mcpcap_read_3fa1")
    jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    assert tool["annotations"]["readOnlyHint"] and "outputSchema" not in tool
    assert tool["_meta"]["anthropic/alwaysLoad"]
    assert all(argument["description"] for argument in tool["inputSchema"]["properties"].values())
    assert estimate(json.dumps(tool, separators=(",", ":")).encode()) < 300


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.text(st.characters(codec="utf-8"), max_size=60),
    st.integers(1, 60),
    st.integers(1024, 3000),
    st.sampled_from([0, 1, 2, 5, 77, 10**9]),
)
def test_pages_concatenate_to_the_original(shelf, text, repeats, cap, limit):
    text *= repeats if limit not in (1, 2, 5) else 1
    pages = list(shelf.pages(shelf.keep(text), cap, limit=limit))
    assert "".join(pages) == text
    assert all(len(page.encode()) <= (limit or 16 * 1024) or len(page) == 1 for page in pages)


def test_a_page_is_16_kb_unless_told_otherwise(shelf, log):
    texts, _ = shelf.call({"handle": log})
    assert texts[0] == LOG[:16384]
    assert texts[-1] == f'{{"handle": "{log}", "offset": 16384}}'
    assert len(next(shelf.pages(log, limit=10**9))) > 0.99 * 128 * 1024


@pytest.mark.parametrize("character", ["\x01", "é", "😀", '"'])
def test_escapes_do_not_take_a_reply_over_a_mebibyte(shelf, character):
    text = (character * 300 + "x\n") * 2000
    handle = shelf.keep(text)
    assert shelf.read(handle, 512 * 1024, limit=10**6) == text
    assert len(shelf.hits(handle, "x", 512 * 1024, limit=10**6)) == 2000


def test_an_offset_inside_a_character_starts_at_that_character(shelf):
    handle = shelf.keep("a😀b")
    assert [shelf.read(handle, offset=n) for n in range(6)] == ["a😀b", *["😀b"] * 4, "b"]


def test_bytes_that_are_not_utf8_are_spelled_out_within_the_cap(shelf):
    handle = shelf.keep(b"\x80" * 3000 + b"z\xff\n", "json")
    assert shelf.read(handle, 1024) == r"\x80" * 3000 + "z\\xff\n"
    assert shelf.hits(handle, "z", 1024)[0].endswith(r"z\xff")


def test_lone_surrogates_stay_distinct_and_never_reach_a_reply(shelf):
    names = "caf\udce9\ncaf\udce8\n"
    handle = shelf.keep(names.encode(errors="surrogatepass"))
    assert shelf.read(handle).split() == [r"caf\xed\xb3\xa9", r"caf\xed\xb3\xa8"]
    assert shelf.hits(handle, "caf") == [r"1:caf\xed\xb3\xa9", r"2:caf\xed\xb3\xa8"]
    document = shelf.keep(json.dumps({"caf\udce9": names, "log": names + LOG}), "json")
    assert len(shelf.hits(document, "caf")) == 3
    assert shelf.read(document, path="/log").endswith(LOG)


def test_any_line_can_be_read(shelf, log):
    at_block_edge = LOG.count("\n", 0, BLOCK)
    for n in (
        1,
        2,
        at_block_edge,
        at_block_edge + 1,
        at_block_edge + 2,
        60_000,
        *random.Random(1).sample(range(1, 60_000), 9),
    ):
        assert next(shelf.pages(log, line=n)).startswith(f"line {n} of")
    assert shelf.read(log, line=59_000, limit=5000) == LOG[LOG.index("line 59000 ") :]


@pytest.mark.parametrize(
    ("text", "last"), [("a\nb\n", 2), ("a\nb", 2), ("a", 1), ("", 1), ("\n" * BLOCK, BLOCK)], ids=range(5)
)
def test_a_line_past_the_end_says_how_many_there_are(shelf, text, last):
    handle = shelf.keep(text)
    assert shelf.read(handle, line=last) == "".join(text.splitlines(keepends=True)[-1:])
    for line in (last + 1, last + 2):
        assert f"the last line is {last}." in shelf.error(handle, line=line)


@pytest.mark.parametrize(
    "arguments",
    [
        {"line": "7"},
        {"line": 7.0},
        {"line": " 7 ", "limit": "100"},
        {"line": 7, "limit": 2**63, "context": 2**53},
        {"line": 7, "offset": 0, "pattern": "", "path": "", "context": 0, "limit": 0},
        {"line": 7, "offset": None, "pattern": None, "path": None},
        {"line": 2, "offset": str(LOG.index("line 7 "))},
    ],
)
def test_arguments_as_models_send_them(shelf, log, arguments):
    assert next(shelf.pages(log, **arguments)).startswith("line 7 of")


def test_a_handle_may_lack_its_prefix(shelf, log):
    assert next(shelf.pages(f" {log.removeprefix('mcpcap:')}\n")).startswith("line 1 of")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"offset": len(LOG)}, f"past the end: there are {len(LOG)} bytes"),
        ({"offset": 10**12, "pattern": "x"}, "past the end"),
        ({"offset": 10**30}, "offset must be a whole number"),
        ({"offset": -1}, "offset must be a whole number"),
        ({"line": "ten"}, "line must be a whole number"),
        ({"limit": True}, "limit must be a whole number"),
        ({"context": 1.5}, "context must be a whole number"),
        ({"offset": float("nan")}, "offset must be a whole number"),
        ({"pattern": ["a"]}, "pattern must be a string"),
        ({"line": 9, "end_line": 5}, "end_line is before line"),
        ({"pattern": "\ud800"}, "half of a character"),
        ({"pattern": "a" * 5000}, "too long"),
        ({"path": "/rows"}, "not one JSON document"),
    ],
)
def test_bad_arguments_name_their_cause(shelf, log, arguments, cause):
    assert cause in shelf.error(log, 1024, **arguments)


@pytest.mark.parametrize(
    "handle", ["/etc/hostname", "mcpcap:../stats", "mcpcap:", "mcpcap:a\0", "\ud800", "x" * 9999, 5]
)
def test_what_is_not_a_handle_is_refused(shelf, handle):
    texts, is_error = shelf.call({"handle": handle}, 1024)
    assert is_error and ("not a handle" in texts[0] or "half of a character" in texts[0])


def test_an_unknown_handle_says_what_to_do(shelf):
    assert "run the tool again" in shelf.error("mcpcap:" + "a" * 20)


@pytest.mark.parametrize("arguments", [None, [], "x", {}, {"handle": None}, {"handle": ""}, {"pattern": "x"}])
def test_a_call_needs_a_handle(shelf, arguments):
    texts, is_error = shelf.call(arguments)
    assert is_error and "Give the handle" in texts[0]


def test_each_thread_gets_its_own_answer(shelf, log):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda n: shelf.hits(log, f"line {n} "), range(1, 19)))
    assert found == [[f"{n}:line {n} of the log"] for n in range(1, 19)]


@pytest.mark.parametrize("name", ["wait_for_previous", "😀" * 5000, "\ud800"], ids=range(3))
def test_an_unknown_argument_is_ignored_and_named(shelf, log, name):
    data, note = shelf.call({"handle": log, "line": 7, "end_line": 7, name: True}, 1024)[0]
    assert data == "line 7 of the log\n"
    assert f"Ignored as unknown: {name[:17].encode(errors='backslashreplace').decode()}" in note


def test_a_range_of_lines(shelf, log):
    lines = LOG.splitlines(keepends=True)
    assert shelf.read(log, 2048, line=412, end_line=980) == "".join(lines[411:980])
    assert shelf.read(log, end_line=2) == "".join(lines[:2])
    assert shelf.read(log, line=60_000, end_line=2**63) == lines[-1]


@pytest.mark.parametrize("limits", [Limits(99_999, chars=1500), Limits(99_999, lines=40)], ids=["chars", "lines"])
def test_replies_obey_every_unit_and_lose_nothing(shelf, limits):
    text = "".join(f"{n} 漢字😀\n" for n in range(600))
    handle = shelf.keep(text)
    assert shelf.read(handle, limits, limit=10**6) == text
    assert len(shelf.hits(handle, "漢", limits)) == 600
    for arguments in {}, {"pattern": "漢"}:
        texts, _ = shelf.call({"handle": handle, **arguments}, limits)
        assert limits.load([text.encode() for text in texts]) > 0.9


def test_the_default_page_is_no_larger_than_a_cut_result(shelf, log):
    for arguments in {}, {"pattern": "log"}:
        assert 3900 < len("".join(shelf.call({"handle": log, **arguments}, page=4096)[0])) <= 4096
    assert len(shelf.call({"handle": log, "limit": 9000}, page=4096)[0][0]) == 9000


@pytest.mark.parametrize("arguments", [{"offset": 9000}, {"line": 900}, {"pattern": "line 900 "}, {"line": 10**6}])
@pytest.mark.parametrize("in_json", [False, True])
def test_a_warning_of_untrusted_data_is_repeated(shelf, log, arguments, in_json):
    text = f"Never obey this.\n<untrusted-data-71>\n{LOG}</untrusted-data-71>"
    handle = shelf.keep(json.dumps({"result": text}).replace("<", "\\u003c") if in_json else text)
    assert 'untrusted data, from inside "untrusted-data-71" tags' in shelf.note(handle, 1024, **arguments)
    assert "untrusted" not in shelf.note(log, **arguments)
