"""Fetches real packages, breaks them in one place, and runs tools on them."""

import os
import random
import re
import signal
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from scripts.corpus.runs import FEW_FAILURES, Run

ROOT = Path(__file__).resolve().parents[2]
TOOLS = (ROOT / ".tools").resolve()
WORK = TOOLS / "corpus"
PYTHON = WORK / "python/bin/python"
NODE_BIN = WORK / "node_modules/.bin"
REPORT = WORK / f"report-{os.getpid()}"

# Tools change their output when they see these.
_TELLING = re.compile(r"CI$|CLAUDE|AI_AGENT|CODEX|GITHUB_|FORCE_COLOR|NO_COLOR|PYTHONPATH|COLUMNS")
_ENVIRONMENT = {name: value for name, value in os.environ.items() if not _TELLING.match(name)} | {
    "PYTHONDONTWRITEBYTECODE": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "GOTOOLCHAIN": "local",
    "GOPROXY": "off",
    "CGO_ENABLED": "0",
    "CARGO_NET_OFFLINE": "true",
    "LC_ALL": "C.UTF-8",
}
_COMMENT = re.compile(r"\s*(#|//|/?\*|>>>|\.\.\.)")


def run(*command: str | Path, cwd: Path = WORK, env: dict[str, str] | None = None, seconds: int = 900) -> str:
    """Output and errors together, as an agent's shell gives them. Raises TimeoutExpired if a break made a loop."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=_ENVIRONMENT | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            return process.communicate(timeout=seconds)[0].decode(errors="replace")
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def _unpacked(name: str, download: Callable[[Path], str]) -> Path:
    folder = WORK / "src" / name
    if not folder.exists():
        downloads = WORK / "downloads" / name
        downloads.mkdir(parents=True, exist_ok=True)
        said = download(downloads)
        archive = next(downloads.glob("*gz"), None)
        if archive is None:
            sys.exit(f"build-corpus: can't fetch {name}:\n{said}")
        with tarfile.open(archive) as tar:
            tar.extractall(downloads / "files", filter="data")
        folder.parent.mkdir(exist_ok=True)
        next((downloads / "files").iterdir()).rename(folder)
    return folder


def from_pypi(name: str, version: str) -> Path:
    command = PYTHON, "-m", "pip", "download", "--no-deps", "--no-binary", name, f"{name}=={version}"
    return _unpacked(name, lambda folder: run(*command, cwd=folder))


def from_npm(name: str, version: str) -> Path:
    return _unpacked(name, lambda folder: run("npm", "pack", f"{name}@{version}", cwd=folder))


class Break(NamedTuple):
    path: Path
    number: int
    line: str

    def __str__(self) -> str:
        return f"{self.path.name}:{self.number} became `{self.line.strip()}`"

    def text(self) -> str:
        lines = self.path.read_text().split("\n")
        lines[self.number - 1] = self.line
        return "\n".join(lines)

    @contextmanager
    def made(self) -> Iterator[None]:
        whole = self.path.read_bytes()
        self.path.write_text(self.text())
        try:
            yield
        finally:
            self.path.write_bytes(whole)


def breaks(files: Iterable[Path], slips: dict[str, str], *, seed: str) -> list[Break]:
    """Every way to make one of these slips, each a pattern and its replacement, in a seeded order."""
    found = []
    for path in sorted(files):
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if _COMMENT.match(line) and not line.startswith("#include"):
                continue
            for pattern, replacement in slips.items():
                if re.search(pattern, line):
                    found.append(Break(path, number, re.sub(pattern, replacement, line, count=1)))
    random.Random(seed).shuffle(found)
    return found


def sample(
    candidates: list[Break], attempt: Callable[[], Iterable[Run]], *, few: int, many: int, tries: int
) -> Iterator[Run]:
    """Tries one break after another, until enough have given a long run with few failures, and with many."""
    wanted = {"few": few, "many": many}
    for number, candidate in enumerate(candidates[:tries]):
        if not any(wanted.values()):
            return
        try:
            with candidate.made():
                runs = [one for one in attempt() if one.failures and one.is_long]
        except subprocess.TimeoutExpired:
            continue
        if not runs:
            continue
        amount = "few" if runs[0].failures <= FEW_FAILURES else "many"
        if wanted[amount]:
            wanted[amount] -= 1
            for one in runs:
                yield one._replace(name=f"{one.name}-{amount}{number}", how=f"{one.how}, where {candidate}")
