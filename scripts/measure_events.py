"""Prints how many of the kinds of event in system logs are in view after a cut.

Each NAME.log in the folder needs a NAME.log_structured.csv with a row for each line, and the columns EventId and, if
the log has levels, Level. A kind is in view if the first 160 characters of one of its lines are.
"""

import argparse
import csv
import re
from pathlib import Path
from statistics import mean

from scripts.capping import capper_with

CAP = 16_384
SHOWN = 160
ERROR_LEVEL = re.compile(r"e|f|error|fatal|severe|crit(?:ical)?|failure", re.IGNORECASE)
ROW = "{:<14} {:>14} {:>14}"


def in_view(log: Path, *, notable: bool) -> tuple[float, float | None]:
    """The part of the kinds of event that a cut shows, and of the kinds of error if the log has any."""
    text = log.read_text(encoding="utf-8", errors="replace")
    with Path(f"{log}_structured.csv").open(encoding="utf-8-sig", errors="replace", newline="") as labels:
        rows = list(csv.DictReader(labels))
    with capper_with(max_tool_result_bytes=CAP, notable_lines=notable) as capper:
        cut = " ".join(capper.cap(text).split())
    labelled = list(zip(text.removesuffix("\n").split("\n"), rows, strict=True))
    shown = {row["EventId"] for line, row in labelled if " ".join(line[:SHOWN].split()) in cut}
    events = {row["EventId"] for row in rows}
    errors = {row["EventId"] for row in rows if ERROR_LEVEL.fullmatch(row.get("Level") or "")}
    return len(shown) / len(events), len(shown & errors) / len(errors) if errors else None


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/measure-events", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    logs = [log for log in sorted(folder.rglob("*.log")) if Path(f"{log}_structured.csv").is_file()]
    if not logs:
        parser.error(f"{folder} has no NAME.log with a NAME.log_structured.csv")
    print(ROW.format(f"{len(logs)} logs", "kinds of event", "kinds of error"))
    for name, notable in ("head and tail", False), ("mcpcap", True):
        results = [in_view(log, notable=notable) for log in logs]
        errors = [part for _, part in results if part is not None]
        print(ROW.format(name, f"{mean(part for part, _ in results):.1%}", f"{mean(errors):.1%}" if errors else "-"))


if __name__ == "__main__":
    main()
