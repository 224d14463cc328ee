import pytest

from mcpcap.maps.log.tidy import tidy
from tests.support.sketches import excerpt_of, healthy, passages_of, sketch_of


def bar(frames):
    return "".join(f"\rDownloading {n * 100 // frames}% of the index" for n in range(frames + 1)) + "\n"


@pytest.mark.parametrize(
    "raw, shown",
    [
        ("\x1b[1;31merror\x1b[0m: no\x1b[K\r\n", "error: no\r\n"),
        ("before\n" + bar(9) + "after\n", "before\nDownloading 100% of the index\nafter\n"),
        (bar(9).replace("\r", "\x1b[2K\x1b[1G"), "Downloading 100% of the index\n"),
        ("1%\r2%\rerror: no disk\r3%\r4%\r5%\r\n", "error: no disk\r5%\r\n"),
        ("wait |\rwait /\rwait -\rwait \\\rwait |\r\n", "wait |\r\n"),
    ],
)
def test_colour_codes_and_redraws_are_removed(raw, shown):
    assert tidy(raw.encode()) == shown.encode()


@pytest.mark.parametrize(
    "text",
    [
        "a\r\nb\r\nc\r\nd\r\ne\r\n",
        "hidden\rshown\r\r\n",
        "one\rtwo\rthree\rfour\rfive\r",
        "1,2,3\r" * 9,
        "7,a small crate\r" * 9,
    ],
)
def test_returns_that_are_no_redraws_stay(text):
    assert tidy(text.encode()) == text.encode()


def test_the_budget_is_filled_with_text_and_not_with_colour():
    plain = healthy(20_000) + "error: no tax\n" + healthy(20_000)
    excerpt = excerpt_of("".join(f"\x1b[32m{line}\x1b[0m\n" for line in plain.splitlines()))
    assert excerpt.tidied and excerpt.shown > 39_000
    assert all(part.decode() in plain for part in (excerpt.head, excerpt.tail))
    assert "error: no tax\n" in excerpt.middle.decode()


def test_a_log_that_fits_once_tidied_is_shown_whole():
    excerpt = excerpt_of("start\n" + bar(100_000) + "end\n")
    assert (excerpt.head, excerpt.tail, excerpt.tidied) == (b"start\nDownloading 100% of the index\nend\n", b"", True)


def test_megabytes_of_redraws_cost_neither_the_tail_nor_the_line_numbers():
    log = healthy(10_000) + bar(50_000) + "error: no tax\n" + healthy(10_000) + "last words\n" + bar(50_000)
    excerpt = excerpt_of(log)
    assert excerpt.tail.endswith(b"last words\nDownloading 100% of the index\n")
    number, passage = next(iter(passages_of(excerpt).items()))
    assert number + passage.split("\n").index("error: no tax") == 10_002


def test_nothing_is_tidied_in_a_text_that_fits_or_with_notable_lines_off():
    line = "\x1b[32mfine\x1b[0m\n"
    assert excerpt_of(line * 9).head == line.encode() * 9
    assert excerpt_of(line * 9000, notable=False).head.startswith(line.encode())


def test_a_text_is_still_whole_in_a_larger_budget_after_a_cut():
    sketch = sketch_of(bar(300), 40_000)
    assert sketch.cut(1000, 0.75).tidied
    assert sketch.cut(40_000, 0.75).head == bar(300).encode()
