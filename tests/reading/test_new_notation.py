"""The recipe for a notation in docs/architecture.md works: a toy one for logfmt gets a cut, an index and a table."""

import json
import re

import pytest

from mcpcap.common.limits import Limits
from mcpcap.reader.answer import answer
from mcpcap.reader.arguments import parse
from mcpcap.reader.budget import ReplyBudget
from mcpcap.reader.workers.job import ReaderJob, WorkBounds
from mcpcap.reader.workers.watchdog import watchdog
from mcpcap.reading import readings
from mcpcap.reading.notations.notation import FoundRows, Notation, RowStretch
from mcpcap.reading.rows.batch import ValueBatch
from mcpcap.reading.withdrawn import Withdrawn
from tests.support.core import FULL_MARKER, text

PAIR = r'(\w+)=(?:"([^"\n]*)"|([^\s"]+))'
ROW = re.compile(rf"{PAIR}(?: {PAIR})+\n".encode())
ROWS = re.compile(rb"(?:%s)*" % ROW.pattern)


def find(opening, start):
    if ROW.match(opening, start):
        return FoundRows(Logfmt(), start)
    return None


class Logfmt(Notation):
    label = "logfmt"

    def take(self, data, is_last):
        written = ROWS.match(data)[0]
        return RowStretch(written, rows=written.count(b"\n"))

    def split(self, written):
        return written.splitlines(keepends=True)

    def parse(self, stretch):
        rows = []
        for line in self.split(stretch.written):
            pairs = re.findall(PAIR, line.decode())
            row = {key: quoted or bare for key, quoted, bare in pairs}
            if len(row) < len(pairs):
                raise Withdrawn("a line has a key twice")
            rows.append(row)
        return ValueBatch(rows)

    def holds_row(self, text):
        return ROW.search(text) is not None


def line(number):
    state = "failed" if number == 150 else "done"
    return f'job={number} name="build part {number}" state={state} note="{"all as usual " * 20}"\n'


JOBS = "".join(map(line, range(300)))


@pytest.fixture(autouse=True)
def logfmt(monkeypatch):
    monkeypatch.setattr(readings, "NOTATIONS", (find, *readings.NOTATIONS))


def test_the_cut_has_whole_rows_a_digest_the_rare_row_and_an_index(make_core):
    core = make_core("defaults: {max_tool_result_bytes: 16KB}")
    cut = core.cut({"content": [text(JOBS)]})["content"][0]["text"]
    marker = FULL_MARKER.search(cut)[0]
    assert "of 300 rows" in marker
    assert "job: 0 to 299" in marker
    assert "state: done 299, failed 1" in marker
    assert f"[line 151]\n{line(150)}" in cut
    assert "\n101: build part 100\n" in cut
    assert cut.startswith(line(0)) and cut.endswith(line(299))


def test_the_reader_has_its_rows_as_a_typed_table(shelf, monkeypatch):
    # A worker process would not have the notation, so its part is played here, where nothing may end the process.
    monkeypatch.setattr(watchdog, "start", lambda seconds: None)
    handle = shelf.keep(JOBS)
    call, _ = parse({"handle": handle, "sql": "SELECT job, name FROM rows WHERE job > 99 AND state != 'done'"})
    job = ReaderJob(
        file=shelf.store.find(handle), call=call, budget=ReplyBudget(Limits(9999)), bounds=WorkBounds(), max_cache=10**9
    )
    lines = answer(job)[0].splitlines()
    assert list(map(json.loads, lines)) == [["job", "name"], [150, "build part 150"]]
