"""`mcpcap log`: the latest cuts, and the limit that applied to each."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from mcpcap.cli.columns import print_columns
from mcpcap.common.cut_entry import CutEntry
from mcpcap.common.printable import escaped, printable
from mcpcap.common.sizes import human
from mcpcap.common.startup import fail
from mcpcap.store import cut_log, files

HEADINGS = ("TIME", "CLIENT", "SERVER", "TOOL", "BEFORE", "AFTER", "LIMIT", "HANDLE")
# The table is for a glance. JSON has all that is kept.
SHOWN = 20
_NONE = "-"


def run(store_folder: Path, as_json: bool) -> int:
    try:
        entries = cut_log.read(store_folder / files.SUBFOLDER)
    except OSError as error:
        return fail(f"can't read the log of cuts: {escaped(str(error))}")
    if as_json:
        cuts = [asdict(entry) | {"time": _local_time(entry).isoformat(timespec="seconds")} for entry in entries]
        print(json.dumps({"cuts": cuts}, indent=2))
    elif entries:
        print_columns([HEADINGS, *map(_cells, entries[-SHOWN:])], right_aligned=("BEFORE", "AFTER"))
        if len(entries) > SHOWN:
            print(f"These are the latest {SHOWN} cuts. `mcpcap log --json` has {len(entries):,}.")
    else:
        print(f"No cuts have been logged in {escaped(str(store_folder))}")
    return 0


def _local_time(entry: CutEntry) -> datetime:
    return datetime.fromtimestamp(entry.time).astimezone()


def _cells(entry: CutEntry) -> tuple[str, ...]:
    return (
        f"{_local_time(entry):%Y-%m-%d %H:%M:%S}",
        printable(entry.client or _NONE),
        printable(entry.server),
        printable(entry.tool or _NONE),
        human(entry.bytes_before),
        human(entry.bytes_after),
        _limit(entry),
        _handles(entry),
    )


def _limit(entry: CutEntry) -> str:
    if entry.setting is None or entry.limit is None:
        return _NONE
    is_size = entry.setting == "cut_to" or entry.setting.endswith("_bytes")
    value = human(entry.limit) if is_size else f"{entry.limit:,}"
    return f"{entry.setting} {value}"


def _handles(entry: CutEntry) -> str:
    if not entry.handles:
        return _NONE
    first, *others = entry.handles
    return f"{first} and {len(others)} more" if others else first
