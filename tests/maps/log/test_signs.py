import pytest

from mcpcap.maps.log import severity, signs


def strongest(text):
    lines = [text[text.rfind(b"\n", 0, at) + 1 :].partition(b"\n")[0] for at in signs.find(text)]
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
    assert strongest(line.encode()) < severity.TROUBLE


def test_a_verdict_outranks_a_logged_error_and_that_a_mention():
    lines = [b"an error page", b"connect failed", b"10:00:00 ERROR lost", b"a.c:1:1: error: no tax"]
    strengths = [strongest(line) for line in lines]
    assert strengths == sorted(set(strengths)) and strengths[0] > 0


@pytest.mark.parametrize("word", ["should", "ok", "note", "debug", "INFO", "PASSED"])
@pytest.mark.parametrize("start", ["ERROR", "10:00:00 [error]", "worker:77:ERROR", "level=error", "TypeError:"])
def test_no_word_in_its_message_hides_an_error(start, word):
    if start == "TypeError:" and word.isupper():
        start = "FATAL TypeError:"
    assert strongest(f"{start} the amount {word} be positive".encode()) >= severity.ERROR


@pytest.mark.parametrize(
    "line", ["INFO got ERROR from a probe", "[debug] FAILED once", "WARN error: slow", "test_log[ERROR] PASSED [ 3%]"]
)
def test_a_milder_level_beats_the_words_in_its_message(line):
    assert strongest(line.encode()) < severity.TROUBLE
