"""The shapes of result that are measured, and how to make one of any size.

A result is a list of pieces in which one block repeats, so a gigabyte costs neither time nor memory to serve.
"""

import base64
import itertools
import json
import lzma
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from pathlib import Path

from scripts.benchmark import real

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30
# Every result starts and ends with these words. The server puts a call's tag after them.
FIRST, LAST = "the-first-one", "the-last-one"
# Data repeats only beyond this size, so that the keys of a wide map are distinct wherever a peer parses it.
LONGEST_BLOCK = 41 * MB
# Enough random items that a megabyte of them has no period.
POOL = 10_000
WORDS = "alpha build cache deploy event fetch graph host index job kernel layer merge node order parse queue".split()  # noqa: SIM905

# Only a map can show these, since they lie in the middle.
RARE_LINE, MIDDLE_TITLE = "rotating signing keys", "the middle ticket"

# The members of a result, with @ for the data.
TEXT = '"content":[{"type":"text","text":"@"}]'
STRUCTURED = '"content":[{"type":"text","text":"See structuredContent."}],"structuredContent":@'

compact = partial(json.dumps, separators=(",", ":"))


def escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


@dataclass(frozen=True)
class Shape:
    """The data is `opening`, then as many of `items` as the size asks for, then `closing`."""

    items: Callable[[], Iterable[str]]
    opening: str = FIRST + "\n"
    closing: str = LAST + "\n"
    members: str = TEXT
    # The share of the cap that a right cut uses at the least.
    fill: float = 0.8
    # Whether it is rows in text, which mcpcap reads for their digest while a peer only slices them.
    is_rows_in_text: bool = False
    # False for several JSON values back to back.
    is_one_value: bool = True

    @property
    def in_string(self) -> bool:
        return '"@"' in self.members

    @property
    def is_json_text(self) -> bool:
        return self.in_string and self.is_one_value and self.opening.startswith("{")

    def pieces(self, size: int) -> list[bytes]:
        """The members of a result that takes about `size` bytes on the wire."""
        encode = escaped if self.in_string else str
        before, *afters = self.members.split("@")
        share = size // len(afters)
        repeats = math.ceil(share / LONGEST_BLOCK)
        block = bytearray()
        for item in itertools.cycle(self.items()):
            block += encode(item).encode()
            if len(block) >= share // repeats:
                break
        data = [encode(self.opening).encode(), *[bytes(block)] * repeats, encode(self.closing).encode()]
        return [before.encode(), *(piece for after in afters for piece in [*data, after.encode()])]


def log_lines(level: str = "INFO") -> Iterator[str]:
    for n in itertools.count():
        yield f"12:{n // 60 % 60:02}:{n % 60:02} {level} worker-{n % 8} {WORDS[n % 17]} src/u_{n}.c in {n % 977} ms\n"


def real_log_lines(path: Path) -> Iterator[str]:
    """Every seventh log first, and so on, since neighbours in the file come from one repository."""
    with lzma.open(path) as file:
        records = file.readlines()
    for start in range(7):
        for record in records[start::7]:
            yield from json.loads(record)["log"].splitlines(keepends=True)


def cjk_lines() -> Iterator[str]:
    rng = random.Random(1)
    for _ in range(POOL):
        yield "".join(chr(rng.randrange(0x4E00, 0x9FA0)) for _ in range(rng.randrange(10, 60))) + "。\n"


def regular_rows() -> Iterator[str]:
    for n in itertools.count():
        yield f'{{"id":{n},"name":"user {n}","city":"{WORDS[n % 17]}","score":{n % 1000}.5,"tags":["a","b"]}},'


def irregular_rows(dump: Callable[[object], str] = compact) -> Iterator[str]:
    """Rows that differ in keys and depth, with quotes, brackets and commas inside their strings."""
    rng = random.Random(2)
    phrases = [*WORDS, 'said "no"', "[1, 2]", "{x}", "C:\\tmp", "two\nlines", "café"]

    def record(depth: int) -> dict[str, object]:
        return {key: value(depth + 1) for key in rng.sample(WORDS, rng.randrange(1, 7))}

    def value(depth: int) -> object:
        roll = rng.random() * (1 if depth < 3 else 0.75)
        if roll < 0.4:
            return " ".join(rng.choices(phrases, k=rng.randrange(1, 8)))
        if roll < 0.75:
            return rng.choice([rng.randrange(10**6), round(roll * 100, 2), None, True])
        return record(depth) if roll < 0.87 else [value(depth + 1) for _ in range(rng.randrange(5))]

    for _ in range(POOL):
        yield dump(record(0)) + ","


def map_entries() -> Iterator[str]:
    for n in itertools.count():
        yield f'"packages/{WORDS[n % 17]}-{n}":{{"version":"{n % 9}.{n % 31}.0","size":{n * 37 % 99991}}},'


def text_block(text: str) -> str:
    return compact({"type": "text", "text": text})


def text_blocks() -> Iterator[str]:
    for lines in itertools.batched(log_lines(), 8):
        yield text_block("".join(lines)) + ","


def base64_runs() -> Iterator[str]:
    rng = random.Random(3)
    for _ in range(POOL):
        yield base64.b64encode(rng.randbytes(768)).decode()


def table(rows: Callable[[], Iterable[str]], members: str, fill: float = 0.8) -> Shape:
    return Shape(
        rows, f'{{"rows":[{{"id":"{FIRST}"}},', f'{{"id":"{LAST}"}}],"cursor":"next"}}', members, fill, members == TEXT
    )


BUILT_IN = {
    "log": Shape(log_lines),
    "error-log": Shape(partial(log_lines, "ERROR")),
    "cjk": Shape(cjk_lines),
    # What a Python SDK server makes of a returned string.
    "log-twice": Shape(log_lines, members=TEXT + ',"structuredContent":{"result":"@"}'),
    "log-in-json": Shape(lambda: map(escaped, log_lines()), f'{{"stdout":"{FIRST}\\n', f'{LAST}\\n","status":1}}'),
    "rows": table(regular_rows, STRUCTURED),
    "rows-text": table(regular_rows, TEXT),
    "irregular": table(irregular_rows, STRUCTURED),
    "irregular-text": table(irregular_rows, TEXT),
    "indented-text": table(partial(irregular_rows, partial(json.dumps, indent=2)), TEXT),
    "map": Shape(map_entries, f'{{"from":"{FIRST}","map":{{', f'"z":0}},"to":"{LAST}"}}', STRUCTURED),
    "blocks": Shape(text_blocks, text_block(FIRST) + ",", text_block(LAST), '"content":[@]'),
    "image": Shape(
        base64_runs,
        text_block(FIRST) + ',{"type":"image","mimeType":"image/png","data":"',
        '"},' + text_block(LAST),
        '"content":[@]',
        fill=0,
    ),
}
REAL = {
    "code": Shape(real.code, f"# {FIRST}\n", f"# {LAST}\n"),
    "markdown": Shape(real.markdown),
    "diff": Shape(real.diff),
    "csv": Shape(real.csv, f"path,hash,size\n{FIRST},,\n", f"{LAST},,\n", is_rows_in_text=True),
    "lock-file": Shape(
        real.lock_file,
        f'{{\n  "name": "{FIRST}",\n  "packages": {{\n',
        f'    "last": {{"name": "{LAST}"}}\n  }}\n}}\n',
        is_rows_in_text=True,
    ),
}
if real.SNAPSHOT.exists():
    REAL["snapshot"] = Shape(real.snapshot, f"### Page {FIRST}\n```yaml\n", f"```\n{LAST}\n")


def person(number: int, note: str = "none") -> dict[str, object]:
    """A row for every notation. It has one @, by which rows are counted, and its note is its last field."""
    city, score = WORDS[number % 17], number % 1000 + 0.5
    return {"id": number, "email": f"user{number}@example.com", "city": city, "score": score, "note": note}


def notation(
    write: Callable[[dict[str, object]], str], before: str = "", between: str = "", after: str = "", **options: object
) -> Shape:
    """The first row has the id 0 and the last -1, and their notes are the first and the last words."""
    return Shape(
        lambda: (write(person(number)) + between for number in itertools.count(1)),
        opening=before + write(person(0, FIRST)) + between,
        closing=write(person(-1, LAST)) + after,
        is_rows_in_text=True,
        **options,
    )


def aligned(cells: Iterable[object]) -> str:
    return "{:<10}{:<28}{:<10}{:<9}{}\n".format(*cells)


def yaml_item(row: dict[str, object]) -> str:
    return "- " + "  ".join(f"{name}: {value}\n" for name, value in row.items())


def xml_element(row: dict[str, object]) -> str:
    children = "".join(f"<{name}>{value}</{name}>" for name, value in row.items() if name != "id")
    return f'  <person id="{row["id"]}">{children}</person>\n'


def varied_log_lines() -> Iterator[str]:
    """Lines of about 300 shapes, some far more often than others, and one of its own in every 5,000."""
    rng = random.Random(4)
    events = [f"{verb} {noun}" for verb in WORDS for noun in WORDS]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(events) + 1)))
    for n in itertools.count():
        event = RARE_LINE if n % 5000 == 4999 else rng.choices(events, cum_weights=weights)[0]
        clock = f"12:{n // 60 % 60:02}:{n % 60:02}"
        yield f"{clock} INFO worker-{n % 8} {event} id={rng.getrandbits(32):08x} in {n % 977} ms\n"


def named_items() -> Iterator[str]:
    """Tickets of about 2 KB, so that a megabyte of them is few enough to have an index."""
    rng = random.Random(5)
    for n in itertools.count():
        title = MIDDLE_TITLE if n == 250 else f"{' '.join(rng.sample(WORDS, 3))} {n}"
        fields = {"title": title, "status": {"name": WORDS[n % 3]}, "body": " ".join(rng.choices(WORDS, k=340))}
        yield compact({"id": 10_000 + n, "fields": fields}) + ","


def ragged_arrays() -> Iterator[str]:
    """Most are tiny, and one in 500 is wide."""
    for n in itertools.count():
        yield compact([n % 10] * (64 if n % 500 == 0 else n % 3)) + ","


NOTATIONS = {
    "python-rows": notation(lambda row: repr(row | {"score": Decimal(str(row["score"]))}), "[", ", ", "]"),
    "aligned": notation(lambda row: aligned(row.values()), before=aligned(map(str.upper, person(0)))),
    "cells": notation(
        lambda row: compact(list(row.values())), f'{{"columns":{compact(list(person(0)))},"rows":[', ",", "]}"
    ),
    "row-blocks": notation(lambda row: text_block(json.dumps(row, indent=2)), between=",", members='"content":[@]'),
    "json-stream": notation(lambda row: json.dumps(row, indent=2) + "\n", is_one_value=False),
    "yaml": notation(yaml_item),
    "xml": notation(xml_element, before='<?xml version="1.0"?>\n<people>\n', after="</people>\n"),
}
MAPS = {"varied-log": Shape(varied_log_lines), "named-items": table(named_items, TEXT)}
# Very many values for their bytes.
DENSE = {
    "ragged": Shape(ragged_arrays, f'{{"rows":[["{FIRST}"],', f'["{LAST}"]]}}'),
    "wide-then-numbers": Shape(
        lambda: (f"{n % 10}," for n in itertools.count()),
        '{"rows":[' + compact({f"k{n}": n for n in range(63)} | {"id": FIRST}) + ",",
        f'"{LAST}"]}}',
    ),
}
# These have sections of their own, and so are in none of the summary's means.
SPECIAL = NOTATIONS | MAPS | DENSE
# Not a fair shape to compare on: gzip shrinks it a thousandfold.
BOMB = Shape(lambda: ["x" * KB])


def file_shapes(path: Path) -> dict[str, Shape]:
    """Whole copies of a file, as text. Copies of a JSON file form an array, sent both as text and as structure."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        value = json.loads(text)
    except ValueError:
        return {path.name: Shape(lambda: [text + "\n"], fill=0)}
    return {
        path.name: table(lambda: [compact(value) + ","], STRUCTURED, fill=0),
        f"{path.name}-text": table(lambda: [text + ","], TEXT, fill=0),
    }


@cache
def catalogue(logs: Path | None = None, files: Sequence[Path] = ()) -> dict[str, Shape]:
    # Without its colour codes and progress bars, a small log may be far below the cap.
    real_log = {"real-log": Shape(partial(real_log_lines, logs), fill=0.3)} if logs else {}
    from_files = {name: shape for path in files for name, shape in file_shapes(path).items()}
    return real_log | REAL | BUILT_IN | SPECIAL | from_files
