"""Tables in every notation, whole or damaged: the cut and the reader say what is true of them, or nothing."""

import json
import re
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from random import Random
from unittest.mock import patch

from mcpcap.common.limits import Limits
from mcpcap.reader.answer import answer
from mcpcap.reader.workers.pool import Workers
from mcpcap.reader.workers.watchdog import watchdog
from mcpcap.reading.notations.notation import OPENING
from mcpcap.reading.readings import rows_in
from mcpcap.reading.rows import splitter
from mcpcap.reading.withdrawn import Withdrawn
from tests.fuzz.tables import ROW_NAME, WRITINGS, damage, reference_rows, some_table
from tests.support.asking import Cut, RefusedError
from tests.support.core import FULL_MARKER, HANDLE, pieces, shown, text
from tests.support.tables import FRAMES

_STRETCHES = [300, 1000, 5000, 64 * 1024]
_SURROGATE = re.compile("[\ud800-\udfff]")
_ROOMY = 8 * 1024**2
_COUNTED_UNPARSED = ("yaml", "documents", "anchors", "array", "wrapped array", "arrays of cells")
_ANY_INDEX_ENTRIES = re.compile(r"\A(?:(?:row )?\d+: .*\n)*")
_LINE_LABEL = re.compile(r"^\[line (\d+)(?: to the end)?\]\n", re.MULTILINE)
_ROW_LABEL = re.compile(r"^\[row \d+(?: to the end)?\]\n", re.MULTILINE)
_INDEX_ENTRY = re.compile(rf"^(\d+): ({ROW_NAME.pattern})$", re.MULTILINE)


@contextmanager
def reader_in_process(core):
    """Gives the reader as a function. With no worker, a fault has a traceback and patches apply."""
    with (
        patch.object(Workers, "run", lambda _, job, __: job.budget.result(answer(job))),
        patch.object(type(watchdog), "start"),
    ):
        yield lambda arguments: core.runtime.reader.call(arguments | {"limit": _ROOMY}, Limits(_ROOMY), None)


@contextmanager
def stretches_of(size):
    with patch.object(splitter, "_SMALLEST_STRETCH", size), patch.object(splitter, "_LARGEST_STRETCH", size):
        yield


def cut_text(core, value, cap, random=None):
    """Half of a surrogate pair travels as an escape, and one that stands for a byte as that byte."""
    message = {"jsonrpc": "2.0", "id": 1, "result": {"content": [text(value)]}}
    data = json.dumps(message).encode().replace(b"\\udcff", b"\xff")
    output = core.post(data, random, request=core.send(_meta={"mcpcap/max_tool_result_bytes": cap}))
    return json.loads(output)["result"]


def assert_shows_the_original(cut, original):
    """For a text that is cut between rows."""
    head, _, rest = FULL_MARKER.split(cut)
    assert original.startswith(head.removesuffix("\n"))
    lines = original.split("\n")
    unlabelled, *labelled = _LINE_LABEL.split(rest.removeprefix("\n"))
    for number, rows in zip(labelled[::2], labelled[1::2], strict=True):
        from_there = [*lines[int(number) - 1 :], ""]
        assert 0 <= "\n".join(from_there).find(rows) <= len(from_there[0])
    for number, name in _INDEX_ENTRY.findall(unlabelled):
        assert name in "\n".join(lines[int(number) - 1 :][:14])
    if not labelled:
        tail = _ANY_INDEX_ENTRIES.sub("", unlabelled)
        for rows in _ROW_LABEL.split(tail):
            assert rows.removesuffix("\n") in original
        assert original.endswith(_ROW_LABEL.split(tail)[-1]) or " to the end]" not in tail


def is_same_cell(got, written):
    """A column's type may turn a numeral into a number, and a word for no value into NULL."""
    if isinstance(written, dict | list | tuple | set | bytes | bool) or str(written).strip() == str(got).strip():
        return True
    if got is None:
        return written is None or str(written).strip().lower() in ("", "-", "null", "nan")
    if str(got).lower().startswith(("inf", "-inf", "nan")):
        return True
    return not isinstance(got, str) and float(written) == got


def assert_same_rows(rows, expected):
    assert len(rows) == len(expected), (len(rows), len(expected))
    for cells, written in zip(rows, expected, strict=True):
        for name in written.keys() & cells.keys():
            assert is_same_cell(cells[name], written[name]), (name, cells, written)


def read_in_stretches(found, data, random):
    """The rows and what a note would say of them, or None if the reading is withdrawn."""
    notation, later = deepcopy(found.notation), pieces(data[found.start :], random)
    row_splitter = splitter.RowSplitter(notation, longest_row=_ROOMY)
    stretches, rows = [], []
    try:
        while not row_splitter.is_stopped and (piece := next(later, None)):
            stretches += row_splitter.feed(piece)
        stretches = list(filter(None, [*stretches, *row_splitter.end(), row_splitter.last_row]))
        for stretch in stretches:
            written = notation.split(stretch.written)
            assert len(written) == stretch.rows and b"".join(written) == stretch.written
            with suppress(Withdrawn):
                notation.skim(stretch)
            batch = notation.parse(stretch)
            assert batch.rows == stretch.rows
            columns = {name: batch.column(name) for name in batch.names()}
            rows += ({name: cells[at] for name, cells in columns.items() if cells[at]} for at in range(batch.rows))
        assert (data + b"\n").startswith(b"".join(stretch.written for stretch in stretches), found.start)
        return rows, row_splitter.account_for_rest(later)
    except Withdrawn:
        return None


def parsers(seed, core):
    """A notation counts, splits and parses the same rows as other parsers do, wherever its stretches end."""
    random = Random(seed)
    writing = random.choice(list(WRITINGS.values()))
    table = some_table(random, random.choice([5, 40]), is_awkward=random.random() < 0.5)
    written = writing.write(table)
    faults = random.choice([0, 1, 1, 2, 6])
    for _ in range(faults):
        written = damage(random, written)
    data = (random.choice(FRAMES) % written).encode(errors="surrogatepass")
    is_text = not _SURROGATE.search(written)
    expected = reference_rows(writing, written) if is_text else None
    for found in rows_in(data[:OPENING]):
        with stretches_of(random.randint(150, 700)):
            in_stretches = read_in_stretches(found, data, random)
        with stretches_of(_ROOMY):
            at_once = read_in_stretches(found, data, random)
        if not at_once:
            continue
        rows, remark = at_once
        if in_stretches:
            # Bytes that aren't UTF-8 have no one spelling.
            assert in_stretches == at_once if is_text else len(in_stretches[0]) == len(rows)
        if not faults:
            assert len(rows) == len(table)
        if expected and not remark:
            assert_same_rows(rows, expected)


def damaged_rows(seed, core):
    random = Random(seed)
    notation, is_awkward = random.choice(list(WRITINGS)), random.random() < 0.5
    writing = WRITINGS[notation]
    table = some_table(random, random.choice([150, 400, 1500]), is_awkward=is_awkward)
    written = intact = writing.write(table)
    is_joined = random.random() < 0.1
    if is_joined:
        other = some_table(random, random.choice([3, 200]), is_awkward=False)
        written += random.choice(["\n", "\n\n"]) + random.choice([writing, *WRITINGS.values()]).write(other)
    faults = random.choice([0, 1, 1, 1, 2, 4])
    for _ in range(faults):
        written = damage(random, written)
    frame, cap = random.choice(FRAMES), random.choice([1500, 4000, 16_000])
    value = frame % written
    if len(value) <= cap:
        return

    with stretches_of(random.choice(_STRETCHES)):
        result, again = (cut_text(core, value, cap, split) for split in (None, random))
    assert HANDLE.sub("", json.dumps(result)) == HANDLE.sub("", json.dumps(again))
    assert shown(result) <= cap
    if not HANDLE.search(json.dumps(result)):
        return  # It fits without its white space.
    is_text = not _SURROGATE.search(value)
    expected = reference_rows(writing, written) if is_text and not is_joined else None

    with stretches_of(random.choice(_STRETCHES)), reader_in_process(core) as read:
        cut = Cut(result, read)
        is_cut_between_rows = re.search(r"returned [\d,]+ of [\d,]+ rows", cut.marker) and notation != "csv in json"
        if is_cut_between_rows and is_text and "untrusted" not in frame:
            assert_shows_the_original(cut.shown, value)
        # A cut counts the items of YAML and of JSON without parsing them all, so it may miss one that is malformed.
        is_at_most_cut_short = intact.startswith(written)
        may_be_malformed = notation in _COUNTED_UNPARSED and not is_at_most_cut_short and not expected
        with suppress(RefusedError) if may_be_malformed else nullcontext():
            assert cut.ask(**cut.suggested)[0].strip()
        with suppress(RefusedError):
            cut.ask(outline=True)
        where = {"path": cut.suggested["path"]} if "sql" in cut.suggested and "path" in cut.suggested else {}
        try:
            data, *notes = cut.ask(sql="SELECT * FROM rows", **where)
        except RefusedError:
            assert faults or is_joined or is_awkward, "an ordinary table is refused"
            return
    names, *found = map(json.loads, data.split("\n")[:-1])
    assert cut.counted in (None, len(found)) or "sql" not in cut.suggested
    if notation != "psql with line breaks":  # With a damaged rule, each of its lines is a row between bars.
        assert len(found) <= len(ROW_NAME.findall(value)) + 2 * faults, "a row is made up"
    if not faults and not is_joined:
        assert ROW_NAME.findall(data) == [row["name"] for row in table]
    if not re.search("left out|other text", "".join(notes)) and not is_joined:
        lost = Counter(ROW_NAME.findall(value)) - Counter(ROW_NAME.findall(data))
        assert lost.total() <= faults, lost
    if expected and "left out" not in "".join(notes):
        assert_same_rows([dict(zip(names, row, strict=True)) for row in found], expected)
