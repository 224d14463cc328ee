"""Figures and their targets, as lines for the terminal and as tables and a chart for the docs."""

import math
import os
import platform
import re
import subprocess
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.support.processes import REPO

PAGE = REPO / "docs" / "performance.md"
CHART = PAGE.with_name("performance.svg")
COLOURS = {"mcpcap": "#0969da", "FastMCP": "#bc4c00", "bare": "#8c959f"}


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def __str__(self) -> str:
        decimals = 0 if abs(self.value) >= 100 or not self.unit else 1 if abs(self.value) >= 10 else 2
        decimals += self.unit == "×" and self.value < 0.2
        return f"{self.value:,.{decimals}f}{'' if self.unit == '×' else ' '}{self.unit}".strip()


@dataclass
class Row:
    """`labels` say what was measured. Both are keyed by column."""

    labels: dict[str, str]
    figures: dict[str, Figure]

    def line(self) -> str:
        cells = [
            f"{column} {figure}"
            + ("" if figure.at_most is None else f" [{'MISSES' if figure.missed else 'meets'} {figure.at_most:g}]")
            for column, figure in self.figures.items()
        ]
        return f"{' '.join(self.labels.values()):28}  " + " | ".join(cells)


def markdown(rows: list[Row]) -> str:
    labels = list(rows[0].labels)
    columns = list(max((row.figures for row in rows), key=len))
    lines = [[*labels, *columns], ["---"] * len(labels) + ["---:"] * len(columns)]
    for row in rows:
        cells = {column: f"**{figure}**" if figure.missed else str(figure) for column, figure in row.figures.items()}
        lines.append(
            [*(label.replace("|", "\\|") for label in row.labels.values()), *(cells.get(c, "") for c in columns)]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(rows: list[Row]) -> str:
    """A dot for each contender and shape. Times span three powers of ten, so the axis is logarithmic."""
    left, right, top, step = 130, 640, 64, 24
    times = [row.figures[name].value for row in rows for name in COLOURS]
    low, high = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    bottom = top + step * len(rows)

    def x(ms: float) -> float:
        return round(left + (math.log10(ms) - low) / (high - low) * (right - left), 1)

    def text(at: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'

    def dot(at: float, y: float, name: str) -> str:
        return f'<circle cx="{at}" cy="{y}" r="5.5" fill="{COLOURS[name]}"/>'

    parts = [text(16, 24, f"Time for one call with a result of {rows[0].labels['Size']}, as JSON", weight="bold")]
    for at, name, legend in zip((136, 226, 326), COLOURS, ("mcpcap", "FastMCP", "bare mitmdump, no cap"), strict=True):
        parts += [dot(at, 46, name), text(at + 10, 50, legend)]
    parts.append(text(744, 50, "mcpcap ÷ FastMCP", "end"))
    for power in range(low, high + 1):
        tick = f"{10**power:g} ms" if power < 3 else f"{10 ** (power - 3)} s"
        parts.append(f'<path d="M{x(10**power)} {top}V{bottom}" stroke="#d0d7de"/>')
        parts.append(text(x(10**power), bottom + 18, tick, "middle"))
    for number, row in enumerate(rows):
        y, at = top + step * number + step // 2, {name: x(row.figures[name].value) for name in COLOURS}
        parts.append(f'<path d="M{left} {y}H{right}" stroke="#eaeef2"/>')
        parts.append(f'<path d="M{at["mcpcap"]} {y}H{at["FastMCP"]}" stroke="#8c959f" stroke-width="2"/>')
        parts += [dot(at[name], y, name) for name in reversed(COLOURS)]
        parts.append(text(left - 12, y + 4, row.labels["Shape"], "end"))
        parts.append(text(744, y + 4, str(row.figures["÷ FastMCP"]), "end"))
    height = bottom + 32
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" viewBox="0 0 760 {height}"'
    opening += ' font-family="sans-serif" font-size="13" fill="#1f2328">'
    return "\n".join([opening, f'<rect width="760" height="{height}" fill="white"/>', *parts, "</svg>\n"])


def machine(peer_python: str) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ask = [peer_python, "-c", "from importlib.metadata import version; print(version('fastmcp'))"]
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB of memory, {platform.system()}. "
        f"Python {platform.python_version()}, mitmproxy {version('mitmproxy')}, "
        f"FastMCP {subprocess.check_output(ask, text=True).strip()}."
    )


def write_docs(tables: dict[str, list[Row]], peer_python: str) -> None:
    """Replaces what stands between <!-- NAME --> and <!-- /NAME --> for each table, and leaves the rest of the page."""
    parts = {name: markdown(rows) for name, rows in tables.items()} | {"machine": machine(peer_python)}
    if "calls" in tables:
        rows = [row for row in tables["calls"] if row.labels["Transport"] == "json"]
        CHART.write_text(chart([row for row in rows if row.labels["Size"] == "41 MB"]), encoding="utf-8")
        parts["chart"] = f"![Time for one call, by shape and contender]({CHART.name})"
    page = PAGE.read_text(encoding="utf-8")
    for name, content in parts.items():
        before, opening, rest = page.partition(f"<!-- {name} -->\n")
        page = f"{before}{opening}\n{content}\n\n{rest[rest.index(f'<!-- /{name} -->') :]}"
    PAGE.write_text(page, encoding="utf-8")
