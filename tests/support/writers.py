"""Random tables, and writers of every notation that owe nothing to mcpcap."""

import csv
import datetime
import io
import json
import pprint
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from decimal import Decimal
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import yaml
from tabulate import tabulate

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "juniper", "kelp", "moss"]
SQLITE3 = shutil.which("sqlite3")

# Ordinary columns. Each makes the cell of row `n`. A str is text, and has to come back as it was written.
COLUMNS = {
    "label": lambda chance, n: " ".join(chance.sample(WORDS, chance.randrange(1, 4))),
    "state": lambda chance, n: chance.choice(["paid", "pending", "on hold"]),
    "city": lambda chance, n: chance.choice(["Zürich", "São Paulo", "Oslo", "Kraków"]),
    "change": lambda chance, n: chance.randrange(-500, 500),
    "views": lambda chance, n: chance.randrange(10 ** chance.randrange(1, 19)),
    "weight": lambda chance, n: None if n % 7 == 3 else chance.randrange(100),
    "price": lambda chance, n: Decimal(chance.randrange(90_000)).scaleb(-2),
    "ratio": lambda chance, n: chance.random() * 10 ** chance.randrange(-6, 4),
    "latitude": lambda chance, n: Decimal(chance.randrange(-90_000_000, 90_000_000)).scaleb(-6),
    "sealed": lambda chance, n: chance.random() < 0.5,
    "day": lambda chance, n: datetime.date(2026, 1, 1) + datetime.timedelta(days=chance.randrange(300)),
    "zip": lambda chance, n: f"{chance.randrange(20_000):05}",
    "ts": lambda chance, n: f"{1_712_300_000 + n}.{chance.randrange(1000) * 1000:06}",
    "version": lambda chance, n: f"1.{n % 13}",
    "serial": lambda chance, n: str(chance.randrange(10**24, 10**25)),
    "digest": lambda chance, n: f"{chance.getrandbits(28):07x}",
    "url": lambda chance, n: f"https://shop.example/{chance.choice(WORDS)}?page={n}",
}


def random_rows(chance, count):
    """An id, a text, and a few of the other columns, in any order after the id."""
    names = ["label", *chance.sample(sorted(COLUMNS.keys() - {"label"}), chance.randrange(2, 6))]
    chance.shuffle(names)
    return [{"id": n} | {name: COLUMNS[name](chance, n) for name in names} for n in range(count)]


def _text(cell):
    if cell is None:
        return ""
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _texts(rows):
    return [[_text(cell) for cell in row.values()] for row in rows]


def _plain(rows):
    """As a driver that writes JSON has them: decimals and dates become strings."""
    return json.loads(json.dumps(rows, default=str))


def _delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([list(rows[0]), *_texts(rows)])
    return text.getvalue()


def _tabulated(rows, style):
    cells = _texts(rows)
    if style in ("github", "pipe"):
        cells = [[cell.replace("|", r"\|") for cell in row] for row in cells]
    sides = ["right" if isinstance(cell, int | float | Decimal) else "left" for cell in rows[0].values()]
    return tabulate(cells, list(rows[0]), tablefmt=style, disable_numparse=True, colalign=sides) + "\n"


def _tab_writer(rows):
    """As kubectl and docker write: capitals, to the left, with three spaces between columns."""
    lines = [[name.upper() for name in rows[0]], *_texts(rows)]
    widths = [max(map(len, column)) + 3 for column in zip(*lines, strict=True)]
    return "".join("".join(map(str.ljust, line, widths)).rstrip(" ") + "\n" for line in lines)


def _sqlite3(rows, mode):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.db")
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA synchronous = off")
            database.execute(f"CREATE TABLE t ({', '.join(rows[0])})")
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows[0]))})", _texts(rows))
        return subprocess.check_output([SQLITE3, "-header", "-cmd", f".mode {mode}", path, "SELECT * FROM t"]).decode()


def _xml(rows, *, attributes):
    root = ElementTree.Element("orders")
    for row in rows:
        cells = {name: _text(cell) for name, cell in row.items() if cell is not None}
        element = ElementTree.SubElement(root, "order", cells if attributes else {})
        if not attributes:
            for name, cell in cells.items():
                ElementTree.SubElement(element, name).text = cell
    if not attributes:
        ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True)


def _yaml(dump, value):
    return dump(value, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False, allow_unicode=True)


def _arrays(rows):
    return [list(row.values()) for row in _plain(rows)]


def _pages(rows):
    return [_plain(rows[start : start + 40]) for start in range(0, len(rows), 40)]


# Each gives a text, or the texts of several blocks.
WRITERS = {
    "json": lambda rows: json.dumps(_plain(rows)),
    "json-in-object": lambda rows: json.dumps({"ok": True, "rows": _plain(rows)}, indent=2, ensure_ascii=False),
    "json-in-prose": lambda rows: f"The orders are:\n```json\n{json.dumps(_plain(rows), indent=1)}\n```\nThat is all.",
    "json-lines": lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in _plain(rows)),
    "json-back-to-back": lambda rows: "".join(json.dumps(row, indent=2) + "\n" for row in _plain(rows)),
    "json-pages": lambda rows: "".join(map(json.dumps, _pages(rows))),
    "json-pages-in-objects": lambda rows: "\n".join(json.dumps({"ok": True, "items": page}) for page in _pages(rows)),
    "arrays": lambda rows: json.dumps({"columns": list(rows[0]), "rows": _arrays(rows)}),
    "arrays-with-meta": lambda rows: json.dumps(
        {"meta": [{"name": name, "type": "String"} for name in rows[0]], "data": _arrays(rows), "rows": len(rows)}
    ),
    "blocks": lambda rows: [json.dumps(row, indent=2) for row in _plain(rows)],
    "repr": repr,
    "repr-pretty": partial(pprint.pformat, sort_dicts=False),
    "repr-tuples": lambda rows: repr([tuple(row.values()) for row in rows]),
    "csv": _delimited,
    "csv-all-quoted": partial(_delimited, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "csv-semicolons": partial(_delimited, delimiter=";"),
    "csv-in-json": lambda rows: json.dumps({"content": _delimited(rows)}),
    "tsv": partial(_delimited, dialect="excel-tab"),
    "tab-writer": _tab_writer,
    **{
        f"tabulate-{style}": partial(_tabulated, style=style)
        for style in ("github", "pipe", "plain", "simple", "psql", "presto", "grid", "rounded_outline")
    },
    **{f"sqlite3-{mode}": partial(_sqlite3, mode=mode) for mode in ("box", "column", "csv", "table")},
    "yaml": lambda rows: _yaml(yaml.dump, _plain(rows)),
    "yaml-in-map": lambda rows: _yaml(yaml.dump, {"kind": "List", "items": _plain(rows)}),
    "yaml-stream": lambda rows: _yaml(yaml.dump_all, _plain(rows)),
    "xml-attributes": partial(_xml, attributes=True),
    "xml-elements": partial(_xml, attributes=False),
}
