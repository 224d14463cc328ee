"""Prints how often the marked failure of a log survives a cut, by mcpcap and by plain head and tail.

Each log goes through the product as a tool result, from the bytes of the reply to the cut result with its marker.
"""

import argparse
import hashlib
import json
import lzma
import re
from pathlib import Path
from typing import NamedTuple

from mcpcap.rules.values import parse_cap
from scripts.capping import capper_with

CAPS = [131_072, 40_000, 16_384]
COLOUR = re.compile(r"\x1b?\[[0-9;]*[mK]|\x1b")
ROW = "{:>8}  {:<9} {:>5} {:>14} {:>8}"


class Log(NamedTuple):
    name: str
    log: str
    failure: str

    @property
    def held_out(self) -> bool:
        """A third of the repositories, by a hash of their names. A log's name is language/repository/..."""
        repository = self.name.split("/")[:2][-1]
        return hashlib.sha256(repository.encode()).digest()[0] % 3 == 0

    def survives_in(self, cut: str) -> bool:
        failure, cut = ("".join(COLOUR.sub("", part).split()) for part in (self.failure, cut))
        return failure in cut


def read_logs(path: Path) -> list[Log]:
    logs = []
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                logs.append(Log(row["name"], row["log"], row["failure"]))
            except (ValueError, KeyError, TypeError):
                raise ValueError(f"line {number} is not a JSON object with name, log and failure") from None
    return logs


def survivors(logs: list[Log], cap: int, *, notable: bool) -> list[bool]:
    with capper_with(max_tool_result_bytes=cap, notable_lines=notable) as capper:
        cuts = [capper.cap(log.log) for log in logs]
    if any(len(cut.encode()) > cap for cut in cuts):
        raise SystemExit(f"measure-logs: a cut result is over the cap of {cap:,}")
    return [log.survives_in(cut) for log, cut in zip(logs, cuts, strict=True)]


def report(logs: list[Log], cap: int) -> None:
    logs = [log for log in logs if len(log.log.encode()) > cap]
    columns = survivors(logs, cap, notable=False), survivors(logs, cap, notable=True)
    for name, wanted in ("all", {False, True}), ("tuning", {False}), ("held out", {True}):
        rows = [n for n, log in enumerate(logs) if log.held_out in wanted]
        shares = [f"{sum(column[n] for n in rows) / len(rows):.1%}" if rows else "-" for column in columns]
        print(ROW.format(f"{cap:,}", name, len(rows), *shares), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/measure-logs", description=__doc__)
    parser.add_argument("file", type=Path, help="JSON Lines, plain or .xz, with the keys name, log and failure")
    parser.add_argument("--cap", action="append", help="may be given several times (default: 131072, 40000 and 16384)")
    arguments = parser.parse_args()
    try:
        caps = [parse_cap(cap) for cap in arguments.cap or CAPS]
    except ValueError as error:
        parser.error(f"--cap: {error}")
    if None in caps:
        parser.error("--cap: with the cap off there is nothing to measure")
    try:
        logs = read_logs(arguments.file)
    except (OSError, ValueError, EOFError, lzma.LZMAError) as error:
        parser.error(f"can't read {arguments.file}: {error}")
    print(ROW.format("cap", "split", "logs", "head and tail", "mcpcap"))
    for cap in filter(None, caps):
        report(logs, cap)


if __name__ == "__main__":
    main()
