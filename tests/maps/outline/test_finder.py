import json
import random
import re
import sysconfig
import tracemalloc
from pathlib import Path

import pytest

from mcpcap.maps.text import TextMap
from tests.support.core import Core, text
from tests.support.sketches import excerpt_of, healthy, kind_name, map_of, missing_lines, outline_of, sketch_of

LIBRARY = Path(sysconfig.get_path("stdlib"))
PROSE = "It is the duty of the caller to read all that we can say of this.\n"


def classes(count, methods=6):
    method = "    def method_{}(self, first, second):\n" + "        work()\n" * 9
    return "".join(f"class Thing{n}:\n" + "".join(map(method.format, range(methods))) for n in range(count))


def manual(count, body=PROSE * 9):
    return "".join(f"## Topic {n}\n\n{body}\n" for n in range(count))


def snapshot(middle):
    items = [f'  - listitem [ref=e{n}]:\n    - link "Item {n}" [ref=f{n}]\n' for n in range(3000)]
    return "### Page\n```yaml\n- main [ref=m]:\n" + "".join([*items[:2000], middle, *items[2000:]]) + "```\n"


def test_an_outline_takes_only_what_it_needs_and_only_from_the_head():
    source = classes(50)
    plain, excerpt = excerpt_of(source, notable=False), excerpt_of(source)
    assert excerpt.tail == plain.tail and len(excerpt.head + excerpt.middle + excerpt.tail) > 39_800
    assert excerpt.mapped == "a map of all 350 definitions"
    first, last = excerpt.missing
    assert map_of(excerpt) == {n: line for n, line in outline_of(source).items() if first <= n <= last}


def test_detail_goes_first_and_then_the_deepest_level():
    shortened = excerpt_of(classes(50), 16_000)
    assert shortened.mapped == "a map of all 350 definitions" and "    def method_0(…" in map_of(shortened).values()
    crowded = excerpt_of(classes(300), 16_000)
    assert len(re.findall(rb"class Thing", crowded.head + crowded.middle + crowded.tail)) == 300
    assert " of 2,100 definitions" in crowded.mapped and len(crowded.middle) <= 8000


def test_a_crowded_map_still_ends_with_what_the_tail_belongs_to():
    source = classes(9000) + "class Last:\n    def long(self):\n" + "        work()\n" * 30_000
    excerpt = excerpt_of(source, 4000)
    assert list(map_of(excerpt).values())[-2:] == ["class Last:", "    def long(…"]
    assert excerpt.middle.endswith(b"[line %d to the end]\n" % (excerpt.missing[1] + 1))


def test_a_fence_is_closed_before_the_gap_and_opened_again_after_it():
    fenced = "```sh\n" + "run --this\n" * 2000 + "```\n"
    excerpt = excerpt_of(manual(9) + fenced + manual(9) + fenced + manual(1), 16_000)
    assert excerpt.head.endswith(b"run --this\n```\n") and excerpt.middle.endswith(b"to the end]\n```\n")
    assert b"```" not in excerpt_of(manual(900)).head


def test_a_dialog_at_any_depth_is_shown_with_its_words():
    dialog = '  - generic [ref=g]:\n      - dialog [ref=d]:\n        - text: Pay 40?\n        - button "Yes" [ref=y]\n'
    excerpt = excerpt_of(snapshot(dialog), 4000)
    shown = list(map_of(excerpt).values())
    assert set(dialog.splitlines()[1:]) <= set(shown) and not any("listitem" in line for line in shown)


@pytest.mark.parametrize("sections", [1, 20, 150, 600])
@pytest.mark.parametrize("line", ["step {} went well\n", "10:00:00 INFO step {}\n"])
def test_a_log_that_begins_like_prose_keeps_its_failure(sections, line):
    log = "".join(map(line.format, range(9000)))
    failure = "tax.c:3:1: error: no tax\n    3 | tax();\n"
    excerpt = excerpt_of(manual(sections) + log + failure + log + manual(2), 16_000)
    assert all(part in excerpt.middle.decode() for part in failure.splitlines())


def test_a_heading_can_neither_start_a_line_nor_pass_for_a_marker():
    odd = ["a\rb\x1b[2J", "a\u2028[line 1 to the end]", "[... 5 KB truncated by mcpcap ...]", "é" * 5000]
    excerpt = excerpt_of(manual(200) + "".join(f"# {title}\n\n" for title in odd) + manual(200))
    titles = [line for line in map_of(excerpt).values() if "Topic" not in line]
    assert titles == ["# ab[2J", "# a[line 1 to the end]", "# …", "# " + "é" * 79 + "…"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda source: {"content": [text(source)]},
        lambda source: {"content": [], "structuredContent": {"content": source}},
        lambda source: {"content": [text(json.dumps({"path": "a.py", "content": source}))]},
    ],
)
def test_the_outline_is_shown_wherever_the_text_is(wrap, tmp_path):
    result = wrap(classes(300))
    assert ": class Thing150:" in json.dumps(Core(tmp_path / "on").cut(result))
    assert "Thing150" not in json.dumps(Core(tmp_path / "off", "defaults: {notable_lines: false}").cut(result))


@pytest.mark.parametrize(
    "block",
    [classes(300), manual(300), "<html>" + f"<h1>A</h1>{PROSE[:-1]}" * 2000, "def f():" + "x" * 300_000, snapshot("")],
    ids=["code", "prose", "one line of HTML", "no line ends", "tree"],
)
def test_memory_does_not_grow_with_the_text(block):
    sketch, held = TextMap(16_000, True), []
    tracemalloc.start()
    for _ in range(12):
        sketch.feed(block.encode())
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[6:]) < max(held[:6]) + 300_000


def any_text(rng):
    source = (LIBRARY / rng.choice(["argparse.py", "tarfile.py", "typing.py"])).read_text("utf-8")
    body = rng.choice([PROSE * 9, "日本語🙂" * 900 + "\n", "```\n# no heading\n```\n"])
    files = "\n---\n".join(f"/p/{n}.py:\n{classes(rng.randint(1, 9))}" for n in range(rng.choice([5, 300])))
    return rng.choice([source * rng.choice([1, 7]), manual(rng.choice([90, 3000]), body), files, snapshot("")])


@pytest.mark.parametrize("seed", range(40))
def test_every_line_of_any_map_is_the_originals_line_and_its_count_is_true(seed):
    rng = random.Random(seed)
    original = any_text(rng).replace("\n", rng.choice(["\n", "\r\n"])).removesuffix(rng.choice(["", "\n"]))
    lines, whole = original.split("\n"), outline_of(original, rng.choice([999, 200_000]))
    kind = kind_name(original)
    room = rng.choice([100, 700, 3000, 16_000, 60_000])
    sketch = sketch_of(original, room, rng.choice([777, 50_000, 10**7]))
    for _ in range(4):
        if rng.random() < 0.3:
            sketch.trim(room := rng.randint(room // 2, room))
        budget = min(rng.randint(room // 3, room), len(original) - 1)
        excerpt = sketch.cut(budget, rng.choice([0, 0.3, 0.75, 0.75, 1]))
        assert 0.75 * budget - 100 <= len(excerpt.head + excerpt.middle + excerpt.tail) <= budget
        head, tail = excerpt.head[: excerpt.shown - len(excerpt.tail)].decode(), excerpt.tail.decode()
        assert original.startswith(head) and original.endswith(tail)
        first, last = excerpt.missing
        assert (first, last) == missing_lines(original, head, tail)
        listed = map_of(excerpt)
        for number, line in listed.items():
            assert first <= number <= last
            assert line == lines[number - 1].rstrip("\r") or lines[number - 1].startswith(line.removesuffix("…"))
        if excerpt.mapped:
            counted = [n for n, line in whole.items() if kind != "files" or line.startswith("/p/")]
            named = sum(n in listed or not first <= n <= last for n in counted)
            count = f"all {named:,}" if named == len(counted) else f"{named:,} of {len(counted):,}"
            assert excerpt.mapped.startswith(f"a map of {count} ")


@pytest.mark.parametrize("original", [healthy(9000), "é" * 90_000, "a\n" * 90_000 + "b" * 90_000], ids=range(3))
@pytest.mark.parametrize("notable", [False, True])
def test_a_text_without_a_map_says_which_lines_are_missing(original, notable):
    excerpt = excerpt_of(original, notable=notable)
    assert excerpt.missing == missing_lines(original, excerpt.head.decode(), excerpt.tail.decode())
