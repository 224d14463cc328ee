"""Random SQL gets rows or a refusal, and where it compares quantities, the answer that Python gives."""

import json
import operator
from contextlib import suppress
from random import Random

from tests.fuzz.rows import cut_text, reader_in_process
from tests.fuzz.tables import WRITINGS, some_table
from tests.support.asking import Cut, RefusedError

_VALUES = [
    *["id", "rows.id", "name", "[name]", "`weight`", "weight", "_key", '"tag.size"', "tag ->> 'size'", "rows.tag->'$'"],
    *["1", "-2.5", ".5e+3", "0x1F", "'7'", "'it''s'", "''", "'²'", "x'ff'", "NULL", "true", "?"],
    "(SELECT max(id) FROM rows)",
]  # fmt: skip
_FORMS = [
    *(f"@ {symbol} @" for symbol in ("+", "-", "*", "/", "||", "<", ">=", "=", "<>", "IS", "IS NOT", "AND", "LIKE")),
    *(f"{call}(@)" for call in ("", "-", "NOT ", "abs", "max", "sum", "count", "trim", "json", "zeroblob", "char")),
    *["@ BETWEEN @ AND @", "@ NOT IN (@, @)", "@ IN ()", "@ IN (SELECT @ FROM rows)", "CAST(@ AS REAL)"],
    *["CASE WHEN @ THEN @ ELSE @ END", "coalesce(@, @)", "@ COLLATE NOCASE", "rank() OVER (ORDER BY @)"],
    *["regexp_extract(@, @, @)", "@ REGEXP @", "@ /* ) */", "@ -- '\n", "@ ISNULL"],
    *["CAST(@ AS TEXT)", "(@, @) < (@, @)"],
]  # fmt: skip
_STATEMENTS = [
    "SELECT @, @ FROM rows WHERE @",
    "SELECT @ AS id, @ weight FROM rows GROUP BY 1 HAVING @ ORDER BY 2 DESC, @ LIMIT 3;",
    "SELECT * FROM (SELECT *, @ AS v FROM rows) AS rows WHERE v > @ ORDER BY v",
    "WITH t(v) AS (SELECT @ FROM rows) SELECT @ FROM rows UNION ALL SELECT v FROM t ORDER BY 1",
    'SELECT @ FROM rows JOIN (SELECT id AS other FROM "OTHER") ON other = id AND @',
    'SELECT b.*, rows.id FROM rows LEFT JOIN "OTHER" b USING (id) WHERE b.name > rows.weight OR b.id < 5',
    "SELECT @ FROM rows, json_each(tag) j WHERE j.value < @",
]
_STRAYS = [
    "(",
    ")",
    "'",
    '"',
    ".",
    ",",
    ";",
    "\0",
    "\ud83d",
    "²",
    "é",
    "--",
    "/*",
    " SELECT ",
    " ORDER BY ",
    "9" * 5000,
]
_WEIGHTS = ["{}", "{}.5", "{} kg", "${}", "{:03}", "{}%"]
_COMPARISONS = {"<": operator.lt, ">": operator.gt, ">=": operator.ge}
_FILTERS = [
    "SELECT count(*) FROM rows WHERE weight {} {}",
    "SELECT count(*) FROM rows r WHERE (r.weight) {} {}",
    'SELECT count(*) FROM rows WHERE NOT NOT "weight" {} +{}',
    "SELECT count(*) FILTER (WHERE coalesce(weight, 0) {} {}) FROM rows",
    "SELECT sum(CASE WHEN weight {} ({}) THEN 1 ELSE 0 END) FROM rows",
    "WITH t AS (SELECT weight AS w FROM rows) SELECT count(*) FROM t WHERE t.w {} {}",
    'SELECT count(*) FROM "OTHER" a JOIN rows b ON a.id = b.id WHERE b.weight {} {}',
]


def filled(random, form, depth):
    """Puts a random expression in the place of each `@`."""
    first, *others = form.split("@")
    for after in others:
        is_leaf = depth == 0 or random.random() < 0.4
        first += (random.choice(_VALUES) if is_leaf else filled(random, random.choice(_FORMS), depth - 1)) + after
    return first


def some_statement(random):
    sql = filled(random, random.choice(_STATEMENTS), depth=2)
    if random.random() < 0.2:
        at = random.randint(0, len(sql))
        sql = sql[:at] + random.choice(_STRAYS) + sql[at:]
    if random.random() < 0.05:
        depth = random.choice([20, 90, 900])
        sql = sql.replace("weight", "(" * depth + "weight" + ")" * depth, 1)
    return sql


def queries(seed, core):
    random = Random(seed)
    table, weight = some_table(random, 150, is_awkward=False), random.choice(_WEIGHTS)
    other = random.choice(list(WRITINGS.values())).write(table)
    own = [row | {"weight": weight.format(row["id"]), "tag": {"size": row["id"] % 7}} for row in table]
    with reader_in_process(core) as read:
        cut, joined = (Cut(cut_text(core, written, 1500), read) for written in (json.dumps(own), other))
        for _ in range(20):
            with suppress(RefusedError):
                cut.ask(sql=some_statement(random).replace("OTHER", joined.handle))

        symbol, bound = random.choice(list(_COMPARISONS)), random.randint(2, 140)
        sql = random.choice(_FILTERS).format(symbol, bound).replace("OTHER", joined.handle)
        half = 0.5 if weight.endswith(".5") else 0
        with suppress(RefusedError):
            assert cut.value(sql) == sum(_COMPARISONS[symbol](row["id"] + half, bound) for row in table), sql
