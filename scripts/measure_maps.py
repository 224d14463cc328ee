"""Prints how much of the structure of real files a cut result names, with mcpcap's outline and with head and tail.

Each file goes through the product as a tool result, from the bytes of the reply to the cut result with its marker.
"""

import argparse
import hashlib
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import eq
from pathlib import Path
from typing import NamedTuple

from mcpcap import Capper
from scripts.capping import capper_with
from scripts.measure_judges import JUDGES, Part, changed_files, git

SMALL, LARGE = 16 * 1024, 128 * 1024
MOST_TOP = 120
FILES_PER_CAP = 300
OUTLINE_LINE = re.compile(r"^(\d+): (.*)", re.MULTILINE)
ROW = "{:<17} {:>7} {:<9} {:>6} {:>7} {:>14} {:>7} {:>13}"


class Sample(NamedTuple):
    kind: str
    name: str
    held_out: bool
    text: str
    parts: list[Part]


def lot(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4])


def files(folders: list[Path], cap: int) -> Iterator[Sample]:
    """A fixed choice of those over the cap. A third of the folders that hold them are held out."""
    found = defaultdict(list)
    for folder in folders:
        for path in folder.rglob("*"):
            suffix = Path(path.name.removesuffix(".txt")).suffix
            if suffix in JUDGES and path.is_file() and path.stat().st_size > cap:
                found[suffix].append((path.relative_to(folder), path))
    for suffix, (kind, judge) in JUDGES.items():
        for name, path in sorted(found[suffix], key=lambda pair: lot(str(pair[0])))[:FILES_PER_CAP]:
            try:
                source = path.read_bytes().decode()
                yield Sample(kind, str(path), lot(str(name.parent)) % 3 == 0, source, list(judge(source)))
            except (ValueError, SyntaxError):
                continue  # The judge can't read it.


def diffs(repository: Path, cap: int) -> Iterator[Sample]:
    """What each of the last forty stretches of history changed: of 10 commits, or of 60 for the large cap."""
    commits = git(repository, "rev-list", "--first-parent", "HEAD").split()[:: 10 if cap == SMALL else 60][:41]
    for pair in zip(commits[1:], commits, strict=False):
        diff = git(repository, "diff", *pair)
        try:
            if len(diff.encode()) > cap:
                yield Sample("Diff", pair[1], lot(pair[1]) % 3 == 0, diff, list(changed_files(repository, pair, diff)))
        except ValueError:
            continue


def shown_lines(original: str, cut: str) -> tuple[dict[int, str], dict[int, str]]:
    """By their numbers: the lines of the head and the tail, and those of the outline."""
    lines, kept = original.split("\n"), cut.split("\n")
    head, tail = ([*map(eq, lines[::step], kept[::step]), False].index(False) for step in (1, -1))
    ends = {at + 1: lines[at] for at in [*range(head), *range(len(lines) - tail, len(lines))]}
    between = "\n".join(kept[head : len(kept) - tail])
    return ends, {int(number): line for number, line in OUTLINE_LINE.findall(between)}


def judged(sample: Sample, parts: list[Part], cut: str) -> tuple[list[Part], list[str]]:
    """The parts that the cut doesn't name, and the lines of its outline that are untrue."""
    ends, outline = shown_lines(sample.text, cut)
    missed = [part for part in parts if part.name not in ends.get(part.line, "") + outline.get(part.line, "")]
    if sample.kind == "Diff":
        true = {part.line: f"{part.name} {part.counts}".strip() for part in sample.parts}
        return missed, [line for n, line in outline.items() if not true.get(n, "").endswith(line.lstrip("…"))]
    lines = sample.text.split("\n")
    return missed, [line for n, line in outline.items() if not lines[n - 1].startswith(line.removesuffix("…"))]


def report(samples: Iterator[Sample], cap: int, cappers: list[Capper], explain: bool) -> None:
    """The first capper keeps only head and tail, and the second also maps."""
    sums: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for sample in samples:
        parts = [part for part in sample.parts if part.is_top or cap == LARGE]
        if not parts or (cap == SMALL and len(parts) > MOST_TOP):
            continue
        cuts = [capper.cap(sample.text) for capper in cappers]
        (plain, _), (missed, untrue) = (judged(sample, parts, cut) for cut in cuts)
        counts = {"files": 1, "parts": len(parts), "plain": len(plain), "mapped": len(missed), "untrue": len(untrue)}
        sums[sample.kind, sample.held_out].update(counts)
        if explain and (missed or untrue) and not sample.held_out:
            print(f"  {sample.name}: {len(missed)} of {len(parts)} missed {[p[:2] for p in missed[:3]]} {untrue[:1]}")
    for (kind, held_out), row in sorted(sums.items()):
        shares = [f"{1 - row[column] / row['parts']:.1%}" for column in ("plain", "mapped")]
        split = "held out" if held_out else "tuning"
        print(ROW.format(kind, f"{cap:,}", split, row["files"], row["parts"], *shares, row["untrue"]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/measure-maps", description=__doc__)
    parser.add_argument("folder", nargs="*", type=Path, help=f"searched for files that end in {' '.join(JUDGES)}")
    parser.add_argument("--git", action="append", default=[], type=Path, help="a repository to take diffs from")
    parser.add_argument("--explain", action="store_true", help="name what was missed, but not in held-out files")
    arguments = parser.parse_args()
    for folder in arguments.folder + arguments.git:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    print(ROW.format("kind", "cap", "split", "files", "parts", "head and tail", "mcpcap", "untrue lines"))
    for cap in SMALL, LARGE:
        sources = [files(arguments.folder, cap), *(diffs(repository, cap) for repository in arguments.git)]
        with (
            capper_with(max_tool_result_bytes=cap, notable_lines=False) as plain,
            capper_with(max_tool_result_bytes=cap, notable_lines=True) as mapping,
        ):
            try:
                report((sample for source in sources for sample in source), cap, [plain, mapping], arguments.explain)
            except subprocess.CalledProcessError as error:
                parser.error(f"git: {error.stderr.decode(errors='replace').strip()}")


if __name__ == "__main__":
    main()
