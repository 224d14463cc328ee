import json
import random
import re
from pathlib import Path

import pytest

from mcpcap.maps.text import TextMap
from tests.support.core import Core, text
from tests.support.sketches import LABEL, excerpt_of, healthy, missing_lines, passages_of, sketch_of

TOOL_OUTPUT = Path(__file__).with_name("tool_output")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
LINKER_ERROR = "main.c:(.text+0x5): undefined reference to `tax'\ncollect2: error: ld returned 1 exit status\n"
TRACEBACK = "Traceback (most recent call last):\n" + '  File "a.py", line 3, in f\n    f()\n' * 60 + "KeyError: 'tax'\n"


def word(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(3, 9)))


def assert_numbered(log, excerpt):
    lines = log.split("\n")
    for number, passage in passages_of(excerpt).items():
        shown = passage.removesuffix("\n").split("\n")
        assert shown == lines[number - 1 : number - 1 + len(shown)]


@pytest.mark.parametrize("budget", [40_000, 131_072])
@pytest.mark.parametrize("failure", ["pytest", "cargo", "cargo-test", "tsc", "tsc-pretty", "gcc", "gcc-link"])
def test_a_real_failure_is_found_in_megabytes_of_its_tools_passing_output(failure, budget):
    passing = (TOOL_OUTPUT / f"{failure.split('-')[0]}-passes.txt").read_text("utf-8")
    failing = (TOOL_OUTPUT / f"{failure}-fails.txt").read_text("utf-8")
    around = passing * (1_500_000 // len(passing))
    assert COLOUR.sub("", failing) in excerpt_of(around + failing + around, budget).middle.decode()
    assert excerpt_of(around, budget).middle == b""


@pytest.mark.parametrize(
    "failure",
    [
        TRACEBACK,
        "--- FAIL: TestTax (0.00s)\n",
        "panic: no tax\n",
        "thread 'main' panicked at src/main.rs:2:5:\n",
        "fatal: bad object HEAD\n",
        "Segmentation fault (core dumped)\n",
        "not ok 12 - adds tax\n",
        "npm ERR! code ELIFECYCLE\n",
        "  ✕ adds tax (3 ms)\n",
        "❌ no tax\n",
        "2026-01-05 10:00:00 CRITICAL disk is full\n",
        "java.lang.IllegalStateException: no tax\n",
        "sh: 1: tax: not found\n",
        "Killed\n",
        "THE BUILD FAILED!\n",
    ],
)
def test_a_lone_failure_is_shown_under_its_line_number(failure):
    log = healthy(20_000) + failure + healthy(20_000)
    excerpt = excerpt_of(log)
    assert failure in excerpt.middle.decode()
    assert_numbered(log, excerpt)


NOISE = {
    "one warning": lambda n, rng: f"a.c:{n}: warning: ignoring the error of write\n",
    "one error": lambda n, rng: f"10:00:{n % 60:02} ERROR worker {n} lost the queue\n",
    "errors with ids": lambda n, rng: f"ERROR request {rng.getrandbits(64):x} timed out\n",
    "errors that all differ": lambda n, rng: f"ERROR {word(rng)} {word(rng)}\n",
    "compiler errors that all differ": lambda n, rng: f"{word(rng)}.c:{n}: error: no member named {word(rng)}\n",
    "tests about errors": lambda n, rng: f"test {word(rng)} error {word(rng)} ... ok\n",
    "now and then": lambda n, rng: f"retry {word(rng)} failed {word(rng)}\n" if n % 40 == 0 else f"step {n} is done\n",
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("place", [3000, 14_000, 25_000])
def test_noise_does_not_push_out_the_one_linker_error(noise, place):
    rng = random.Random(place)
    lines = [NOISE[noise](n, rng) for n in range(30_000)]
    log = "".join([*lines[:place], LINKER_ERROR, *lines[place:]])
    excerpt = excerpt_of(log)
    assert LINKER_ERROR in excerpt.middle.decode()
    assert_numbered(log, excerpt)


@pytest.mark.parametrize("line", ["job exited with {}\n", "9 passed, {} failed\n", "done: Failures: {}, Skipped: 1\n"])
def test_a_count_of_none_is_no_failure_and_hides_none(line):
    passing = line.format(0) * 20_000
    assert excerpt_of(passing * 2).middle == b""
    assert line.format(3) in excerpt_of(passing + line.format(3) + passing).middle.decode()


@pytest.mark.parametrize("filler", ["step went well\n", "no line ends é "])
def test_a_failure_is_found_at_any_offset_and_with_any_blocks(filler):
    rng = random.Random(1)
    base = filler * 9000
    for _ in range(150):
        at = rng.randrange(len(base))
        log = base[:at] + " fatal: bad object " + base[at:]
        excerpt = excerpt_of(log, 4096, step=rng.choice([997, 4096, 70_000]))
        assert b"fatal" in excerpt.head + excerpt.middle + excerpt.tail


def test_passages_take_at_most_half_and_nothing_from_the_tail():
    rng = random.Random(2)
    log = "".join(f"{word(rng)}.c:1: error: {word(rng)}\n" + healthy(30) for _ in range(2000)) + healthy(2000)
    plain, excerpt = excerpt_of(log, notable=False), excerpt_of(log)
    assert plain.middle == b"" and excerpt.tail.endswith(plain.tail) and plain.head.startswith(excerpt.head)
    assert 15_000 < len(excerpt.middle) + len(excerpt.tail) - len(plain.tail) <= 20_000


@pytest.mark.parametrize("before, after", [(29_500, 500_000), (500_000, 9000)])
def test_a_failure_across_the_end_of_the_head_or_the_start_of_the_tail_stays_in_one_piece(before, after):
    excerpt = excerpt_of("all is well\n" * (before // 12) + TRACEBACK + "all is well\n" * (after // 12))
    assert any(TRACEBACK in part.decode() for part in (excerpt.head, excerpt.middle, excerpt.tail))


def test_json_lines_show_a_logged_error_as_a_whole_line():
    rows = [{"level": "info", "error": None, "pad": "x" * 1500} for _ in range(600)]
    rows[300] = {"pad": "y" * 1500, "level": "error", "more": "z" * 1500}
    excerpt = excerpt_of("".join(json.dumps(row) + "\n" for row in rows))
    assert rows[300] in [json.loads(line) for line in LABEL.sub(b"", excerpt.middle).splitlines()]


def test_a_log_after_skipped_bytes_keeps_the_line_numbers_of_the_whole():
    sketch, quiet = TextMap(40_000, True), healthy(9000)
    sketch.skip(quiet.encode())
    sketch.feed((quiet + LINKER_ERROR + quiet).encode())
    excerpt = sketch.cut(40_000, 0.75)
    assert LINKER_ERROR in excerpt.middle.decode()
    assert_numbered(quiet + quiet + LINKER_ERROR + quiet, excerpt)


@pytest.mark.parametrize("seed", range(40))
def test_any_log_gives_true_passages_within_any_budget(seed):
    rng = random.Random(seed)
    note = "[... 5.0 MB truncated by mcpcap: base64 ...]"
    atoms = ["fine\n" * 40, "日本語🙂" * 90, "x" * 3000, "\n", "\n", note, " error: é ", "FAILED\n", "\r\n"]
    log = "".join(rng.choices(atoms, [rng.random() ** 3 for _ in atoms], k=rng.choice([30, 600, 4000])))
    lines, size = log.replace("\r", "").split("\n"), len(log.encode())
    room = rng.choice([64, 1000, 5000, 60_000])
    sketch = sketch_of(log, room, rng.choice([333, 50_000]))
    for _ in range(6):
        if rng.random() < 0.3:
            sketch.trim(room := rng.randint(room // 2, room))
        budget = rng.randint(room // 3, room)
        excerpt = sketch.cut(budget, rng.choice([0, 0.3, 0.75, 0.75, 1]))
        head, middle, tail = excerpt.head.decode(), excerpt.middle.decode(), excerpt.tail.decode()
        assert 0.75 * min(budget, size) - 100 <= len(excerpt.head + excerpt.middle + excerpt.tail) <= budget
        assert log.startswith(head) and log.endswith(tail)
        assert (head + middle + tail).replace(note, "").count("mcpcap") == 0
        unlabelled = excerpt.head + LABEL.sub(b"", excerpt.middle) + excerpt.tail
        assert excerpt.shown <= min(size, len(unlabelled) + middle.count("\n"))  # A passage loses its returns.
        assert excerpt.missing == (missing_lines(log, head, tail) if size > budget else None)
        for number, passage in passages_of(excerpt).items():
            shown = passage.replace("\r", "").removesuffix("\n").removesuffix(" ")
            assert shown in "\n".join(lines[number - 1 : number + shown.count("\n")])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda log: {"content": [text(log)]},
        lambda log: {"content": [], "structuredContent": {"stdout": log}},
        lambda log: {"content": [text(json.dumps({"code": 1, "stdout": log}))]},
    ],
)
def test_the_failure_is_shown_wherever_the_log_is(wrap, tmp_path):
    result = wrap("[1/9] started\n" + healthy(30_000) + "panic: no tax\n" + healthy(30_000))
    assert "panic: no tax" in json.dumps(Core(tmp_path / "on").cut(result))
    assert "panic: no tax" not in json.dumps(Core(tmp_path / "off", "defaults: {notable_lines: false}").cut(result))


def test_at_a_small_budget_a_long_report_takes_more_than_half_but_a_mere_mention_does_not():
    around, report = healthy(9000), "FAILED test_tax\n" + "  expected 3, and got 4\n" * 270
    excerpt = excerpt_of(around + report + around, 16_384)
    assert report in excerpt.middle.decode() and excerpt.head.startswith(healthy(40).encode())
    assert 0 < len(excerpt_of(around + "a retry failed\n" + around, 16_384).middle) <= 8192
