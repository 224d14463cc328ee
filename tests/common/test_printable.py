from hypothesis import given, settings
from hypothesis import strategies as st

from mcpcap.common.printable import escaped, printable


def test_ordinary_text_is_unchanged():
    assert printable("read_file 日本語 C:\\x") == "read_file 日本語 C:\\x"


def test_what_a_terminal_would_act_on_is_spelled_out():
    assert printable("a\r\nb\x1b[2J\u202e\ud800") == r"a\r\nb\x1b[2J\u202e\ud800"


def test_long_text_is_shortened_unless_it_must_stay_whole():
    assert printable("x" * 201) == "x" * 197 + "..."
    assert escaped("x" * 300 + "\n") == "x" * 300 + r"\n"


@settings(derandomize=True, database=None)
@given(st.text(st.characters(), max_size=300))
def test_any_text_becomes_one_short_line(text):
    line = printable(text)
    assert line.isprintable()
    assert len(line) <= 200
