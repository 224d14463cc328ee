"""Works out the reply to a call that needs a scan of the original. This runs in a worker."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from mcpcap.common.printable import printable
from mcpcap.jsonscan.skeleton import Unreadable
from mcpcap.reader.arguments import FindMatches, ReaderCall, ReadPage, Refusal, RunQuery, ShowOutline
from mcpcap.reader.budget import Texts
from mcpcap.reader.original.detect import long_string, root_string
from mcpcap.reader.original.lines import LineIndex
from mcpcap.reader.original.pointer import ROOT, Selection, select
from mcpcap.reader.original.views import FileView, Slice, View
from mcpcap.reader.pages import check_offset, compact_page, page, page_of_lines
from mcpcap.reader.query.query import Query
from mcpcap.reader.search.hits import SearchedText
from mcpcap.reader.search.search import Search
from mcpcap.reader.workers.job import ReaderJob
from mcpcap.reader.workers.watchdog import watchdog
from mcpcap.store import files


# A kept original never changes, so what has been learnt about one serves later calls.
@lru_cache(maxsize=16)
def _open(file: Path) -> FileView:
    return FileView(file, watchdog.progress)


_lines_of = lru_cache(maxsize=16)(LineIndex)


def answer(job: ReaderJob) -> Texts:
    """Raises Refusal or OSError."""
    try:
        with _open(job.file).held_open():
            match job.call.operation:
                case ReadPage() as operation:
                    return _read_page(job, operation)
                case FindMatches() as operation:
                    return _find_matches(job, operation)
                case RunQuery(sql):
                    return Query(job, _part).answer(sql)
                case ShowOutline() as operation:
                    return _show_outline(job, operation)
    except Unreadable as cause:
        raise Refusal(f"The JSON can't be read that far, because {cause}. Use pattern, line or offset.") from None


def _read_page(job: ReaderJob, operation: ReadPage) -> Texts:
    by_line = bool(operation.line or operation.end_line)
    part, call = _resolved(job, by_line=by_line)
    view, offset = _stretch(part.view, operation)
    if not by_line and (value := part.json_value()):
        return compact_page(value, offset, call, job.budget)
    return page(view, offset, call, job.budget)


def _find_matches(job: ReaderJob, operation: FindMatches) -> Texts:
    part, call = _resolved(job, by_line=bool(operation.line or operation.end_line))
    view, offset = _stretch(part.view, operation)
    text = SearchedText(view, _lines_of(part.view))
    return Search(call, operation, job.budget, offset).answer(part, text, job.bounds.search)


def _show_outline(job: ReaderJob, operation: ShowOutline) -> Texts:
    # Its many patterns take long to compile, which every other first call would wait for.
    from mcpcap.reader.outline import outline

    part, call = _resolved(job, by_line=True)
    # It is written only as far as this page, and well beyond, so that the page can tell whether more follows.
    needed = operation.offset + 2 * job.budget.size + 64
    return page_of_lines(outline(part, needed), operation.offset, call, job.budget)


def _part(file: Path, path: str, by_line: bool) -> Selection:
    """What the call is about. The lines of JSON around one long string are those of the string."""
    original = _open(file)
    if not path and file.suffix == files.KEPT["json"] and root_string(original):
        path = ROOT
    elif not path and by_line:
        path = long_string(original)
    return select(original, path) if path else Selection(original)


def _resolved(job: ReaderJob, *, by_line: bool) -> tuple[Selection, ReaderCall]:
    """The part, and the call with the path that it implies."""
    part, call = _part(job.file, job.call.path, by_line), job.call
    job.budget.heed_tags(part.view)
    if call.path or part.view is _open(job.file):
        return part, call
    if part.path:
        job.budget.remarks.append(f"Lines are those of the string at {printable(part.path)}.")
    return part, replace(call, path=part.path or ROOT)


def _stretch(view: View, operation: ReadPage | FindMatches) -> tuple[View, int]:
    """The view as far as `end_line`, and the offset to start from."""
    lines = _lines_of(view)
    # With both, the offset is the newer: a model has added it to the arguments of its last call.
    offset = operation.offset or lines.start_of(operation.line)
    if operation.end_line and (end := lines.find(operation.end_line + 1)):
        view = Slice(view, 0, end)
    check_offset(view, offset)
    return view, offset
