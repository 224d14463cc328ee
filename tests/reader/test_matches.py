import json
import random
import re

import pytest

from mcpcap.reader.original.views import BLOCK
from mcpcap.reader.search.in_text import OVERLAP, WINDOW

WORDS = ["error", "Error:", "ok", "née", "漢字", "😀", "test_12", "a.b", "", "İstanbul", "\t"]
PATTERNS = [
    *("error", "(?i)ERROR", "^error", "ok$", "^$", r"test_\d+ ok", "née|漢字 😀", r"ok\s+error", ".*Error: ok.*"),
    *(r"^[^k]*$", r"(?<!ok )\berror\b", "(?i)istanbul ok", r"a\.b ok", "absent"),
]


def random_log(seed, lines):
    chance = random.Random(seed)
    ends = ["\n", "\n", "\r\n"]
    return "".join(" ".join(chance.choices(WORDS, k=chance.randrange(9))) + chance.choice(ends) for _ in range(lines))


def grep(text, pattern, context=0, start=1):
    lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
    hits = {n for n, line in enumerate(lines, 1) if n >= start and re.search(pattern, line)}
    shown = sorted({m for n in hits for m in range(max(n - context, 1), min(n + context, len(lines)) + 1)})
    output = []
    for previous, n in zip([None, *shown], shown, strict=False):
        if context and previous not in (None, n - 1):
            output.append("--")
        output.append(f"{n}{':' if n in hits else '-'}{lines[n - 1]}")
    return output


@pytest.fixture(scope="module")
def large(shelf):
    text = random_log(1, 26_000) + "error at the very end ok"
    assert len(text.encode()) > 2 * BLOCK
    return text, shelf.keep(text)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_search_agrees_with_grep(shelf, large, pattern):
    text, handle = large
    assert shelf.hits(handle, pattern, limit=100_000) == grep(text, pattern)


@pytest.mark.parametrize("context", [1, 2, 7])
@pytest.mark.parametrize("pattern", ["^error", "ok ok", "."])
def test_context_agrees_with_grep(shelf, pattern, context):
    text = random_log(context, 300)
    assert shelf.hits(shelf.keep(text), pattern, context=context) == grep(text, pattern, context)


@pytest.mark.parametrize("context", [0, 3, 100])
def test_no_match_is_lost_between_pages_at_the_smallest_cap(shelf, context):
    text = random_log(2, 400)
    found = shelf.hits(shelf.keep(text), "^error", 1024, context=context)
    assert [line for line in found if re.match(r"\d+:", line)] == grep(text, "^error")


def test_a_search_starts_at_a_line_or_an_offset(shelf, large):
    text, handle = large
    expected = grep(text, "^error", start=23_000)
    offset = len("\n".join(text.split("\n")[:22_999]).encode()) + 1
    assert shelf.hits(handle, "^error", line=23_000) == shelf.hits(handle, "^error", offset=offset) == expected


def test_no_match_says_so(shelf, large):
    assert shelf.read(large[1], pattern="absent").startswith("No match.")


@pytest.mark.parametrize("filler", ["x", "é", "😀"])
def test_every_match_in_one_long_line_is_found_once_with_its_offset(shelf, filler):
    width = len(filler.encode())
    edges = [WINDOW - OVERLAP, WINDOW, 2 * WINDOW, BLOCK - OVERLAP, BLOCK, 2 * BLOCK - 2 * OVERLAP, 3 * BLOCK]
    line = ""
    for n, edge in enumerate(edges):
        line += filler * ((edge - 3 - len(line.encode())) // width) + f"<needle{n}>"
    text = f"first\n{line}\nneedle9"
    handle = shelf.keep(text)
    for cap in (2048, 128 * 1024):
        *found, last = shelf.hits(handle, r"needle\d", cap)
        assert [re.search(r"needle(\d)", hit)[1] for hit in found] == list("0123456")
        assert last == "3:needle9"
    for hit in found:
        offset, shown = re.fullmatch(r"2@(\d+):…(.*?)…?", hit).groups()
        assert text.encode()[int(offset) :].startswith(shown.encode())


def test_anchors_hold_only_at_the_ends_of_a_long_line(shelf):
    handle = shelf.keep("ab" * BLOCK + "\r\n")
    assert [hit[:5] for hit in shelf.hits(handle, "^ab")] == ["1@0:a"]
    assert [hit[-3:] for hit in shelf.hits(handle, "ab$")] == ["bab"]


def test_a_leading_wildcard_is_not_mistaken_for_a_runaway(shelf):
    assert len(shelf.hits(shelf.keep("needle " * 300_000 + "needle!"), ".*needle!.*")) == 1


def test_context_around_a_long_line(shelf):
    handle = shelf.keep(f"before\n{'x' * 3000}needle{'x' * 3000}\nafter\n{'y' * BLOCK}\nend")
    found = shelf.hits(handle, "needle", context=5)
    assert [line[:8] for line in found] == ["1-before", "2@2807:…", "3-after", "4-yyyyyy"]


def test_a_line_larger_than_the_reply_is_shown_around_its_match(shelf):
    handle = shelf.keep(f"{'x' * 1500}needle{'x' * 300}\n" * 3)
    found = shelf.hits(handle, "needle", 1024)
    assert [(hit[:3], "needle" in hit) for hit in found] == [("1:…", True), ("2:…", True), ("3:…", True)]
    assert len(list(shelf.pages(handle, pattern="needle", limit=1))) == 3


def test_a_search_that_runs_out_of_time_says_how_to_go_on(new_shelf, large):
    text = large[0] + "\n" + "é" * BLOCK + " ok ok ok ok"
    shelf = new_shelf(search=0)
    handle = shelf.keep(text)
    texts, _ = shelf.call({"handle": handle, "pattern": "absent"})
    assert texts[0] == "No match so far." and "Time ran out" in texts[1]
    *found, last = shelf.hits(handle, "ok ok ok ok")
    assert found == grep(large[0], "ok ok ok ok") and last.endswith("é ok ok ok ok")


@pytest.mark.parametrize("pattern", ["^error: no such", r"\berror\b", r"\x1b\[1;31merror"])
def test_a_line_matches_with_or_without_its_colour_codes(shelf, pattern):
    line = "\x1b[1;31merror\x1b[0m: no such file"
    log = "ok\n" * 1000 + f"{line}\nok\n"
    assert shelf.hits(shelf.keep(log), pattern) == [f"1001:{line}"]
    document = shelf.keep(json.dumps({"stdout": log, "stderr": line}))
    assert shelf.hits(document, pattern) == [f"/stdout:1001:{line}", f"/stderr: {json.dumps(line)}"]


def test_a_search_gives_its_total(shelf, large):
    text, handle = large
    assert shelf.note(handle, pattern="very end") == "\n[1 match.]\n"
    data, note, _ = shelf.call({"handle": handle, "pattern": "^error"})[0]
    assert note.startswith(f"\n[{data.count('\n'):,} of {len(grep(text, '^error')):,} matches. ")


def test_a_total_that_time_cut_short_says_so(new_shelf):
    shelf = new_shelf(search=0)
    assert " of at least " in shelf.note(shelf.keep("error\n" * 100_000), pattern="error")


PASTED = "value = ctx.params[self.name]\nctx.paramset = 1\nfunc (m *UI) Update(msg Msg) {\nCTX.PARAMS[SELF.NAME]\n"


@pytest.mark.parametrize(
    ("pattern", "lines", "note"),
    [
        ("ctx.params[self.name]", [1, 2], "2 matches: 1 as a regular expression, 1 as plain text."),
        ("(?i)ctx.params[self.name]", [1, 2, 4], "3 matches: 1 as a regular expression, 2 as plain text."),
        ("func (m *UI) Update", [3], "1 match: 0 as a regular expression, 1 as plain text."),
        ("params.", [1, 2], "2 matches."),
        ("ctx.params", [1, 2], "2 matches."),
        ("(?x) value \\s = # a comment", [1], "1 match."),
        ("Update(", [3], "so it was tried as plain text. 1 match."),
    ],
)
@pytest.mark.parametrize("shape", ["text", "string", "rows"])
def test_a_line_matches_as_an_expression_or_as_plain_text(shelf, pattern, lines, note, shape):
    padded = PASTED + "\n" * 3000
    handle = shelf.keep({"text": PASTED, "string": json.dumps([padded]), "rows": json.dumps(PASTED.split("\n"))}[shape])
    starts = [{"text": f"{n}:", "string": f"/0:{n}:", "rows": f"/{n - 1}:"}[shape] for n in lines]
    hits = shelf.hits(handle, pattern)
    assert len(hits) == len(starts) and all(map(str.startswith, hits, starts))
    assert shelf.note(handle, pattern=pattern).endswith(f"{note}]\n")


def test_both_readings_are_paged_and_counted_to_the_end(shelf):
    text = PASTED * 300
    handle = shelf.keep(text)
    pattern = "ctx.params[self.name]"
    assert shelf.hits(handle, pattern, 1024) == grep(text, f"{pattern}|{re.escape(pattern)}")
    assert " of 600 matches: 300 as a regular expression, 300 as plain text." in shelf.note(
        handle, 1024, pattern=pattern
    )


def test_pasted_text_is_found_in_a_long_line(shelf):
    handle = shelf.keep("x" * 9000 + "items[0].id" + "x" * 9000 + "items0_id")
    assert shelf.note(handle, pattern="items[0].id") == "\n[2 matches: 1 as a regular expression, 1 as plain text.]\n"


def test_a_search_ends_at_end_line(shelf):
    assert shelf.hits(shelf.keep("a\n" * 9), "a", line=3, end_line=5) == ["3:a", "4:a", "5:a"]


def test_a_clamped_context_says_so(shelf):
    handle = shelf.keep("a\n" * 300 + "b\n")
    assert len(shelf.hits(handle, "b", context=500)) == 101
    assert "context was lowered to 100" in shelf.note(handle, pattern="b", context=500)
