import random

import pytest

from mcpcap.maps.log import severity, signs


def strongest(text):
    lines = [text[text.rfind(b"\n", 0, at) + 1 :].partition(b"\n")[0] for at in signs.find(text).places]
    return max(map(severity.strength, lines), default=0)


@pytest.mark.parametrize(
    "line",
    [
        "gcc -Werror -c src/error.c -o error.o",
        "test_errors.py::test_x[error: none] PASSED",
        "   Compiling thiserror v2.0.1",
        "Tests run: 9, Failures: 0, Errors: 0",
        "finished with no errors",
        '{"error": null, "failed": false}',
        "  ✓ throws TypeError: not a number",
        "10:00:00 INFO connect failed, trying again",
        "checking for gawk... not found",
        "the trial nailed it to the rail",
    ],
)
def test_healthy_lines_are_no_clear_sign(line):
    assert strongest(line.encode()) < severity.CLEAR


def test_a_verdict_outranks_a_logged_error_and_that_a_mention():
    lines = [b"an error page", b"connect failed", b"10:00:00 ERROR lost", b"a.c:1:1: error: no tax"]
    strengths = [strongest(line) for line in lines]
    assert strengths == sorted(set(strengths)) and strengths[0] > 0


@pytest.mark.parametrize("seed", range(10))
def test_thinning_a_crowd_agrees_with_reading_it_line_by_line(seed):
    rng = random.Random(seed)
    kinds = [b"failed", b"it failed", b"fine", b"", b"error: x", b"error: xy", b"an error: x", b"panic: z"]
    lines = rng.choices(kinds, [rng.random() ** 4 + 0.3 * (kind == b"failed") for kind in kinds], k=9000)
    text = b"\n".join(lines)
    expected = {
        (b"\n" + text + b"\n").index(b"\n" + line + b"\n") + at: lines.count(line)
        for line in set(lines)
        for at in signs.find(line).places
    }
    found = signs.find(text)
    assert dict(zip(found.places, found.copies, strict=True)) == expected
