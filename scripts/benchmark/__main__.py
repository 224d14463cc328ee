"""Measures mcpcap beside FastMCP's proxy and a bare streaming mitmdump, and holds each figure against its target."""

import argparse
import lzma
import os
import re
import sys
import time
from pathlib import Path

from scripts.benchmark.cases import COLUMNS
from scripts.benchmark.client import BROKEN, WrongReply
from scripts.benchmark.report import Row, summary, write_docs
from scripts.benchmark.rig import TRANSPORTS, Rig
from scripts.benchmark.sections import SECTIONS, Bench
from scripts.benchmark.shapes import BUILT_IN, GB, KB, MB, REAL, SPECIAL, real_log_lines

LOGS_FORMAT = "xz-compressed JSON Lines, each with a `log`"
EXAMPLES = """examples:
  scripts/bench --logs logs.jsonl.xz --write
  scripts/bench --sections calls --transports json --shapes rows-text --sizes 41MB
  scripts/bench --sections calls --transports json --file package-lock.json --shapes package-lock.json-text

The exit status is 1 if a reply was wrong. A missed target is only reported."""


def size(text: str) -> int:
    if not (match := re.fullmatch(r"([1-9]\d*) ?([KMG])B?", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 1KB, 41MB or 1GB")
    return int(match[1]) * {"K": KB, "M": MB, "G": GB}[match[2]]


def existing_file(text: str) -> Path:
    if not os.path.isfile(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text).absolute()


def log_file(text: str) -> Path:
    try:
        next(real_log_lines(path := existing_file(text)))
    except (lzma.LZMAError, EOFError, ValueError, LookupError, TypeError, StopIteration) as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not {LOGS_FORMAT}: {error!r}") from None
    return path


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )

    def selection(name: str, choices: list[str], default: list[str]) -> None:
        parser.add_argument(name, nargs="+", metavar="NAME", choices=choices, default=default, help=", ".join(choices))

    selection("--sections", list(SECTIONS), list(SECTIONS))
    selection("--transports", list(TRANSPORTS), [])
    selection("--contenders", list(COLUMNS), list(COLUMNS))
    parser.add_argument(
        "--shapes",
        nargs="+",
        metavar="NAME",
        default=[],
        help=", ".join(["real-log", *REAL, *BUILT_IN, *SPECIAL, "bomb"]),
    )
    parser.add_argument("--sizes", nargs="+", metavar="SIZE", type=size, default=[], help="on the wire, such as 41MB")
    parser.add_argument("--seconds", type=float, default=1.0, help="time for each contender in each row (%(default)s)")
    parser.add_argument("--logs", type=log_file, help=f"the shape real-log: {LOGS_FORMAT}")
    parser.add_argument(
        "--file", type=existing_file, action="append", default=[], help="add a file as a shape of its name"
    )
    parser.add_argument("--write", action="store_true", help="put the measured sections into docs/performance.md")
    return parser


def run(bench: Bench, sections: list[str]) -> tuple[dict[str, list[Row]], int]:
    """Prints rows as they are measured. Returns them by section, and the number of cases that went wrong."""
    tables: dict[str, list[Row]] = {}
    wrong = 0
    for name in sections:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        started = time.monotonic()
        for case, measure in dict(SECTIONS[name](bench)).items():
            try:
                row = measure(case)
            except (WrongReply, *BROKEN) as error:
                wrong += 1
                print(f"WRONG: {case}: {error!r}", flush=True)
            else:
                tables.setdefault(name, []).append(row)
                print(row.line(), flush=True)
            bench.purge()
        print(f"({time.monotonic() - started:.0f} s)", flush=True)
    return tables, wrong


def main() -> int:
    parser = arguments()
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmark reads peak memory from /proc, so it needs Linux")
    # The summary's means are comparable only over the same sizes. Every other table says which sizes it has.
    selects_sizes = options.sizes and "calls" in options.sections
    selects = options.transports or options.shapes or selects_sizes or options.contenders != list(COLUMNS)
    if options.write and (selects or not options.logs):
        parser.error(
            "--write replaces whole tables: give --logs, and select only by --sections. "
            "All but calls may also be given --sizes"
        )
    started, peer_python = time.monotonic(), os.path.abspath(os.environ["FASTMCP_PYTHON"])
    with Rig(options.logs, options.file, peer_python) as rig:
        if unknown := set(options.shapes) - {*rig.shapes, "bomb"}:
            parser.error(f"no shape {', '.join(unknown)}: there are {', '.join(rig.shapes)}, and real-log with --logs")
        if not options.logs:
            print("Without --logs, the rows for real logs are left out.")
        bench = Bench(rig, options.transports, options.shapes, options.sizes, options.contenders, options.seconds)
        tables, wrong = run(bench, options.sections)
    if "calls" in tables and "fastmcp" in options.contenders:
        tables["summary"] = summary(tables["calls"], rig.shapes)
        print(
            "\nsummary: geometric means of mcpcap's time over FastMCP's",
            *(row.line() for row in tables["summary"]),
            sep="\n",
        )
    targets = [f for rows in tables.values() for row in rows for f in row.figures.values() if f.at_most is not None]
    met = sum(not figure.missed for figure in targets)
    print(f"\n{met} of {len(targets)} targets met, {wrong} cases wrong, in {time.monotonic() - started:.0f} s")
    if options.write and not wrong:
        write_docs(tables, peer_python)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
