"""What the benchmark measures. Each section yields its cases, and a case gives one row when it is called."""

import math
import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from mcpcap.rules.settings import StoreLimits
from mcpcap.store.store import Store
from scripts.benchmark import bystanders, features, startup
from scripts.benchmark.cases import CAPS, LARGE, Case, Cases, Fetch, compared, megabytes, ms
from scripts.benchmark.checks import END_PATTERN, require
from scripts.benchmark.measure import latencies_during, medians, memory, peak_memory
from scripts.benchmark.queries import query_figures
from scripts.benchmark.report import Figure, Row
from scripts.benchmark.rig import TRANSPORTS, Contender, Rig, original
from scripts.benchmark.server import CATALOGUE_TOOLS
from scripts.benchmark.shapes import BOMB, FIRST, GB, KB, LAST, MB, REAL, SPECIAL

# Beyond this FastMCP needs gigabytes and minutes.
PEER_LIMIT = 100 * MB
ARRIVAL_RATE = 20 * MB


@dataclass
class Bench:
    """A selection that is empty leaves each section to its own choice."""

    rig: Rig
    transports: Sequence[str]
    shapes: Sequence[str]
    sizes: Sequence[int]
    contenders: Sequence[str]
    seconds: float

    def __post_init__(self) -> None:
        self._running: dict[tuple[str, str], Contender] = {}

    def small(self) -> Cases:
        """Time for a 1 KB call"""
        for case in self.cases(TRANSPORTS, ["log"], [KB]):
            yield case, self._small

    def calls(self) -> Cases:
        """Time for a call"""
        real = self.cases(["json", "stdio"], ["real-log", *REAL], [200 * KB, MB, LARGE])
        for case in real + self._grid(["real-log", "irregular-text"], [MB, LARGE]):
            yield case, self._call

    def delay(self) -> Cases:
        """Delay after the last byte, at 20 MB/s"""
        for case in self.cases(["json"], ["real-log", "log", "irregular-text", "rows"], [LARGE]):
            yield case, self._delay

    def memory(self) -> Cases:
        """Peak memory"""
        for case in self._grid(["log"], [GB]):
            yield case, self._memory

    def scale(self) -> Cases:
        """Ten times the rows"""
        for case in self.cases(["json"], ["rows", "rows-text"], [400 * MB]):
            yield case, self._scale

    def busy(self) -> Cases:
        """Small calls while a large result streams"""
        cases = self.cases(["json"], ["real-log", "irregular-text"], [GB])
        if not self.shapes and not self.transports:
            # Just within the store's default quota.
            cases += self.cases(["gzip"], ["bomb"], [2000 * MB])
        for case in cases:
            if case.transport != "stdio":
                yield case, self._busy

    def reader(self) -> Cases:
        """The reader"""
        for case in self.cases(["json"], ["log"], [LARGE, GB]) + self.cases(["json"], ["real-log", "rows"], [LARGE]):
            if case.size >= MB and case.shape != "image":
                yield case, self._reader

    def queries(self) -> Cases:
        """Queries"""
        cases = self.cases(["json"], ["rows", "rows-text"], [MB, LARGE]) + self.cases(["json"], ["rows"], [400 * MB])
        for case in cases:
            yield case, self._queries

    def listing(self) -> Cases:
        """Time for the tool list"""
        yield Case("catalogue", "tools", 0), self._listing

    def purge(self) -> None:
        """Between rows, so that the disk isn't still writing one row's originals while the next is timed."""
        for contender in self._running.values():
            Store(contender.store, StoreLimits).purge()

    def cases(self, transports: Sequence[str], shapes: Sequence[str], sizes: Sequence[int]) -> list[Case]:
        known = [shape for shape in self.shapes or shapes if shape in self.rig.shapes or shape == "bomb"]
        choices = product(self.transports or transports, self.sizes or sizes, known)
        return [Case(transport, shape, size) for transport, size, shape in choices]

    def _grid(self, few: Sequence[str], sizes: Sequence[int]) -> list[Case]:
        """Every shape that has no section of its own as JSON, and a few on each other transport."""
        cases = self.cases(TRANSPORTS, [name for name in self.rig.shapes if name not in SPECIAL], sizes)
        return [case for case in cases if self.shapes or case.transport == "json" or case.shape in few]

    def contender(self, name: str, transport: str) -> Contender:
        if (name, transport) not in self._running:
            self._running[name, transport] = self.rig.start(name, transport, self.rig)
        return self._running[name, transport]

    def _field(self, case: Case, *wanted: str) -> list[Contender]:
        """mcpcap, and those of the wanted contenders that are selected and can run a case."""
        unfit = {"bare": case.transport == "stdio", "fastmcp": case.size > PEER_LIMIT}
        names = ["mcpcap", *(name for name in wanted if name in self.contenders and not unfit.get(name))]
        return [self.contender(name, case.transport) for name in names]

    def _warm(self, contender: Contender, transport: str) -> None:
        """The first calls pay for connections and lazy imports."""
        for size in (KB, MB):
            Fetch(self.rig, contender, Case(transport, "log", size))()

    def fetch(self, contender: Contender, case: Case, **arguments: object) -> Fetch:
        self._warm(contender, case.transport)
        return Fetch(self.rig, contender, case, **arguments)

    def race(self, case: Case, *others: str) -> tuple[Fetch, dict[str, float]]:
        fetches = {contender.name: self.fetch(contender, case) for contender in self._field(case, *others)}
        return fetches["mcpcap"], medians({name: fetch.seconds for name, fetch in fetches.items()}, self.seconds)

    def _small(self, case: Case) -> Row:
        fetch, times = self.race(case, "fastmcp", "bare", "direct")
        return fetch.row(compared(times, fastmcp=1 / 8, bare=1.25))

    def _call(self, case: Case) -> Row:
        is_real = case.shape in ("real-log", *REAL) and case.transport in ("json", "stdio")
        fetch, times = self.race(case, "fastmcp", *CAPS if is_real else ())
        target = (
            1.5 if self.rig.shapes.get(case.shape, BOMB).is_rows_in_text else None if case.transport == "stdio" else 1
        )
        return fetch.row(compared(times, fastmcp=target))

    def _delay(self, case: Case) -> Row:
        def delay(contender: Contender, fetch: Fetch) -> float:
            return fetch().ended - float(contender.client.call("due").text)

        field = self._field(case, "fastmcp")
        fetches = [self.fetch(contender, case, rate=ARRIVAL_RATE) for contender in field]
        trials = {c.name: partial(delay, c, fetch) for c, fetch in zip(field, fetches, strict=True)}
        return fetches[0].row(compared(medians(trials, self.seconds), fastmcp=1 / 10))

    def _memory(self, case: Case) -> Row:
        with ExitStack() as stack:
            contender = self.rig.start("mcpcap", case.transport, stack)
            small_peak, _ = peak_memory(contender.process, Fetch(self.rig, contender, Case(case.transport, "log", KB)))
            idle = memory(contender.process)
            fetch = Fetch(self.rig, contender, case)
            peak, reply = peak_memory(contender.process, fetch)
        figures = {"idle": megabytes(idle), "peak at 1 KB": megabytes(small_peak), "peak": megabytes(peak)}
        return fetch.row(figures | {"over idle": megabytes(peak - idle, 30), "time": ms(reply.seconds)})

    def _scale(self, case: Case) -> Row:
        with ExitStack() as stack:
            contender = self.rig.start("mcpcap", case.transport, stack)
            tenth = self.fetch(contender, Case(case.transport, case.shape, case.size // 10))
            tenth_peak, _ = peak_memory(contender.process, tenth)
            whole = Fetch(self.rig, contender, case)
            times = medians({"a tenth": tenth.seconds, "whole": whole.seconds}, self.seconds)
            growth = memory(contender.process, "VmHWM") - tenth_peak
        ratio = Figure(times["whole"] / times["a tenth"], "×", 10)
        return whole.row({k: ms(v) for k, v in times.items()} | {"ratio": ratio, "more memory": megabytes(growth, 30)})

    def calls_beside(self, case: Case) -> tuple[Fetch, list[float], int]:
        """Fetches a case through a new process. Also gives the sorted times of small calls, and the rise in memory."""
        with ExitStack() as stack:
            contender = self.rig.start("mcpcap", case.transport, stack)
            small = self.fetch(contender, Case(case.transport, "log", KB))
            idle = memory(contender.process)
            large = Fetch(self.rig, contender, case)
            waits = latencies_during(large, [contender.connect() for _ in range(16)], small)
            growth = memory(contender.process, "VmHWM") - idle
        return large, waits, growth

    def _busy(self, case: Case) -> Row:
        large, waits, growth = self.calls_beside(case)
        figures = {"calls": Figure(len(waits), ""), "median": ms(statistics.median(waits))}
        figures |= {"99%": ms(waits[math.ceil(len(waits) * 0.99) - 1], 100), "slowest": ms(waits[-1])}
        return large.row(figures | {"memory over idle": megabytes(growth, 30)})

    def _reader(self, case: Case) -> Row:
        def read(handle: str, expected: str, **arguments: object) -> float:
            reply = contender.client.read(handle, **arguments)
            require(expected in reply.text, f"the reader did not find {expected} with {arguments}")
            return reply.seconds

        def search_peak(fetch: Fetch) -> int:
            fetch()
            return peak_memory(contender.process, partial(read, fetch.handle, LAST, pattern=END_PATTERN))[0]

        with ExitStack() as stack:
            contender = self.rig.start("mcpcap", case.transport, stack)
            small_peak = search_peak(Fetch(self.rig, contender, Case(case.transport, case.shape, MB)))
            fetch = Fetch(self.rig, contender, case)
            times = medians({"call": fetch.seconds}, self.seconds)
            # Only the last line has this word, so a search covers the whole original.
            trials = {"search": partial(read, fetch.handle, LAST, pattern=END_PATTERN)}
            peak, times["search"] = peak_memory(contender.process, lambda: medians(trials, self.seconds)["search"])
            end = original(contender.store, fetch.handle).stat().st_size - 8 * KB
            pages = {
                "first page": partial(read, fetch.handle, FIRST),
                "last page": partial(read, fetch.handle, LAST, offset=end),
            }
            times |= medians(pages, self.seconds)
        return fetch.row(
            {name: ms(seconds) for name, seconds in times.items()}
            | {"search ÷ call": Figure(times["search"] / times["call"], "×", 2)}
            | {"last ÷ first": Figure(times["last page"] / times["first page"], "×", 1.5)}
            | {"more memory than at 1 MB": megabytes(peak - small_peak, 30)}
        )

    def _queries(self, case: Case) -> Row:
        with ExitStack() as stack:
            contender = self.rig.start("mcpcap", case.transport, stack)
            small, fetch = (Fetch(self.rig, contender, each) for each in (replace(case, size=MB), case))
            return fetch.row(query_figures(contender, small, fetch, case.size, self.seconds))

    def _listing(self, case: Case) -> Row:
        def listed(contender: Contender) -> float:
            reply = contender.client.list_tools()
            tools, capped = reply.result["tools"], contender.name == "mcpcap"
            require(len(tools) == CATALOGUE_TOOLS + capped, f"{contender.name} lists {len(tools)} tools")
            require(not capped or "else" in tools[0]["outputSchema"], "a schema was not widened")
            return reply.seconds

        field = self._field(case, "fastmcp", "bare", "direct")
        times = medians({contender.name: partial(listed, contender) for contender in field}, self.seconds)
        return Row({"Tools": str(CATALOGUE_TOOLS)}, compared(times, fastmcp=None))


SECTIONS = {
    section.__name__: section
    for section in (
        *(Bench.small, Bench.calls, Bench.delay, Bench.listing),
        *(Bench.reader, Bench.queries, Bench.scale, Bench.busy, Bench.memory),
        *(features.notations, features.maps, features.dense, features.crowd, features.joins, features.library),
        *(bystanders.stalled, bystanders.websocket),
        startup.startup,
    )
}
