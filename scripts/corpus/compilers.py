"""gcc, cargo and go test."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.corpus.runs import Run, by_kind, causes_of_tests, kind_of
from scripts.corpus.workshop import REPORT, TOOLS, WORK, breaks, from_pypi, run, sample

C_MISSPELLING = {r"^(\s+)size_t (\w+) = ": r"\1size_t \2s = "}
_C_HEADER_SLIPS = {r"^\} (\w+);$": r"} \1s;", r"^typedef struct (\w+) \{": r"struct \1 {"}
_RUST_SLIPS = {" == ": " != ", "if !": "if ", r" \+ 1\b": " + 2"}
_GO_SLIPS = {" == ": " != ", "if !": "if ", r" ?\+ ?1\b": " + 2"}
_GO_COMPLAINT = re.compile(r"^\s+\w+_test\.go:\d+: (.+)|^(panic: .+)")
_GO = TOOLS / "go/bin/go"


def brotli() -> Path:
    return from_pypi("brotli", "1.1.0")


def gcc_errors(folder: Path, *arguments: str) -> list[tuple[str, str]]:
    report = run("gcc", "-fsyntax-only", "-fdiagnostics-format=json", *arguments, cwd=folder)
    found = [one for line in report.splitlines() if line.startswith("[") for one in json.loads(line)]
    messages = [one["message"] for one in found if "error" in one["kind"]]
    return [(kind_of(re.sub("[‘’]", "'", message)), message) for message in messages]


def _gcc(folder: Path, label: str, *flags: str) -> Iterator[Run]:
    arguments = "-Ic/include", *sorted(str(path.relative_to(folder)) for path in folder.glob("c/enc/[b-h]*.c"))
    errors = gcc_errors(folder, *arguments)
    output = run("gcc", "-fsyntax-only", *flags, *arguments, cwd=folder)
    yield Run(f"gcc-brotli{label}", output, by_kind(errors), len(errors), " ".join(["gcc", *flags]))


def gcc() -> Iterator[Run]:
    folder = brotli()
    headers = [folder / f"c/enc/{name}.h" for name in ("command", "params", "memory", "metablock", "block_splitter")]
    wide = breaks(headers, _C_HEADER_SLIPS, seed="gcc")
    narrow = breaks(folder.glob("c/enc/[b-h]*.c"), C_MISSPELLING, seed="gcc")
    warnings = "-Wall", "-Wextra", "-Wpadded", "-Wswitch-default", "-Wtraditional-conversion"
    yield from sample(wide, partial(_gcc, folder, ""), few=0, many=5, tries=10)
    yield from sample(narrow, partial(_gcc, folder, "-warnings", *warnings), few=4, many=0, tries=6)


def _crate() -> Path:
    """Debian's copy of a crate that depends on no other."""
    folder = WORK / "src/regex-syntax"
    if not folder.exists():
        downloads = WORK / "downloads/regex-syntax"
        downloads.mkdir(parents=True, exist_ok=True)
        run("apt-get", "download", "librust-regex-syntax-dev", cwd=downloads)
        run("dpkg", "--extract", next(downloads.glob("*.deb")), downloads)
        next(downloads.glob("usr/share/cargo/registry/*")).rename(folder)
    return folder


def _cargo_check(folder: Path) -> Iterator[Run]:
    report = run("cargo", "check", "--message-format=json", cwd=folder)
    found = [json.loads(line).get("message") for line in report.splitlines() if line.startswith("{")]
    errors = [(one["code"]["code"], one["message"]) for one in found if one and one["level"] == "error" and one["code"]]
    yield Run("cargo-check", run("cargo", "check", cwd=folder), by_kind(errors), len(errors), "cargo check")


def _cargo_test(folder: Path) -> Iterator[Run]:
    output = run("cargo", "test", "--lib", cwd=folder, seconds=240)
    binary = re.search(r"Running unittests .*\((.+)\)", output)
    if not binary:
        return
    unstable = {"RUSTC_BOOTSTRAP": "1"}
    report = run(folder / binary[1], "-Zunstable-options", "--format=json", cwd=folder, env=unstable)
    events = [json.loads(line) for line in report.splitlines() if line.startswith("{")]
    failures = [
        (event["name"], re.split(r"panicked at .*\n", event.get("stdout", ""))[-1])
        for event in events
        if event["type"] == "test" and event["event"] == "failed"
    ]
    yield Run("cargo-test", output, causes_of_tests(failures), len(failures), "cargo test --lib")


def cargo() -> Iterator[Run]:
    folder = _crate()
    types = {r"^pub (struct|enum) (Span|Ast|Position|Hir|ErrorKind)\b": r"pub \1 \2s"}
    methods = {r"^    fn (bump|char|span|pos|error)\(&self": r"    fn \1s(&self"}
    renamed = breaks(folder.glob("src/*/mod.rs"), types, seed="cargo")
    yield from sample(renamed, partial(_cargo_check, folder), few=1, many=3, tries=6)
    renamed = breaks([folder / "src/ast/parse.rs"], methods, seed="cargo")
    yield from sample([*renamed], lambda: _named("cargo-method", _cargo_check(folder)), few=0, many=1, tries=3)
    candidates = breaks([folder / "src/ast/parse.rs", folder / "src/hir/translate.rs"], _RUST_SLIPS, seed="cargo")
    yield from sample(candidates, partial(_cargo_test, folder), few=3, many=2, tries=9)


def _named(name: str, runs: Iterator[Run]) -> Iterator[Run]:
    return (one._replace(name=name) for one in runs)


def _go_test(package: str, original: Path, copy: Path) -> Iterator[Run]:
    # An overlay puts the broken copy in place of the file in Go's own library.
    overlay = REPORT.with_suffix(".overlay")
    overlay.write_text(json.dumps({"Replace": {str(original): str(copy)}}))
    command = _GO, "test", f"-overlay={overlay}", "-vet=off", "-timeout=20s"
    report = run(*command, "-json", package, seconds=600)
    events = [json.loads(line) for line in report.splitlines() if line.startswith("{")]
    failed = {event["Test"] for event in events if event["Action"] == "fail" and "Test" in event}
    failures = []
    for event in events:
        complaint = _GO_COMPLAINT.match(event.get("Output", ""))
        if complaint and (event.get("Test") in failed or complaint[2]):
            failures.append((event.get("Test", "").split("/")[0], complaint[1] or complaint[2]))
    if not failed:
        return
    # A complaint in Go is free text, so all are taken for comparisons. A panic is a cause of its own.
    causes = causes_of_tests([(name, "") for name, _ in failures if name])
    causes |= by_kind(("a panic" if said.startswith("panic: ") else "a comparison", said) for _, said in failures)
    count = len({name for name, _ in failures})
    name = f"go-{package.replace('/', '_')}"
    yield Run(name, run(*command, package), causes, count, f"go test {package}")
    yield Run(f"{name}-v", run(*command, "-v", package), causes, count, f"go test -v {package}")


def go() -> Iterator[Run]:
    library = Path(run(_GO, "env", "GOROOT").strip()) / "src"
    for package, file in ("text/template/parse", "lex.go"), ("encoding/xml", "xml.go"), ("net/url", "url.go"):
        original, copy = library / package / file, WORK / "src" / file
        copy.write_text(original.read_text())
        candidates = breaks([copy], _GO_SLIPS, seed="go")
        yield from sample(candidates, partial(_go_test, package, original, copy), few=2, many=1, tries=6)
