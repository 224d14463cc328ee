"""pytest, unittest, ruff and mypy."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from scripts.corpus.runs import Run, by_kind, causes_of_tests
from scripts.corpus.workshop import PYTHON, REPORT, breaks, from_pypi, run, sample

SLIPS = {
    " == ": " != ",
    " is None": " is not None",
    "if not ": "if ",
    r"^(\s+)return \w+$": r"\1return None",
    r"(?<=[ (])self\.(\w+)\(": r"self.\1s(",
    r" \+ 1\b": " + '1'",
}
LOST_IMPORT = {r"^(import \w+|from [\w.]+ import [\w, ]+)$": ""}

# `python -m unittest`, which also writes down what failed.
_UNITTEST = """
import json, sys, traceback, unittest
failures = []
class Result(unittest.TextTestResult):
    def _exc_info_to_string(self, error, test):
        failures.append((str(test).split()[0], traceback.format_exception_only(error[1])[0]))
        return super()._exc_info_to_string(error, test)
unittest.TextTestRunner.resultclass = Result
report = sys.argv.pop(1)
unittest.main(module=None, exit=False)
json.dump(failures, open(report, "w"))
"""


def _sqlparse() -> Path:
    return from_pypi("sqlparse", "0.6.1")


def _toolz() -> Path:
    return from_pypi("toolz", "1.2.0")


def _click() -> Path:
    return from_pypi("click", "8.5.1")


def _pyflakes() -> Path:
    return from_pypi("pyflakes", "3.4.0")


def _pytest(folder: Path, label: str, *arguments: str) -> Iterator[Run]:
    REPORT.unlink(missing_ok=True)
    environment = {"PYTHONPATH": f"{folder}/src:{folder}"}
    output = run(PYTHON, "-m", "pytest", f"--junitxml={REPORT}", *arguments, cwd=folder, env=environment, seconds=120)
    if not REPORT.exists():
        return
    failures = [
        (case.attrib["name"], failure.attrib["message"])
        for case in ElementTree.parse(REPORT).iter("testcase")
        for failure in case.findall("failure")
    ]
    causes = causes_of_tests(failures)
    how = " ".join(["pytest", *arguments])
    yield Run(f"pytest-{folder.name}{label}", output, causes, len(failures), how)
    in_xml = {
        cause: sorted({form for sign in signs for form in (sign, escape(sign), escape(sign, {'"': "&quot;"}))})
        for cause, signs in causes.items()
    }
    yield Run(f"junit-{folder.name}{label}", REPORT.read_text(), in_xml, len(failures), f"{how} --junitxml")


def pytest() -> Iterator[Run]:
    sqlparse, toolz, click = _sqlparse(), _toolz(), _click()
    click_tests = [f"tests/test_{name}.py" for name in ("basic", "arguments", "commands", "context", "formatting")]
    sqlparse_tests = [f"tests/test_{name}.py" for name in ("format", "grouping", "parse", "split", "tokenize")]
    for folder, files, tests in [
        (sqlparse, sqlparse.glob("sqlparse/[efs]*/*.py"), sqlparse_tests),
        (click, [click / "src/click/core.py", click / "src/click/parser.py"], click_tests),
        (toolz, [toolz / "toolz/functoolz.py"], ["toolz"]),
    ]:
        candidates = breaks(files, SLIPS, seed="pytest")
        yield from sample(candidates, partial(_pytest, folder, "", *tests), few=2, many=3, tries=14)
        yield from sample(candidates[14:], partial(_pytest, folder, "-v", "-v", *tests), few=2, many=1, tries=6)


def _unittest(folder: Path, *arguments: str) -> Iterator[Run]:
    REPORT.write_text("[]")
    output = run(PYTHON, "-c", _UNITTEST, REPORT, "discover", *arguments, cwd=folder, seconds=120)
    failures = json.loads(REPORT.read_text())
    name = f"unittest-{folder.name}{''.join(arguments)}"
    yield Run(name, output, causes_of_tests(failures), len(failures), " ".join(["python -m unittest", *arguments]))


def unittest() -> Iterator[Run]:
    folder = _pyflakes()
    candidates = breaks([folder / "pyflakes/checker.py"], SLIPS, seed="unittest")
    yield from sample(candidates, partial(_unittest, folder), few=2, many=4, tries=12)
    yield from sample(candidates[12:], partial(_unittest, folder, "-v"), few=4, many=1, tries=10)


def _ruff(folder: Path, target: str) -> Iterator[Run]:
    command = PYTHON.with_name("ruff"), "check", "--isolated", "--no-cache", target
    run(*command, "--output-format=json", f"--output-file={REPORT}", cwd=folder)
    findings = [(finding["code"], finding["message"]) for finding in json.loads(REPORT.read_text())]
    yield Run(f"ruff-{folder.name}", run(*command, cwd=folder), by_kind(findings), len(findings), "ruff check")


def ruff() -> Iterator[Run]:
    for folder, target in (_sqlparse(), "."), (_toolz(), "toolz"), (_click(), "src"), (_pyflakes(), "pyflakes"):
        candidates = breaks((folder / target).rglob("*.py"), LOST_IMPORT, seed="ruff")
        yield from sample(candidates, partial(_ruff, folder, target), few=1, many=2, tries=20)


def _mypy(folder: Path, *arguments: str) -> Iterator[Run]:
    command = PYTHON.with_name("mypy"), *arguments
    output = run(*command, cwd=folder)
    report = run(*command, "--output=json", "--cache-dir=.mypy_json", cwd=folder)
    findings = [json.loads(line) for line in report.splitlines() if line.startswith("{")]
    errors = [(finding["code"], finding["message"]) for finding in findings if finding["severity"] == "error"]
    yield Run(f"mypy-{folder.name}", output, by_kind(errors), len(errors), " ".join(["mypy", *arguments]))


def mypy() -> Iterator[Run]:
    sqlparse, toolz, click = _sqlparse(), _toolz(), _click()
    for folder, files, arguments in [
        (sqlparse, sqlparse.glob("sqlparse/*.py"), ["--strict", "sqlparse"]),
        (toolz, toolz.glob("toolz/*.py"), ["--check-untyped-defs", "toolz"]),
        (click, [click / "src/click/core.py"], ["src"]),
    ]:
        slips = {"^import typing as t$": "", "^from __future__.*": ""} if folder == click else LOST_IMPORT
        candidates = breaks(files, slips, seed="mypy")
        yield from sample(candidates, partial(_mypy, folder, *arguments), few=0, many=2, tries=3)
