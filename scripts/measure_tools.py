"""Prints the share of real tools' runs whose every distinct cause is in view after a cut, and how many are called code.

scripts/build-corpus makes the folder.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from mcpcap import Capper
from scripts.capping import capper_with
from scripts.corpus.runs import PARTS, Run, load_runs


class Limit(NamedTuple):
    size: int
    is_error: bool

    def capper(self):
        if self.is_error:
            return capper_with(max_error_bytes=self.size)
        return capper_with(max_tool_result_bytes=self.size)


# What Claude Code's results are cut to, and its limit for errors.
LIMITS = [Limit(16_384, is_error=False), Limit(11_000, is_error=True)]
# A marker counts definitions only in what it takes for source code.
_CALLED_CODE = re.compile(r"\[\.\.\. [^\n]* truncated \([^\n]*?\d definitions?\b")
_ROW = "{:>6}  {:<9} {:>4} {:>19} {:>18}"


class Verdict(NamedTuple):
    run: Run
    missing: list[str]
    called_code: bool


def judge(run: Run, capper: Capper, limit: Limit) -> Verdict:
    result = capper.cap({"content": [{"type": "text", "text": run.output}], "isError": limit.is_error})
    shown = "\n".join(block["text"] for block in result["content"])
    if len(shown.encode()) > limit.size:
        raise SystemExit(f"measure-tools: the cut of {run.name} is over the cap of {limit.size:,}")
    return Verdict(run, missing=run.missing_from(shown), called_code=bool(_CALLED_CODE.search(shown)))


def explain(verdicts: list[Verdict]) -> None:
    runs = Counter(verdict.run.tool for verdict in verdicts)
    whole = Counter(verdict.run.tool for verdict in verdicts if not verdict.missing)
    print("    " + ", ".join(f"{tool} {whole[tool]}/{count}" for tool, count in runs.items()))
    for run, missing, called_code in verdicts:
        if called_code:
            print(f"    {run.name} is called source code")
        if missing:
            examples = " | ".join(run.causes[cause][0] for cause in missing[:3])
            print(f"    {run.name} lacks {len(missing)} of {len(run.causes)}: {examples}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/measure-tools", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--explain", action="store_true", help="list the misses, in the open part only")
    arguments = parser.parse_args()
    parts = {part: load_runs(arguments.folder / part) for part in PARTS}
    if not any(parts.values()):
        parser.error(f"{arguments.folder} holds no runs. Make them with scripts/build-corpus.")
    print(_ROW.format("cap", "part", "runs", "every cause in view", "called source code"))
    for limit in LIMITS:
        for part, runs in parts.items():
            with limit.capper() as capper:
                verdicts = [judge(run, capper, limit) for run in runs]
            whole = sum(not verdict.missing for verdict in verdicts)
            share = f"{whole / len(runs):.1%}" if runs else "-"
            called_code = sum(verdict.called_code for verdict in verdicts)
            print(_ROW.format(f"{limit.size:,}", part, len(runs), share, called_code), flush=True)
            if arguments.explain and part == "open":
                explain(verdicts)


if __name__ == "__main__":
    main()
