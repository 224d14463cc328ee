import sysconfig
from pathlib import Path

import pytest

from mcpcap.reading.text import genre
from mcpcap.reading.text.kinds import TextKind, kind_of
from mcpcap.reading.text.opening import Opening
from tests.support.sketches import excerpt_of, kind_name

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
SENTENCE = "When the call has failed, it is the duty of the caller to read the error: that is all we can ask.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "name", ["_pydecimal.py", "argparse.py", "doctest.py", "tarfile.py", "unittest/case.py", "pydoc_data/topics.py"]
)
def test_source_code_is_no_log_and_keeps_its_line_ends(name, line_end):
    source = (STANDARD_LIBRARY / name).read_text("utf-8").replace("\n", line_end)
    excerpt = excerpt_of(source)
    assert kind_name(source) != "log" and not excerpt.tidied
    assert source.encode().startswith(excerpt.head) and source.encode().endswith(excerpt.tail)


def test_an_escape_in_source_code_stays():
    source = 'RED = "\x1b[31m"\n' + (STANDARD_LIBRARY / "argparse.py").read_text("utf-8")
    assert source.encode().startswith(excerpt_of(source).head)


def test_prose_about_errors_gets_plain_head_and_tail():
    assert excerpt_of(SENTENCE * 5000).middle == b""


@pytest.mark.parametrize("failure", ["FAILED test_tax.py\n", "tax.c:3:1: error: no tax\n", "10:00:01 ERROR no tax\n"])
def test_a_plain_failure_is_shown_even_in_a_log_that_reads_like_prose(failure):
    around = "this is a line of the log and it is as dull as the last\n" * 5000
    excerpt = excerpt_of(around + failure + around)
    assert failure in excerpt.middle.decode() and len(excerpt.head) > 0.6 * 40_000


WRITTEN = {
    "code": "import os\n" + "def tax(amount):\n    return amount\n\n" * 3000,
    "markup": "# Shop\n\n" + f"## Topic\n\n{SENTENCE}\n" * 900,
    "diff": "diff --git a/a b/a\nindex 1..2\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n ERROR x\n-FAIL a\n+FAIL b\n" * 1000,
    "search": "".join(f"src/a{n // 50}.py:{n}:ERROR = {n}\n" for n in range(4000)),
    "tree": "shop:\n  image: shop\n  ports:\n    - 80\n" * 3000,
    "toml": '[[package]]\nname = "tax"\nversion = "1"\n\n' * 3000,
    "xml": '<?xml version="1.0"?>\n' + '<shop name="a">\n  <item/>\n</shop>\n' * 3000,
    "html": "<html>\n" + "<h2>Topic</h2>\n<p>Words.</p>\n" * 3000,
    "files": "==> a.py <==\nx = 1\n\n" * 5000,
}


@pytest.mark.parametrize("kind", WRITTEN)
@pytest.mark.parametrize(
    "failure",
    [
        "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'tax'\n",
        "worker:77:ERROR disk full\n",
        "2026-01-05 10:00:00,123 ERROR no tax\n",
        "tax.c:3:1: error: no tax\n",
        "npm error code ELIFECYCLE\n",
        "E       assert 3 == 4\n",
    ],
)
def test_no_kind_hides_a_programs_failure_and_none_takes_its_own_words_for_one(kind, failure):
    text = WRITTEN[kind]
    assert kind_name(text) == kind and "passage" not in excerpt_of(text, 16_000).mapped
    excerpt = excerpt_of(text + failure + text, 16_000)
    assert failure in excerpt.middle.decode() and "a map of" in excerpt.mapped


def test_source_code_keeps_its_outline_whatever_words_it_holds():
    usage = '"""\nTraceback (most recent call last):\nValueError: no tax\nFAILED\nERROR no tax\n"""\nERROR = 40\n'
    assert kind_name(usage + (STANDARD_LIBRARY / "argparse.py").read_text("utf-8")) == "code"


def test_a_test_runner_that_quotes_much_code_is_a_log():
    quoted = "    def test_tax():\n" + "        amount = price(item)\n" * 30
    assert kind_name(f"____ test_tax ____\n\n{quoted}>       tax()\nE       KeyError: 'tax'\n\n" * 90) == "log"


@pytest.mark.parametrize("line", ["worker:41:served request {}\n", "app/worker.py:{}:INFO served\n"])
def test_a_log_whose_lines_start_with_a_place_is_no_search(line):
    assert kind_name("".join(map(line.format, range(6000)))) == "log"


def test_a_long_table_does_not_turn_a_documents_outline_off():
    table = "| Page | Chars |\n| --- | --- |\n" + "".join(f"| {n} | {2000 + n} |\n" for n in range(9000))
    assert kind_name(f"# Report\n\n## Overview\n\n{table}") == "markup"


@pytest.mark.parametrize("stamp", ["Jan  5 10:00:01 host sshd[1]:", "1767607200 node-3", "1:M 05 Jan 2026 10:00:00 *"])
def test_stamped_sentences_are_the_events_of_a_log(stamp):
    opening = Opening(f"{stamp} {SENTENCE}".encode() * 900)
    assert genre.has_events(opening) and kind_of(opening) is TextKind.LOG


def test_a_module_that_opens_with_a_long_doctest_of_errors_is_code():
    example = ">>> parse('{}')\nTraceback (most recent call last):\nSyntaxError: invalid syntax\n\n"
    module = '"""What the parser refuses.\n\n' + "".join(map(example.format, range(2000))) + '"""\n'
    assert kind_of(Opening(module.encode())) is TextKind.CODE
