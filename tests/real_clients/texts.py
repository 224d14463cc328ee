"""What the server is asked to give, and what each client was measured to show whole."""

import bisect
import json
from dataclasses import dataclass
from math import inf

FIRST, LAST = "The first line", "The last line"
LINES = {
    "latin": "the quick brown fox jumps over a lazy dog, and then it does so once again",
    "chinese": "天地玄黄宇宙洪荒日月盈昃辰宿列张寒来暑往秋收冬藏闰余成岁律吕调阳",
    "short lines": "",
}


@dataclass(frozen=True)
class OwnLimit:
    size: float = inf
    chars: float = inf
    lines: float = inf
    shows: str = "content"
    """What it shows, and so counts, of a result with both copies: `content`, `structured`, `both` or all as `json`."""

    def copy(self, text, tool):
        """As the model is shown it."""
        structured = {"structuredContent": {"result": text}} if tool == "read_twice" else {}
        if self.shows == "json":
            return compact({"content": [{"type": "text", "text": text}], **structured, "isError": False})
        if structured and self.shows == "structured":
            return compact({"result": text})
        if structured and self.shows == "both":
            return compact({"result": text}) + "\n" + text
        return text

    def load(self, copy):
        return max(len(copy.encode()) / self.size, len(copy) / self.chars, (copy.count("\n") + 1) / self.lines)

    def text_at(self, load, kind, tool):
        """The longest text of this kind that takes no more than this part of the limit, or of mcpcap's own cap."""

        def load_of(count, padding=0):
            copy = self.copy(numbered(kind, count, padding), tool)
            return max(self.load(copy), len(copy.encode()) / CAP)

        count = bisect.bisect(range(30_000), load, key=load_of) - 1
        # One line can be more than 0.5% of a small limit.
        padding = bisect.bisect(range(100), load, key=lambda padding: load_of(count, padding)) - 1
        return numbered(kind, count, padding)


CAP = 128 * 1024
OWN_LIMITS = {
    "claude": OwnLimit(chars=50_000, shows="structured"),
    "codex": OwnLimit(size=48_000, shows="structured"),
    "gemini": OwnLimit(size=65_536, chars=40_000),
    "opencode": OwnLimit(size=51_200, lines=2000),
    "crush": OwnLimit(),
    "cline": OwnLimit(chars=8000, shows="json"),
    "qwen": OwnLimit(chars=28_000, shows="both"),
}


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def numbered(kind, count, padding=0):
    """No two lines are alike, so that a missing one shows."""
    return "\n".join([FIRST + "." * padding, *(f"{number} {LINES[kind]}".strip() for number in range(count)), LAST])


def large(kind):
    """About 300 KB."""
    return numbered(kind, 300_000 // (len(LINES[kind].encode()) + 6))
