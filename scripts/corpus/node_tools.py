"""vitest, node --test, tsc and eslint."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.corpus.runs import Run, by_kind, causes_of_tests
from scripts.corpus.workshop import NODE_BIN, REPORT, WORK, breaks, from_npm, run, sample

SLIPS = {
    " === ": " !== ",
    r"if \(!": "if (",
    r"^(\s+)return \w+;?$": r"\1return undefined",
    r"(?<=[ (])this\.(\w+)\(": r"this.\1s(",
}
_NODE_REPORTER = """
export default async function* (events) {
  for await (const { type, data } of events) {
    const error = data?.details?.error;
    if (type !== "test:fail" || error.failureType === "subtestsFailed") continue;
    yield JSON.stringify([data.name, error.cause?.name ?? "Error", error.cause?.message ?? error.message]) + "\\n";
  }
}
"""
_ESLINT_CONFIG = """
import js from "@eslint/js";
import globals from "globals";
export default [js.configs.recommended, { languageOptions: { globals: %s }, rules: %s }];
"""
_TSC_ERROR = re.compile(r"error (TS\d+): (.*)")


def _zod() -> Path:
    return from_npm("zod", "4.6.7")


def _router() -> Path:
    return from_npm("find-my-way", "9.11.0")


def _vitest(folder: Path, reporter: str) -> Iterator[Run]:
    REPORT.write_text('{"testResults": []}')
    # Without isolation the output is the same, in a fifth of the time.
    flags = "--no-isolate", "--maxWorkers=1", f"--reporter={reporter}", "--reporter=json", f"--outputFile.json={REPORT}"
    output = run(NODE_BIN / "vitest", "run", "src/v3", *flags, cwd=folder, seconds=240)
    failures = [
        (test["title"], message)
        for file in json.loads(REPORT.read_text())["testResults"]
        for test in file["assertionResults"]
        for message in test["failureMessages"]
    ]
    how = f"vitest run --reporter={reporter}"
    yield Run(f"vitest-{folder.name}-{reporter}", output, causes_of_tests(failures), len(failures), how)


def vitest() -> Iterator[Run]:
    folder = _zod()
    alias = {"zod/v3": str(folder / "src/v3/index.ts")}
    (folder / "vitest.config.mjs").write_text(f"export default {json.dumps({'resolve': {'alias': alias}})}")
    candidates = breaks([folder / "src/v3/types.ts"], SLIPS, seed="vitest")
    yield from sample(candidates, partial(_vitest, folder, "default"), few=2, many=4, tries=14)
    yield from sample(candidates[14:], partial(_vitest, folder, "verbose"), few=3, many=1, tries=5)


def _node_test(folder: Path) -> Iterator[Run]:
    reporter, tap = WORK / "reporter.mjs", REPORT.with_suffix(".tap")
    reporter.write_text(_NODE_REPORTER)
    flags = ["--test-isolation=none"]
    for name, destination in ("spec", "stdout"), ("tap", tap), (reporter, REPORT):
        flags += [f"--test-reporter={name}", f"--test-reporter-destination={destination}"]
    output = run("node", "--test", *flags, "test/*.test.js", cwd=folder, seconds=120)
    found = [json.loads(line) for line in REPORT.read_text().splitlines()]
    # TAP gives an error's class and its message on separate lines, so the class only tells the kind.
    causes = causes_of_tests([(name, f"{kind}: {message}") for name, kind, message in found])
    causes = {cause: [re.sub(r"^\w*Error: ", "", sign) for sign in signs] for cause, signs in causes.items()}
    yield Run(f"node-{folder.name}", output, causes, len(found), "node --test")
    yield Run(f"node-{folder.name}-tap", tap.read_text(), causes, len(found), "node --test --test-reporter=tap")


def node() -> Iterator[Run]:
    folder = _router()
    candidates = breaks([folder / "index.js", *folder.glob("lib/*.js")], SLIPS, seed="node")
    yield from sample(candidates, partial(_node_test, folder), few=3, many=3, tries=14)


def _tsc(folder: Path, label: str, *flags: str) -> Iterator[Run]:
    command = NODE_BIN / "tsc", "--project", "corpus.json"
    # tsc has no other report than its plain lines.
    plain = run(*command, cwd=folder)
    errors = _TSC_ERROR.findall(plain)
    output = run(*command, *flags, cwd=folder) if flags and errors else plain
    yield Run(f"tsc-{folder.name}{label}", output, by_kind(errors), len(errors), " ".join(["tsc", *flags]))


def tsc() -> Iterator[Run]:
    folder = from_npm("rxjs", "7.8.2")
    options = {"strict": True, "noEmit": True, "lib": ["esnext", "dom"], "types": [], "skipLibCheck": True}
    (folder / "corpus.json").write_text(json.dumps({"compilerOptions": options, "files": ["src/index.ts"]}))
    core = [folder / f"src/internal/{name}.ts" for name in ("Observable", "Subscriber", "Subscription", "util/lift")]
    core.append(folder / "src/internal/operators/OperatorSubscriber.ts")
    slips = {r"^export (class \w+)": r"\1", r"^(export class \w+)<T>": r"\1", r"^(export function \w+)": r"\1s"}
    wide = breaks(core, slips, seed="tsc")
    narrow = breaks(folder.glob("src/internal/operators/*.ts"), {r"\.subscribe\(": ".subscribes("}, seed="tsc")
    yield from sample(wide, partial(_tsc, folder, ""), few=0, many=4, tries=10)
    yield from sample(wide[::-1], partial(_tsc, folder, "-pretty", "--pretty"), few=0, many=2, tries=5)
    yield from sample(narrow, partial(_tsc, folder, "-files", "--explainFiles"), few=2, many=0, tries=3)


def _eslint(folder: Path, label: str, *, known_globals: str, rules: dict[str, str]) -> Iterator[Run]:
    (folder / "corpus.config.mjs").write_text(_ESLINT_CONFIG % (known_globals, json.dumps(rules)))
    command = NODE_BIN / "eslint", "--config", "corpus.config.mjs", "index.js", "lib", "test"
    run(*command, "--format=json", f"--output-file={REPORT}", cwd=folder)
    errors = [
        (finding["ruleId"] or "syntax", finding["message"].rstrip("."))
        for file in json.loads(REPORT.read_text())
        for finding in file["messages"]
        if finding["severity"] == 2
    ]
    yield Run(f"eslint-{folder.name}-{label}", run(*command, cwd=folder), by_kind(errors), len(errors), "eslint")


def eslint() -> Iterator[Run]:
    folder = _router()
    candidates = breaks(folder.glob("lib/*.js"), {r"^(\s+)let ": r"\1const ", r"^(\s+)const ": r"\1"}, seed="eslint")
    style = ["no-magic-numbers", "curly", "no-plusplus", "no-param-reassign", "no-shadow", "prefer-template"]
    lenient = dict.fromkeys([*style, "no-unused-vars"], "warn")
    warnings = partial(_eslint, folder, "warnings", known_globals="globals.node", rules=lenient)
    errors = partial(_eslint, folder, "errors", known_globals="{}", rules=dict.fromkeys(style, "error"))
    yield from sample(candidates, warnings, few=3, many=0, tries=4)
    yield from sample(candidates[4:], errors, few=0, many=3, tries=3)
