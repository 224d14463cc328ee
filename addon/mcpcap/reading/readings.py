"""The readings that a text may have, going by its opening."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import islice

from mcpcap.reading.json_document import FoundJson, find_json
from mcpcap.reading.notations import aligned, delimited, json_values, python_repr, ruled, xml_elements, yaml_items
from mcpcap.reading.notations.notation import EMPTY_ROWS, MAX_PROSE, OPENING, FoundRows
from mcpcap.reading.withdrawn import Withdrawn

type Reading = FoundJson | FoundRows
type FindRows = Callable[[bytes, int], FoundRows | None]
"""Given a text's opening and the start of one of its lines: the rows that start there, or whose header does."""

# Each line is offered to these in turn.
NOTATIONS: tuple[FindRows, ...] = (
    json_values.find,
    python_repr.find,
    xml_elements.find,
    yaml_items.find_list,
    ruled.find,
    delimited.find,
    aligned.find,
    yaml_items.find_documents,
)
# A reading that is withdrawn within this many bytes leaves no trace: the text is read again from its start. After
# more, only what is left of it is mapped, since a cut doesn't hold the rest.
READ_AGAIN = 1024**2

_MOST_LINES = 16
_FILLED_LINE = re.compile(rb"[^\r\n][^\n]*+")
_BLANK_LINE = re.compile(rb"\n[\s,;]*\n")


def readings(opening: bytes) -> Iterator[Reading]:
    """The likeliest first. `opening` is at least the text's first OPENING bytes, or all of a shorter text."""
    opening = opening[:OPENING]
    if document := find_json(opening):
        yield document
    yield from rows_in(opening)


def rows_in(opening: bytes) -> Iterator[FoundRows]:
    """Rows that fill the opening, after at most a few lines of prose, a fence or a tag."""
    first = len(codecs.BOM_UTF8) if opening.startswith(codecs.BOM_UTF8) else 0
    is_whole_text = len(opening) < OPENING
    if is_whole_text and not opening.endswith(b"\n"):
        opening += b"\n"
    for line in islice(_FILLED_LINE.finditer(opening, first), _MOST_LINES):
        if line.start() > MAX_PROSE:
            return
        for find in NOTATIONS:
            trial = find(opening, line.start())
            if trial is None or _follows_rows(trial, opening[first : line.start()]):
                continue
            # A notation learns as it reads, so the one that was tried is not the one that is given.
            if _fills(trial, opening, is_whole_text=is_whole_text) and (found := find(opening, line.start())):
                yield found


def _follows_rows(trial: FoundRows, before: bytes) -> bool:
    """Whether these rows would be counted without some that came before them."""
    if trial.notation.has_cells:
        # Another table may stand before a blank line. A spreadsheet pads a title with delimiters.
        paragraph = _BLANK_LINE.split(before)[-1]
        before = b"\n".join(line.rstrip(b",;\t\r") for line in paragraph.split(b"\n"))
    return trial.notation.holds_row(before)


def _fills(trial: FoundRows, opening: bytes, *, is_whole_text: bool) -> bool:
    """Whether no more follows the rows than a little prose, or the start of another."""
    notation, data = trial.notation, opening[trial.start :]
    try:
        stretch = notation.take(data, is_last=is_whole_text)
    except Withdrawn:
        return True  # It is rows, and whoever reads them will be told what is wrong with them.
    rest = data[len(stretch.written) :].rstrip(EMPTY_ROWS)
    if stretch.rows >= 2 and len(rest) <= min(MAX_PROSE, len(stretch.written)):
        return True
    if is_whole_text or (notation.has_cells and stretch.rows < 2):
        return False
    return notation.may_go_on(rest)
