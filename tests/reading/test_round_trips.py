"""Rows that another program wrote come back the same through a cut and a query, or get an error.

Everything goes through `Capper`, as a user's calls would.
"""

import datetime
import json
import os
import random
import re
from contextlib import closing
from decimal import Decimal
from xml.etree import ElementTree

import pytest
import yaml

from mcpcap import Capper
from scripts.capping import capper_with
from tests.support.asking import Cut, RefusedError
from tests.support.writers import SQLITE3, WORDS, WRITERS, random_rows

# More rounds try more tables: ROUNDS=20 scripts/test tests/reading/test_round_trips.py
ROUNDS = int(os.environ.get("ROUNDS", "1"))
SMALL_CAP = 3000
FEW_ROWS, MANY_ROWS = 160, 2600

AWKWARD_CELLS = [
    *["a, b", "a; b", 'say "hi"', '"quoted"', '"open', "it's", "both ' and \"", "back\\slash", "end\\", r"\n"],
    *["a|b", "a | b", "│", "two  spaces", "---", "-", "+", "(3 rows)", "label", "Total", "日本語のテキスト", "🎉 done"],
    *["None", "null", "NULL", "N/A", "true", "no", "12", "007", "1e5", "~"],
    *["Decimal('1')", "}, {", "], [", "<b>&amp;</b>", "]]>", "key: value", "- item", "# note", "*star", "```"],
]
# Aligned columns can't hold these, whoever reads them.
SPACED_CELLS = ["two\nlines", "a\n\n7,b", "x\n---\ny", "a\tb", " padded ", "a\u2028b"]
ALIGNED = ("tab-writer", "tabulate", "sqlite3-box", "sqlite3-column", "sqlite3-table")

NOTATIONS = [
    pytest.param(name, marks=pytest.mark.skipif(not SQLITE3 and "CI" not in os.environ, reason="needs sqlite3"))
    if name.startswith("sqlite3")
    else name
    for name in WRITERS
]


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    """Cuts a text, or several, at a small cap. The reader's replies have the default one."""
    folder = tmp_path_factory.mktemp("round-trips")
    rules = {"servers": {"stdio:shop": {"tools": {"orders": {"max_tool_result_bytes": SMALL_CAP}}}}}
    (folder / "rules.yaml").write_text(json.dumps(rules))
    with closing(Capper(rules=folder / "rules.yaml", store=folder / "store", server="shop")) as capper:

        def cut(written):
            texts = [written] if isinstance(written, str) else written
            result = capper.cap({"content": [{"type": "text", "text": text} for text in texts]}, tool="orders")
            return Cut(result, lambda arguments: capper.read(arguments | {"limit": 120_000}))

        yield cut


def in_sql(cell):
    if isinstance(cell, Decimal):
        return float(cell)
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return cell


def assert_same_rows(result, rows, notation, case):
    names, _ = result.table("SELECT * FROM rows LIMIT 1")
    expected = [f"c{n + 1}" for n in range(len(rows[0]))] if notation == "repr-tuples" else list(rows[0])
    # An XML element that the first rows lack may come last.
    assert sorted(name.lower() for name in names if name != "_key") == sorted(expected), case
    found = result.all_rows(", ".join(expected))
    assert len(found) == len(rows), case
    for got, row in zip(found, rows, strict=True):
        assert got == [in_sql(cell) for cell in row.values()], case


def count_in_sql(result):
    try:
        return result.value("SELECT count(*) FROM rows")
    except RefusedError:
        return None


def count_in_outline(result):
    try:
        outline = result.ask(outline=True)[0]
    except RefusedError:
        return None
    counts = re.findall(r"^(?:\S*: )?([\d,]+) (?:rows|items|blocks|documents|elements)\b", outline, re.MULTILINE)
    return max((int(count.replace(",", "")) for count in counts), default=None)


@pytest.mark.parametrize("notation", NOTATIONS)
def test_ordinary_rows_come_back_and_are_counted(notation, cut):
    for seed in range(5 * ROUNDS):
        chance = random.Random(f"{notation} {seed}")
        rows = random_rows(chance, MANY_ROWS if seed % 5 == 4 else FEW_ROWS + seed)
        result = cut(WRITERS[notation](rows))
        assert_same_rows(result, rows, notation, f"seed {seed}")
        assert result.counted == len(rows), f"seed {seed}"
        assert result.ask(**result.suggested)[0].strip(), f"seed {seed}"


def awkward_tables(notation):
    """Tables with one awkward text in the first row, in the last, far from the opening, or in many rows."""
    cells = AWKWARD_CELLS if notation.startswith(ALIGNED) else AWKWARD_CELLS + SPACED_CELLS
    for cell in random.Random(notation).sample(cells, min(len(cells), 10 * ROUNDS)):
        for turn in range(1 + ROUNDS // 5):
            chance = random.Random(f"{notation} {cell} {turn}")
            rows = random_rows(chance, MANY_ROWS if chance.random() < 0.1 else FEW_ROWS)
            for row in chance.choice([rows[:1], rows[-1:], rows[-50:-49], rows[5::9]]):
                row["label"] = cell
            yield f"{cell!r}, turn {turn}", rows


@pytest.mark.parametrize("notation", NOTATIONS)
def test_awkward_rows_come_back_or_are_refused(notation, cut):
    refusals = []
    for case, rows in awkward_tables(notation):
        result = cut(WRITERS[notation](rows))
        assert result.counted in (None, len(rows)), case
        try:
            assert_same_rows(result, rows, notation, case)
        except RefusedError:
            refusals.append(case)
    # Only alignment leaves room for doubt, and a last row that may be a total. Other notations quote their cells.
    refusals = [case for case in refusals if "Total" not in case]
    assert len(refusals) <= (3 * ROUNDS if notation.startswith(ALIGNED) else 0), refusals


DAMAGE = {
    "none": lambda text, other, chance: text,
    "breaks off": lambda text, other, chance: text[: chance.randrange(len(text) * 3 // 4, len(text))],
    "comes twice": lambda text, other, chance: f"{text}\n{text}",
    "another table follows": lambda text, other, chance: f"{text}\n{other}",
    "prose around it": lambda text, other, chance: f"Here is what I found:\n\n{text}\n\nThe query took 12 ms.\n",
    "a log follows": lambda text, other, chance: text + "\n" + "INFO the pool has closed a connection\n" * 200,
    "a stray line": lambda text, other, chance: re.sub(r"^((?:.*\n){70})", r"\1WARNING: the link was reset\n", text),
}


@pytest.mark.parametrize("notation", [one for one in NOTATIONS if one != "blocks"])
def test_the_marker_the_table_and_the_outline_agree(notation, cut):
    for seed in range(ROUNDS):
        for name, damage in DAMAGE.items():
            chance = random.Random(f"{notation} {name} {seed}")
            text, other = (WRITERS[notation](random_rows(chance, count)) for count in (FEW_ROWS, FEW_ROWS - 30))
            result = cut(damage(text, other, chance))
            counts = {"marker": result.counted, "sql": count_in_sql(result), "outline": count_in_outline(result)}
            case = f"{name}, seed {seed}: {counts}"
            assert len(set(counts.values()) - {None}) <= 1, case
            # A marker that counts rows promises a table of them. Damage in YAML may show only when a query parses it.
            if not notation.startswith("yaml"):
                assert counts["marker"] is None or counts["sql"] is not None, case
            assert name != "none" or set(counts.values()) == {FEW_ROWS}, case


def named_items(chance, count):
    """Items of any size and depth, each with a name of usual length, among ids, dates and addresses that differ too."""
    key = chance.choice(["name", "title", "filename"])
    nested, remarks = chance.random() < 0.5, chance.choice([3, 10, 40])
    names = [f"{'-'.join(chance.sample(WORDS, 3))}-{n:03}" for n in range(count)]
    items = [
        {
            "id": f"{chance.getrandbits(128):032x}",
            "created": f"2026-01-05T10:{n // 60:02}:{n % 60:02}Z",
            "settings": {f"option{k}": " ".join(chance.sample(WORDS[:4], 2)) for k in range(remarks)},
            **({"metadata": {"owner": "shop", key: name}} if nested else {key: name}),
            "url": f"https://shop.example/items/{chance.getrandbits(40)}",
            "body": " ".join(chance.choices(WORDS, k=20_000 // count // 3)),
        }
        for n, name in enumerate(names)
    ]
    return names, items


def as_element(tag, value):
    element = ElementTree.Element(tag)
    if isinstance(value, dict):
        element.extend(as_element(*member) for member in value.items())
    else:
        element.text = value
    return element


def as_xml(items):
    root = ElementTree.Element("feed")
    root.extend(as_element("entry", item) for item in items)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")


LIST_WRITERS = {
    "json": json.dumps,
    "json-in-object": lambda items: json.dumps({"results": items, "has_more": False}, indent=2),
    "yaml": lambda items: yaml.safe_dump({"items": items}, sort_keys=False),
    "yaml-stream": lambda items: yaml.safe_dump_all(items, sort_keys=False),
    "xml": as_xml,
}


@pytest.mark.parametrize("notation", LIST_WRITERS)
def test_a_larger_cap_never_names_fewer_items_and_16_kb_names_a_hundred(notation):
    for seed in range(3 * ROUNDS):
        chance = random.Random(f"{notation} {seed}")
        count = [100, chance.randrange(12, 100), chance.randrange(101, 600)][seed % 3]
        names, items = named_items(chance, count)
        text = LIST_WRITERS[notation](items)
        named = {}
        for cap in sorted({16_384, 131_072, *(int(2 ** chance.uniform(11, 17)) for _ in range(6))}):
            with capper_with(max_tool_result_bytes=cap) as capper:
                shown = capper.cap(text)
            named[cap] = sum(name in shown for name in names)
        assert list(named.values()) == sorted(named.values()), f"seed {seed}: {named}"
        assert count > 100 or named[16_384] == count, f"seed {seed}: {named}"
