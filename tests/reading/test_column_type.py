import json

import pytest

from mcpcap.reading.rows.column_type import ColumnType, ValueKind


def typed(*batches, name="cell"):
    column = ColumnType(name)
    values = [value for batch in batches for value in column.add(batch, set(map(type, batch)))]
    if column.settle():
        values = [value for batch in batches for value in column.add(batch, set(map(type, batch)))]
    return values, column.kind


@pytest.mark.parametrize(
    ("cells", "values", "kind"),
    [
        (["1", " 2", "N/A", "NULL", "-", "", None], [1, 2, *[None] * 5], ValueKind.INTEGER),
        (["9.50", "12", "0.99"], [9.5, 12, 0.99], ValueKind.REAL),
        (["40.7120", "40.7", "-73.985664000000014"], [40.712, 40.7, -73.985664000000014], ValueKind.REAL),
        (["0.30000000000000004", "1e-05", "12.5000000000000000"], [0.1 + 0.2, 1e-05, 12.5], ValueKind.REAL),
        (["4.3e-05", "4.3478260869565214e-05", "1.5"], [4.3e-05, 4.3478260869565214e-05, 1.5], ValueKind.REAL),
        ([".9", "-.25", "10"], [0.9, -0.25, 10], ValueKind.REAL),
        (["0.250", "1.500", "3"], [0.25, 1.5, 3], ValueKind.REAL),
        ([str(2**63 - 1), 5], [2**63 - 1, 5], ValueKind.INTEGER),
        (["true", "FALSE", "", True], [True, False, None, True], ValueKind.BOOLEAN),
    ],
)
def test_quantities_and_booleans_become_numbers(cells, values, kind):
    assert json.dumps(typed(cells)[0]) == json.dumps(values) and typed(cells)[1] is kind


@pytest.mark.parametrize(
    "cells",
    [
        ["12", "007"],
        ["1", str(2**63)],
        ["1712300010.001234", "1712300010.001000"],
        ["1.5", "33.3333333333333333"],
        ["1.9", "1.10"],
        ["500", "2.000"],
        ["1", "12345e6"],
        ["1", "1,040"],
        ["1", "+1"],
        ["1", "true"],
        ["N/A", "-"],
        ["1", "2\0" + "3"],
    ],
)
def test_a_column_that_numbers_would_change_stays_as_written_however_late_that_shows(cells):
    assert typed(cells) == typed(cells[:1], cells[1:]) == (cells, ValueKind.TEXT)


def test_only_its_name_tells_a_column_of_versions_from_one_of_prices():
    assert typed(["3.10", "3.11"], name="python_version")[0] == ["3.10", "3.11"]
    assert typed(["3.10", "3.11"], name="conversion")[0] == [3.1, 3.11]
