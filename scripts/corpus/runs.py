"""A tool's output with the causes that a reader must see, and how it is stored."""

import hashlib
import json
import lzma
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

PARTS = ("open", "held-back")
LONG_BYTES = 16_384
FEW_FAILURES = 10

# The start of a message is enough to know it by.
_MESSAGE_CHARS = 60
_KIND_WORDS = 5
# A shorter one, such as `{`, would be found by chance.
_LEAST_MESSAGE_CHARS = 6
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_COMPARISON = re.compile(r"assert|Failed: DID NOT", re.IGNORECASE)
_VALUE = re.compile(r"""\S+\(\)|'.*?('|$)|".*?("|$)|`.*?(`|$)|[(\[{<].*|\w*\d\w*""")

# For each distinct cause, the strings that show it. One of them in view is enough.
type Causes = dict[str, list[str]]


class Run(NamedTuple):
    name: str
    output: str
    causes: Causes
    failures: int
    how: str

    @property
    def tool(self) -> str:
        return self.name.split("-")[0]

    @property
    def part(self) -> str:
        held_back = hashlib.sha256(self.name.encode()).digest()[0] % 3 == 0
        return "held-back" if held_back else "open"

    @property
    def is_long(self) -> bool:
        return len(self.output.encode()) > LONG_BYTES

    def missing_from(self, text: str) -> list[str]:
        """The causes that a text doesn't show. White space and colour codes are ignored."""
        text = _squeeze(text)
        return [cause for cause, signs in self.causes.items() if not any(_squeeze(sign) in text for sign in signs)]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.txt").write_bytes(self.output.encode())
        facts = {"how": self.how, "failures": self.failures, "causes": self.causes}
        (folder / f"{self.name}.json").write_text(json.dumps(facts, indent=1) + "\n")


def load_runs(folder: Path) -> list[Run]:
    """Each NAME.json in a folder, with the output in NAME.txt or NAME.txt.xz."""
    runs = []
    for path in sorted(folder.glob("*.json")):
        plain = path.with_suffix(".txt")
        output = plain.read_bytes() if plain.exists() else lzma.decompress(path.with_suffix(".txt.xz").read_bytes())
        runs.append(Run(name=path.stem, output=output.decode(), **json.loads(path.read_text())))
    return runs


def _squeeze(text: str) -> str:
    return "".join(_COLOUR.sub("", text).split())


def opening(message: str) -> str:
    return message.strip().partition("\n")[0][:_MESSAGE_CHARS]


def kind_of(message: str) -> str:
    """What messages share when their values are ignored. Every comparison that failed is of one kind."""
    if _COMPARISON.match(message):
        return "a comparison"
    words = _VALUE.sub("_", message.strip().partition("\n")[0]).split()
    return " ".join(words[:_KIND_WORDS])


def by_kind(findings: Iterable[tuple[str, str]]) -> Causes:
    """Groups pairs of a kind, such as a compiler's error code, and a message."""
    messages = defaultdict(set)
    for kind, message in findings:
        if len(opening(message)) >= _LEAST_MESSAGE_CHARS:
            messages[kind].add(opening(message))
    return {kind: sorted(signs) for kind, signs in messages.items()}


def causes_of_tests(failures: list[tuple[str, str]]) -> Causes:
    """From pairs of a test's name and its message: each kind of message and, if few tests failed, each name."""
    causes = by_kind((kind_of(message), message) for _, message in failures)
    names = {name for name, _ in failures}
    if len(names) <= FEW_FAILURES:
        causes |= {f"test {name}": [opening(name)] for name in sorted(names)}
    return causes
