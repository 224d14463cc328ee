"""Runs real tools on real packages that are broken in one place, and writes their output and its causes to a folder."""

import argparse
import importlib
import json
import sys
from pathlib import Path

from scripts.corpus.runs import Run
from scripts.corpus.workshop import TOOLS, WORK

MODULES = {
    "python_tools": ["pytest", "unittest", "ruff", "mypy"],
    "node_tools": ["vitest", "node", "tsc", "eslint"],
    "compilers": ["gcc", "cargo", "go"],
    "installers": ["npm", "pip", "apt"],
    "logs": ["git", "nginx", "postgres"],
}
MODULE_OF = {tool: module for module, tools in MODULES.items() for tool in tools}


def without_local_paths(run: Run) -> Run:
    text = json.dumps(run)
    for path, plain in (WORK / "src", "/src"), (WORK, "/opt"), (TOOLS, "/opt"), (sys.base_prefix, "/usr"):
        text = text.replace(str(path), plain)
    return Run(*json.loads(text))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-corpus", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tools", nargs="*", choices=list(MODULE_OF), help="default: all")
    arguments = parser.parse_args()
    # Without these, pytest and mypy would look further up, and find this project's settings.
    (WORK / "pytest.ini").write_text("[pytest]\n")
    (WORK / "mypy.ini").write_text("[mypy]\n")
    for tool in arguments.tools or MODULE_OF:
        module = importlib.import_module(f"scripts.corpus.{MODULE_OF[tool]}")
        for run in map(without_local_paths, getattr(module, tool)()):
            # A report may word a cause otherwise than the output does, and no cut could show that one.
            unsaid = run.missing_from(run.output) if run.failures else []
            run = run._replace(causes={cause: signs for cause, signs in run.causes.items() if cause not in unsaid})
            if not run.is_long or (run.failures and not run.causes):
                print(f"{run.name}: left out, as it is short or states no cause", flush=True)
                continue
            run.save(arguments.folder / run.part)
            sizes = f"{len(run.output):,} characters, {run.failures} failures, {len(run.causes)} causes"
            print(f"{run.name}: {sizes}, and {len(unsaid)} that the output doesn't state", flush=True)


main()
