"""Random tables in every notation, ways to damage them, and what other parsers make of the result."""

import ast
import csv
import datetime
import io
import json
import pprint
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import NamedTuple
from xml.etree import ElementTree

import yaml

from tests.support.tables import delimited, markdown

# Each row has one, so that a row which is lost or comes twice shows in any notation.
ROW_NAME = re.compile(r"crate-\d+-x")
PLAIN_NOTES = ["plain", "two words", "Zürich"]
AWKWARD_NOTES = ["a, b; c", 'say "hi"', "it's", "x|y", "}, {", "<b>&", "- a: b", "\\", "1+", "two\nlines", "---", ""]
STRAYS = [*"\0\r\n\t \"'\\,;|+-#:&*<>[]{}()7é\ufeff\u2028\x85\ud83d\udcff", "\r\n", "\n\n", "\x1b[31m", "--", "]]>"]
ODD_CELLS = ["1e999", "-0", "9" * 5000, "1." + "0" * 400, "\\ud83d", "\\N{x}", "NaN", "٣", "²", "Total", "null"]


def some_table(random, count, *, is_awkward):
    notes = PLAIN_NOTES + random.sample(AWKWARD_NOTES, 3 if is_awkward else 0)
    names = random.choice([["id", "name"], ["name", "id"]])
    names += random.sample(["state", "total", "note"], random.randint(0, 3))
    rows = (
        {
            "id": n,
            "name": f"crate-{n}-x",
            "state": "lost" if random.random() < 0.005 else random.choice(["paid", "open"]),
            "total": random.randint(-50, 9000) / 4,
            "note": random.choice(notes),
        }
        for n in range(count)
    )
    return [{name: row[name] for name in names} for row in rows]


def padded(rows):
    """The header and the rows, with all the cells of a column equally wide."""
    lines = [list(rows[0]), *([" ".join(str(cell).split()) for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [list(map(str.ljust, line, widths)) for line in lines]


def psql(rows):
    names, *lines = padded(rows)
    rule = "+".join("-" * (len(name) + 2) for name in names)
    body = [" " + " | ".join(line).rstrip() for line in lines]
    return "\n".join([f" {' | '.join(names)} ", rule, *body, f"({len(rows)} rows)"])


def box(rows, *, bar="|", dash="-", joint="+", rules_between=False):
    lines = padded(rows)
    rule = joint + joint.join(dash * (len(name) + 2) for name in lines[0]) + joint
    names, *body = (f"{bar} {f' {bar} '.join(line)} {bar}" for line in lines)
    between = f"\n{rule}\n" if rules_between else "\n"
    return "\n".join([rule, names, rule, between.join(body), rule])


def aligned(rows, *, has_rule=False):
    names, *lines = padded(rows)
    head = [names, ["-" * len(name) for name in names]] if has_rule else [list(map(str.upper, names))]
    return "\n".join("  ".join(line).rstrip() for line in head + lines)


def pages(rows, wrap=lambda page: page):
    return "\n".join(json.dumps(wrap(rows[start : start + 9])) for start in range(0, len(rows), 9))


def xml(rows):
    root = ElementTree.Element("crates")
    for row in rows:
        (name, first), *others = row.items()
        element = ElementTree.SubElement(root, "crate", {name: str(first)})
        for name, cell in others:
            ElementTree.SubElement(element, name).text = str(cell)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


def psql_with_line_breaks(rows):
    lines = [" name | note", "------+------"]
    for row in rows:
        first, *others = str(row.get("note")).replace(" ", "\n").split("\n")
        lines.append("+\n      | ".join([f" {row['name']} | {first}", *others]))
    return "\n".join(lines)


def objects(rows):
    zone = datetime.timezone(datetime.timedelta(hours=-3))
    extras = {"price": Decimal("9.50"), "at": datetime.datetime(2026, 1, 5, tzinfo=zone), "raw": b"\0", "set": {1}}
    return repr([row | extras for row in rows])


def anchors(rows):
    shared = {"labels": ["a", {"b": 1}]}
    return yaml.dump({"items": [row | {"meta": shared} for row in rows]}, **_DUMP)


def feed(rows):
    items = (f"<item><!-- a --><title><![CDATA[{row['name']}]]></title><p>a <b/></p></item>" for row in rows)
    return f'<?xml version="1.0"?>\n<!DOCTYPE rss []>\n<rss><channel>{"".join(items)}</channel></rss>'


def read_delimited(text, delimiter):
    names, *lines = csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=delimiter, strict=True)
    # To some parsers a bare CR ends a line, and to others it doesn't.
    if re.search(r"\r(?!\n)", text) or "name" not in names:
        raise ValueError
    if any("name" in line and line != names for line in lines):
        raise ValueError  # It has two headers.
    return [dict(zip(names, line, strict=True)) for line in lines if any(line) and line != names]


def read_json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line.strip()]


class StrictLoader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
    def construct_mapping(self, node, deep=False):
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise ValueError("a key comes twice")
        return mapping


def read_xml(text):
    crates = ElementTree.fromstring(text).findall("crate")
    if any(len({child.tag for child in crate}) < len(crate) for crate in crates):
        raise ValueError  # The column then holds lists.
    return [crate.attrib | {child.tag: child.text or "" for child in crate if len(child) == 0} for crate in crates]


class Writing(NamedTuple):
    write: Callable
    read: Callable | None = None
    """An independent parser. It gives a list of dicts, or raises."""


_DUMP = {"Dumper": getattr(yaml, "CSafeDumper", yaml.SafeDumper), "sort_keys": False, "allow_unicode": True}
_LOAD = {"Loader": StrictLoader}
WRITINGS = {
    "array": Writing(json.dumps, json.loads),
    "wrapped array": Writing(lambda rows: json.dumps({"rows": rows}, indent=1), lambda text: json.loads(text)["rows"]),
    "arrays of cells": Writing(
        lambda rows: json.dumps({"columns": list(rows[0]), "rows": [list(row.values()) for row in rows]})
    ),
    "json lines": Writing(lambda rows: "\n".join(map(json.dumps, rows)), read_json_lines),
    "indented values": Writing(lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows)),
    "pages": Writing(pages, lambda text: [row for page in read_json_lines(text) for row in page]),
    "wrapped pages": Writing(partial(pages, wrap=lambda page: {"items": page, "next": "a"})),
    "repr": Writing(repr, ast.literal_eval),
    "pretty repr": Writing(partial(pprint.pformat, width=60, sort_dicts=False), ast.literal_eval),
    "tuples": Writing(lambda rows: repr([tuple(row.values()) for row in rows])),
    "objects": Writing(objects),
    "csv in json": Writing(lambda rows: json.dumps({"stdout": delimited(",")(rows)})),
    "csv": Writing(delimited(","), partial(read_delimited, delimiter=",")),
    "semicolons": Writing(delimited(";", "\r\n"), partial(read_delimited, delimiter=";")),
    "tsv": Writing(delimited("\t"), partial(read_delimited, delimiter="\t")),
    "markdown": Writing(
        lambda rows: markdown([{key: str(row[key]).replace("\n", " ") for key in row} for row in rows])
    ),
    "psql": Writing(psql),
    "psql with line breaks": Writing(psql_with_line_breaks),
    "mysql": Writing(box),
    "grid": Writing(partial(box, rules_between=True)),
    "box": Writing(partial(box, bar="│", dash="─", joint="┼")),
    "aligned": Writing(aligned),
    "underlined": Writing(partial(aligned, has_rule=True)),
    "yaml": Writing(partial(yaml.dump, **_DUMP), partial(yaml.load, **_LOAD)),
    "documents": Writing(
        partial(yaml.dump_all, **_DUMP), lambda text: list(filter(None, yaml.load_all(text, **_LOAD)))
    ),
    "anchors": Writing(anchors),
    "feed": Writing(feed),
    "xml": Writing(xml, read_xml),
}


def reference_rows(writing, text):
    """None unless an independent parser gives a clear answer."""
    try:
        rows = writing.read(text) if writing.read else None
    except Exception:  # Each parser has errors of its own.
        return None
    return rows if type(rows) is list and set(map(type, rows)) == {dict} else None


def damage(random, text):
    """One fault, which is as likely to be near either end as in the middle."""
    at = random.choice([random.randint(0, 100), random.randint(0, len(text)), len(text) - random.randint(0, 100)])
    at = min(max(at, 0), len(text))
    start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
    line = text[start:end] if end - start < 200 else ""
    elsewhere = random.choice([0, random.randint(0, len(text))])
    depth = random.choice([20, 300, 3000])
    opener, closer = random.choice([("[", "]"), ("(", ")"), ('{"a":', "}"), ("<a>", "</a>"), ("- ", "")])
    cell = random.choice([*ODD_CELLS, "long cell " * 8000, opener * depth + closer * depth])
    return random.choice(
        [
            text[:at] + random.choice(STRAYS) + text[at:],
            text[:at] + random.choice(STRAYS) + text[at + 1 :],
            text[:start] + random.choice(STRAYS) + text[start:],
            text[: end - 1] + random.choice(STRAYS) + text[end - 1 :],
            text[:at] + text[at + 1 :],
            text[:at] + text[elsewhere : elsewhere + random.randint(1, 12)] + text[at:],
            text[:at] + re.sub(r"(?<![-.\d])\d++(?![-.])", lambda _: cell, text[at:], count=1),
            text[:start] + text[start + len(line) :],
            text[:start] + line + text[start:],
            text[:at],
            text.replace("\n", "\r\n"),
        ]
    )
