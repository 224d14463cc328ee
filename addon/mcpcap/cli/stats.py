"""`mcpcap stats`: which tools overflow, and how much was saved."""

import json
from pathlib import Path

from mcpcap.cli.columns import print_columns
from mcpcap.common.printable import escaped, printable
from mcpcap.common.sizes import human
from mcpcap.common.startup import fail
from mcpcap.store.stats import Counts, load

HEADINGS = ("SERVER", "TOOL", "CALLS", "CUTS", "BEFORE", "AFTER", "SAVED", "~TOKENS")
JSON_FIELDS = ("calls", "cuts", "bytes_before", "bytes_after", "bytes_saved", "tokens_saved")


def run(store_folder: Path, as_json: bool) -> int:
    try:
        table = load(store_folder)
    except (OSError, ValueError) as error:
        return fail(f"can't read the statistics: {escaped(str(error))}")
    rows = sorted(table.items(), key=lambda row: (-row[1].bytes_saved, -row[1].calls, row[0]))
    total = Counts()
    for counts in table.values():
        total.add(counts)
    if as_json:
        tools = [{"server": server, "tool": tool, **_fields(counts)} for (server, tool), counts in rows]
        print(json.dumps({"tools": tools, "total": _fields(total)}, indent=2))
    elif rows:
        lines = [_cells(server, tool, counts) for (server, tool), counts in rows]
        print_columns([HEADINGS, *lines, _cells("total", "", total)], right_aligned=HEADINGS[2:])
    else:
        print(f"No tool calls have been counted in {escaped(str(store_folder))}")
    return 0


def _fields(counts: Counts) -> dict[str, int]:
    return {name: getattr(counts, name) for name in JSON_FIELDS}


def _cells(server: str, tool: str, counts: Counts) -> tuple[str, ...]:
    sizes = map(human, (counts.bytes_before, counts.bytes_after, counts.bytes_saved))
    return (
        printable(server),
        printable(tool),
        f"{counts.calls:,}",
        f"{counts.cuts:,}",
        *sizes,
        f"{counts.tokens_saved:,}",
    )
