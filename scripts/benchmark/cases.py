"""A case is a shape of result, at a size, over a transport. This fetches one, and checks what comes back."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mcpcap.common.sizes import human
from scripts.benchmark.checks import check_result, require
from scripts.benchmark.client import Client, Reply
from scripts.benchmark.report import Figure, Row
from scripts.benchmark.rig import RULES, Contender, Rig
from scripts.benchmark.shapes import BOMB, FIRST, KB, MB

LARGE = 41 * MB
COLUMNS = {name: name for name in RULES} | {"fastmcp": "FastMCP", "bare": "bare", "direct": "server alone"}
# What a cut may come to in bytes, where that is not the default cap.
CAPS = {"claude-code": {"cap": range(15 * KB, 16 * KB + 1)}, "tokens": {"cap": range(8000, 64 * KB)}}


@dataclass(frozen=True)
class Case:
    transport: str
    shape: str
    size: int


type Cases = Iterator[tuple[Case, Callable[[Case], Row]]]


def ms(seconds: float, at_most: float | None = None) -> Figure:
    return Figure(seconds * 1000, "ms", at_most)


def megabytes(count: int, at_most: float | None = None) -> Figure:
    return Figure(count / MB, "MB", at_most)


def compared(times: dict[str, float], **targets: float | None) -> dict[str, Figure]:
    figures = {column: ms(times[name]) for name, column in COLUMNS.items() if name in times}
    for name, target in targets.items():
        if name in times:
            figures[f"÷ {COLUMNS[name]}"] = Figure(times["mcpcap"] / times[name], "×", target)
    return figures


class Fetch:
    """One case through one contender. Calling it makes a call, and checks the reply once the clock has stopped."""

    def __init__(self, rig: Rig, contender: Contender, case: Case, **arguments: object) -> None:
        self.contender, self._case = contender, case
        self._shape = BOMB if case.shape == "bomb" else rig.shapes[case.shape]
        self._arguments = {"shape": case.shape, "size": case.size, **arguments}
        prepared = contender.client.call("prepare", **self._arguments)
        self.size = int(prepared.text)
        self.handle: str | None = None

    def __call__(self, client: Client | None = None) -> Reply:
        reply = (client or self.contender.client).call("fetch", **self._arguments)
        if self.contender.name in RULES:
            self.handle = check_result(reply, self._shape, self.size, **CAPS.get(self.contender.name, {}))
        elif self.contender.name == "fastmcp":
            require(FIRST in str(reply.result) or "truncated" in reply.text, "FastMCP gave something else")
        else:
            require(reply.size >= self.size or self._case.transport == "gzip", "an uncut reply is short")
        return reply

    def seconds(self) -> float:
        return self().seconds

    def row(self, figures: dict[str, Figure]) -> Row:
        # A user's file comes in whole copies, so it may be far from the size that was asked for.
        size = self._case.size if math.isclose(self.size, self._case.size, rel_tol=0.25) else self.size
        return Row({"Transport": self._case.transport, "Shape": self._case.shape, "Size": human(size)}, figures)
