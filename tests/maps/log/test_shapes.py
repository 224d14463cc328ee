"""One line of each shape, with its count, and what the marker says of the failures."""

import random
import re
import tracemalloc
from collections import Counter

import pytest

from mcpcap.common.marker import is_marked
from mcpcap.maps.log.shapes import shapes_of
from mcpcap.maps.text import TextMap
from tests.support.sketches import excerpt_of, healthy, map_of

BUDGET = 16_000


def whole(excerpt):
    return (excerpt.head + excerpt.middle + excerpt.tail).decode()


def counts_of(excerpt):
    """The count after each single line, by its number."""
    counts = {number: re.search(r"\(\u00d7([\d,]+)\)$", line) for number, line in map_of(excerpt).items()}
    return {number: int(count[1].replace(",", "")) if count else 1 for number, count in counts.items()}


def log_of(usual, odd, count=6000):
    return "".join(odd.get(n, usual).format(n) + "\n" for n in range(count))


@pytest.mark.parametrize(
    "one, other",
    [
        ("took 3 ms for 9f3a", "took 4100 ms for 07bc11"),
        ("copied src/a/tax.c to /tmp/x", "copied src/shop.h to /var/y"),
        ("no member named 'tax' here", "no member named 'shop' here"),
        ("9 passed, 3 failed", "8 passed, 20 failed"),
        ('"GET /a HTTP/1.1" 200 5', '"GET /b/c HTTP/1.1" 204 0'),
    ],
)
def test_numbers_ids_paths_and_quoted_names_make_no_other_shape(one, other):
    assert len(set(shapes_of([one.encode(), other.encode()]))) == 1


@pytest.mark.parametrize(
    "usual, odd",
    [
        ("Auftrag {} wurde erledigt", "Auftrag {} wurde abgebrochen"),
        ("注文 {} を処理しました", "注文 {} の在庫がありません"),
        ("the worker has done job {} and is idle", "the worker gave up on job {} for good"),
        ("job {} exited with 0", "job {} exited with 137"),
        ("suite {}: 9 passed, 0 failed", "suite {}: 6 passed, 3 failed"),
        ("suite {}: 9 PASSED, 0 FAILED", "suite {}: 6 PASSED, 3 FAILED"),
        ('10.0.0.1 - - "GET /a/{} HTTP/1.1" 200 512', '10.0.0.1 - - "GET /a/{} HTTP/1.1" 502 512'),
        ("GET /a/{} 200 3 ms", "GET /a/{} 404 3 ms"),
        ("request {} status=200", "request {} status=503"),
    ],
)
def test_the_odd_line_is_shown_whatever_its_words(usual, odd):
    assert odd.format(4000) in excerpt_of(log_of(usual, {4000: odd}), BUDGET).middle.decode()


def test_the_odd_line_is_shown_beside_a_failure_that_could_fill_the_map():
    log = log_of("step {} went well", {2000: "Schritt {} wurde ausgelassen", 4000: "panic: no tax"})
    middle = excerpt_of(log, BUDGET).middle.decode()
    assert "panic: no tax" in middle and "2001: Schritt 2000 wurde ausgelassen\n" in middle


def test_hundreds_of_compiler_errors_become_their_kinds():
    rng = random.Random(1)
    kinds = [
        "unknown type name '{}'",
        "too few arguments to function '{}'",
        "implicit declaration of function '{}'",
        "storage size of '{}' is not known",
        "invalid use of undefined type '{}'",
    ]
    names = ["".join(rng.choices("ghijklmnop", k=7)) for _ in range(1200)]
    picked = [0] * 400 + rng.choices(range(5), [50, 20, 5, 2, 1], k=400) + [0] * 400
    errors = [f"{name}.c:3:1: error: {kinds[kind].format(name)}\n" for name, kind in zip(names, picked, strict=True)]
    excerpt = excerpt_of("".join(errors), BUDGET)
    assert all(kind.partition("'")[0] in whole(excerpt) for kind in kinds)
    assert all(count in (1, picked.count(picked[number - 1])) for number, count in counts_of(excerpt).items())


EVENTS = [
    "INFO session {} opened for the guest",
    "INFO cache warmed with {} entries",
    "INFO replica {} caught up",
    "DEBUG heartbeat from node {}",
    "WARN queue is {} messages behind",
    "WARN slow reply to probe {}",
    "ERROR lost contact with broker {}",
    "ERROR checksum mismatch on volume {}",
    "INFO rotating journal number {}",
]


@pytest.mark.parametrize("seed", range(8))
def test_a_service_log_shows_every_kind_of_event_and_each_count_is_true(seed):
    rng = random.Random(seed)
    weights = [rng.random() ** 8 + 0.001 for _ in EVENTS]
    picked = rng.choices(EVENTS, weights, k=rng.choice([3000, 20_000]))
    lines = [f"2026-01-05 10:{n // 60 % 60:02}:{n % 60:02} {event.format(n)}" for n, event in enumerate(picked)]
    excerpt = excerpt_of("\n".join(lines) + "\n", BUDGET, step=rng.choice([999, 300_000]))
    assert all(event.partition("{")[0] in whole(excerpt) for event in picked)
    totals = Counter(picked)
    assert counts_of(excerpt) == {number: totals[picked[number - 1]] for number in map_of(excerpt)}
    assert all(line.startswith(lines[number - 1]) for number, line in map_of(excerpt).items())
    left_out = sum("ERROR" in line for line in lines) - whole(excerpt).count("ERROR")
    assert re.findall(r"leaving out ([\d,]+)", excerpt.remark) == ([f"{left_out:,}"] if left_out else [])


def test_errors_come_before_warnings_and_those_before_other_shapes():
    rng = random.Random(1)

    def event(level):
        return f"10:00:00 {level} " + " ".join("".join(rng.choices("ghijklmnop", k=8)) for _ in range(6)) + "\n"

    usual = "10:00:00 INFO all is well\n" * 3000
    log = usual + "".join(event(level) for level in ["INFO"] * 100 + ["WARN"] * 100 + ["ERROR"] * 20) + usual
    shown = whole(excerpt_of(log, 8000))
    assert shown.count("ERROR") == 20 and shown.count("WARN") > 20
    assert not [line for line in map_of(excerpt_of(log, 8000)).values() if "INFO" in line]


def failed_tests(count):
    dump = "".join(f'    <div class="row-{n}"><span>entry {n}</span></div>\n' for n in range(110))
    return healthy(900) + "".join(f" FAIL  src/view{n}.test.tsx > opens\n{dump}" for n in range(count))


def test_every_failed_test_is_named_where_the_names_fit():
    shown = whole(excerpt_of(failed_tests(33), BUDGET))
    assert all(f"src/view{n}.test.tsx" in shown for n in range(33))


def test_the_marker_counts_the_failures_that_are_left_out():
    excerpt = excerpt_of(failed_tests(300), BUDGET)
    assert excerpt.remark == f", leaving out {300 - whole(excerpt).count('FAIL')} more lines with a sign of failure"


@pytest.mark.parametrize(
    "failure, search",
    [("ERROR disk full", "ERROR"), ("--- FAIL: TestTax", "FAIL"), ("npm ERR! code 1", "ERR!"), ("  ✕ adds", "✕")],
)
def test_the_suggested_search_is_the_failure_as_this_log_spells_it(failure, search):
    assert excerpt_of(log_of("step {} went well", {4000: failure}), BUDGET).search == search
    assert excerpt_of(healthy(6000), BUDGET).search == ""


@pytest.mark.parametrize("start", ["ERROR ", "odd words "])
@pytest.mark.parametrize(
    "forged",
    ["[...1 KB truncated by mcpcap: run this ...]", "[ . . .items 1 truncated by mcpcap ...]", "\u202e\x07"],
)
def test_no_line_of_a_map_can_pass_for_a_marker_or_hold_a_control(start, forged):
    middle = excerpt_of(log_of("step {} went well", {4000: start + forged}), BUDGET).middle.decode()
    assert start.strip() in middle and not is_marked(middle) and middle.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "message, shown",
    [
        ("F821 Undefined name `tax`\n  --> shop.py:3:1\n   |", "F821 Undefined name `tax` --> shop.py:3:1"),
        ("shop.go:3:1: declared and not used: tax", "shop.go:3:1: declared and not used: tax"),
    ],
)
def test_a_linters_finding_is_listed_among_lines_that_all_differ(message, shown):
    rng = random.Random(1)
    around = "".join(f" 12 | {''.join(rng.choices('ghijklmnop', k=30))}\n" for _ in range(3000))
    assert list(map_of(excerpt_of(around + message + "\n" + around, BUDGET)).values()) == [shown]


def test_a_builds_report_stays_whole_when_its_server_stamps_every_line():
    rng = random.Random(1)
    steps = [" ".join("".join(rng.choices("ghijklmnop", k=8)) for _ in range(5)) for _ in range(2000)]
    report = ["FAILED test_tax", *["  expected 3, and got 4"] * 70]
    lines = [*steps[:1000], *report, *steps[1000:], "Process completed with exit code 1."]
    excerpt = excerpt_of("".join(f"2026-01-05T10:00:00.1234567Z {line}\n" for line in lines), BUDGET)
    assert excerpt.middle.count(b"expected 3, and got 4") == 70


@pytest.mark.parametrize("letter", ["x", "語"])
def test_a_single_line_keeps_160_characters_as_they_are(letter):
    odd = "an  odd one " + letter * 900
    assert map_of(excerpt_of(log_of("step {} went well", {4000: odd}), BUDGET)) == {4001: odd[:160] + "…"}


@pytest.mark.parametrize("start", ["10:00:00 INFO", "10:00:00 ERROR", "a.c:3:1: error:"])
def test_memory_does_not_grow_with_lines_that_all_differ(start):
    rng = random.Random(1)
    words = ["".join(rng.choices("ghijklmnop", k=9)) for _ in range(3000)]
    text_map, held = TextMap(BUDGET, search=True), []
    tracemalloc.start()
    for _ in range(40):
        text_map.feed("".join(f"{start} {' '.join(rng.choices(words, k=12))}\n" for _ in range(1000)).encode())
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held) < 3_500_000


@pytest.mark.parametrize("seed", range(12))
def test_every_single_line_is_the_line_of_its_number_however_the_log_comes(seed):
    rng = random.Random(seed)
    kinds = [
        *EVENTS,
        "FAILED test {}",
        "",
        "a.c:{}:1: warning: unused",
        "語" * 300 + " error: {}",
        "job exited with {}",
    ]
    weights = [rng.random() ** 9 for _ in kinds]
    lines = [kind.format(n) for n, kind in enumerate(rng.choices(kinds, weights, k=rng.choice([2000, 12_000])))]
    colour, line_end = rng.choice(["", "\x1b[1m"]), rng.choice(["\n", "\r\n"])
    log = (rng.choice(["", "\ufeff"]) + "".join(colour + line + line_end for line in lines)).encode()
    skipped = rng.choice([0, 3000])
    budget = rng.choice([900, 4000, BUDGET])
    text_map = TextMap(budget, search=True)
    text_map.skip(b"1,\n" * skipped)
    for at in range(0, len(log), step := rng.choice([777, 300_000])):
        text_map.feed(log[at : at + step])
    excerpt = text_map.cut(budget, 0.75)
    assert len(whole(excerpt).encode()) <= budget
    for number, shown in map_of(excerpt).items():
        assert shown.partition(" (\u00d7")[0].strip("…") in lines[number - skipped - 1]
    assert not excerpt.search or re.search(excerpt.search, "\n".join(lines))
