import sysconfig
from pathlib import Path

import pytest

from tests.support.sketches import excerpt_of

STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
SENTENCE = "When the call has failed, it is the duty of the caller to read the error: that is all we can ask.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "name", ["_pydecimal.py", "argparse.py", "doctest.py", "tarfile.py", "unittest/case.py", "pydoc_data/topics.py"]
)
def test_source_code_is_no_log_and_keeps_its_line_ends(name, line_end):
    source = (STANDARD_LIBRARY / name).read_text("utf-8").replace("\n", line_end)
    excerpt = excerpt_of(source)
    assert excerpt.kind != "log" and not excerpt.tidied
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
