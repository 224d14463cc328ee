import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcpcap.maps.text import TextMap, whole_outline
from tests.support.sketches import healthy, sketch_of

NOTE = "[... 5.0 MB truncated by mcpcap: base64 ...]"


def test_a_text_that_fits_is_all_in_the_head():
    excerpt = sketch_of(healthy(10), 4096, step=7).cut(4096, 0.75)
    assert (excerpt.head, excerpt.middle, excerpt.tail) == (healthy(10).encode(), b"", b"")


@pytest.mark.parametrize("ratio", [0, 0.25, 0.75, 1])
def test_the_budget_is_split_by_the_ratio_at_line_ends(ratio):
    text = healthy(50_000)
    excerpt = sketch_of(text, 40_000).cut(40_000, ratio)
    assert len(excerpt.head) == pytest.approx(40_000 * ratio, abs=50)
    assert len(excerpt.tail) == pytest.approx(40_000 * (1 - ratio), abs=50)
    assert set((excerpt.head + excerpt.tail).decode().splitlines(True)) <= set(text.splitlines(True))


def test_one_long_line_keeps_its_head_and_tail():
    excerpt = sketch_of("title\nA" + "x" * 3_000_000 + "Z\n", 1000).cut(1000, 0.75)
    assert excerpt.head == b"title\nA" + b"x" * 743
    assert excerpt.tail == b"x" * 248 + b"Z\n"


@pytest.mark.parametrize("width", [10, 3000, 15_000, 35_000])
def test_json_lines_keeps_whole_lines(width):
    text = "".join(json.dumps({"n": n, "pad": "x" * width}) + "\n" for n in range(2_000_000 // (width + 500)))
    excerpt = sketch_of(text, 40_000).cut(40_000, 0.75)
    assert excerpt.shown > 20_000
    assert all(json.loads(line) for line in excerpt.head.splitlines() + excerpt.tail.splitlines())


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "word ", "\n", "é", "日本", "🙂", NOTE, "x" * 90]), max_size=120).map("".join),
    st.integers(1, 500),
    st.integers(0, 600),
    st.floats(0, 1),
    st.booleans(),
)
def test_any_cut_fits_and_breaks_no_character_or_note(text, step, budget, ratio, trim):
    sketch = sketch_of(text, 600, step)
    if trim:
        sketch.trim(budget)
    excerpt = sketch.cut(budget, ratio)
    head, tail = excerpt.head.decode(), excerpt.tail.decode()
    assert text.startswith(head) and text.endswith(tail)
    assert min(budget, len(text.encode())) * 0.75 - len(NOTE) <= excerpt.shown <= min(budget, len(text.encode()))
    assert excerpt.shown == len(excerpt.head + excerpt.tail)
    assert not {"[", "]"} & set(head.replace(NOTE, "") + tail.replace(NOTE, ""))


def test_skipped_bytes_are_kept_exactly_and_not_searched():
    text = ("\x1b[31mERROR\x1b[0m no tax\n" * 9000).encode()
    text_map = TextMap(4000, search=True)
    text_map.skip(text)
    excerpt = text_map.cut(4000, 0.75)
    assert text.startswith(excerpt.head) and text.endswith(excerpt.tail) and not excerpt.middle
    assert (text_map.ends.size, text_map.ends.line_ends) == (len(text), 9000)


def test_after_skipped_bytes_the_cut_and_the_whole_outline_agree_on_the_lines():
    source = "".join(f"def f{n}():\n" + "    work()\n" * 50 for n in range(90)).encode()
    text_map = TextMap(8000, search=True)
    text_map.skip(b"1,\n" * 5000)
    text_map.feed(source)
    outline = list(whole_outline([source], first_line=5001))
    assert outline[0] == b"5001: def f0():" and text_map.cut(8000, 0.75).middle.splitlines()[:80] == outline[:80]
