"""The sections for what a plain limiter doesn't do: each notation of rows, the maps, joins and the library."""

import json
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mcpcap import Capper
from mcpcap.common.sizes import human
from scripts.benchmark.cases import LARGE, Case, Cases, Fetch, compared, megabytes, ms
from scripts.benchmark.checks import check_result, require
from scripts.benchmark.client import Client, Reply
from scripts.benchmark.measure import medians, memory
from scripts.benchmark.report import Figure, Row
from scripts.benchmark.rig import original
from scripts.benchmark.shapes import KB, MAPS, MB, MIDDLE_TITLE, NOTATIONS, RARE_LINE, compact

if TYPE_CHECKING:
    from scripts.benchmark.sections import Bench

FIRST_QUERY_MS = dict.fromkeys(NOTATIONS, 200) | {"yaml": 600}
SHOWN_BY_MAP = {"varied-log": RARE_LINE, "named-items": MIDDLE_TITLE}
# The second is two million numbers.
DENSE_SIZES = {"ragged": 47 * MB // 10, "wide-then-numbers": 4_000_000}
CROWD = 60


def notations(bench: "Bench") -> Cases:
    """Each notation of rows: a call and a first query on 1 MB, and what 41 MB cost the proxy"""
    for case in bench.cases(["json"], list(NOTATIONS), [MB]):
        if case.shape in NOTATIONS and case.transport != "stdio":
            yield case, partial(_notation, bench)


def maps(bench: "Bench") -> Cases:
    """The shapes of a log's lines, and the index of a list"""
    for case in bench.cases(["json", "stdio"], list(MAPS), [MB]):
        yield case, partial(_map, bench)


def dense(bench: "Bench") -> Cases:
    """Results with very many values for their size"""
    for shape, size in DENSE_SIZES.items():
        yield Case("json", shape, size), partial(_dense, bench)


def crowd(bench: "Bench") -> Cases:
    """Sixty results at once"""
    for case in bench.cases(["json"], ["rows-text", "ragged", "varied-log"], [4 * MB]):
        if case.transport != "stdio":
            yield case, partial(_crowd, bench)


def joins(bench: "Bench") -> Cases:
    """A join of two originals"""
    for case in bench.cases(["json"], ["cells", "python-rows"], [MB]):
        if case.shape in NOTATIONS:
            yield case, partial(_join, bench)


def library(bench: "Bench") -> Cases:
    """The library"""
    small = bench.cases(["library"], ["log"], [KB])
    for case in small + bench.cases(["library"], ["log", "rows", "rows-text"], [MB]):
        if case.transport == "library":
            yield case, partial(_library, bench)


def _notation(bench: "Bench", case: Case) -> Row:
    fetch, times = bench.race(case, "fastmcp")
    figures = compared(times, fastmcp=1.5)
    if "fastmcp" in bench.contenders:
        _, times = bench.race(Case("stdio", case.shape, case.size), "fastmcp")
        figures["÷ FastMCP, stdio"] = Figure(times["mcpcap"] / times["fastmcp"], "×", 1.5)

    def first_query() -> float:
        fetch()
        reply = fetch.contender.client.read(fetch.handle, sql="SELECT city, count(*) FROM rows GROUP BY 1")
        counted = sum(count for _city, count in _rows_of(reply))
        require(counted == _rows_stored(fetch), f"a query miscounted: {reply.text[:200]}")
        return reply.seconds

    first_query()  # It may start a worker.
    figures["first query"] = ms(medians({0: first_query}, bench.seconds)[0], FIRST_QUERY_MS[case.shape])
    cost = _cost_to_proxy(bench, Case(case.transport, case.shape, LARGE))
    return fetch.row(figures | {f"{name}, 41 MB": figure for name, figure in cost.items()})


def _map(bench: "Bench", case: Case) -> Row:
    fetch, times = bench.race(case, "fastmcp")
    if case.size == MB and case.shape in SHOWN_BY_MAP:
        require(SHOWN_BY_MAP[case.shape] in fetch().text, "the cut lacks its map")
    return fetch.row(compared(times, fastmcp=None))


def _dense(bench: "Bench", case: Case) -> Row:
    fetch, times = bench.race(case)
    return fetch.row(compared(times) | _cost_to_proxy(bench, case))


def _cost_to_proxy(bench: "Bench", case: Case) -> dict[str, Figure]:
    _, waits, growth = bench.calls_beside(case)
    return {"slowest other call": ms(waits[-1], 100), "memory over idle": megabytes(growth, 30)}


def _crowd(bench: "Bench", case: Case) -> Row:
    all_ready = threading.Barrier(CROWD)

    def call(client: Client) -> Reply:
        all_ready.wait()
        return fetch(client)

    with ExitStack() as stack:
        contender = bench.rig.start("mcpcap", case.transport, stack)
        fetch = bench.fetch(contender, case)
        idle = memory(contender.process)
        with ThreadPoolExecutor(CROWD) as pool:
            replies = list(pool.map(call, [contender.connect() for _ in range(CROWD)]))
        growth = memory(contender.process, "VmHWM") - idle
    seconds = max(reply.ended for reply in replies) - min(reply.started for reply in replies)
    return fetch.row({"time for all": ms(seconds), "memory for each": megabytes(growth // CROWD, 5)})


def _join(bench: "Bench", case: Case) -> Row:
    contender = bench.contender("mcpcap", case.transport)
    left, right = bench.fetch(contender, case), bench.fetch(contender, case)

    def join() -> float:
        sql = f'SELECT count(*) FROM rows a JOIN "{right.handle}" b ON a.email = b.email'
        reply = contender.client.read(left.handle, sql=sql)
        require(_rows_of(reply) == [[_rows_stored(left)]], f"a join miscounted: {reply.text[:200]}")
        return reply.seconds

    def first_join() -> float:
        left()
        right()
        return join()

    first_join()  # It may start a worker.
    first, second = medians({0: first_join}, bench.seconds)[0], medians({0: join}, bench.seconds)[0]
    return left.row({"first": ms(first, 2 * FIRST_QUERY_MS[case.shape]), "second": ms(second)})


def _library(bench: "Bench", case: Case) -> Row:
    shape = bench.rig.shapes[case.shape]
    written = b"{" + b"".join(shape.pieces(case.size)) + b"}"
    result = json.loads(written)

    def cap() -> float:
        started = time.perf_counter()
        shown = capper.cap(result)
        seconds = time.perf_counter() - started
        body = json.dumps({"id": 1, "result": shown}).encode()
        check_result(Reply(1, body, len(body), 0, 0), shape, len(written))
        return seconds

    def dump() -> float:
        started = time.perf_counter()
        compact(result)
        return time.perf_counter() - started

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.rig.folder)))
        capper = stack.enter_context(closing(Capper(rules=folder / "rules.yaml", store=folder)))
        cap()
        times = medians({"cap()": cap, "of which json.dumps": dump}, bench.seconds)
    return Row({"Shape": case.shape, "Size": human(case.size)}, {name: ms(each) for name, each in times.items()})


def _rows_of(reply: Reply) -> list[list]:
    return [json.loads(line) for line in reply.text.splitlines()[1:]]


def _rows_stored(fetch: Fetch) -> int:
    return original(fetch.contender.store, fetch.handle).read_bytes().count(b"@")
