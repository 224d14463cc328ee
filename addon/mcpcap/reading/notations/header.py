"""What the tables of text cells share: telling a header from a row, and checking a footer."""

import re
from collections.abc import Iterable, Sequence

from mcpcap.reading.rows.batch import position_name
from mcpcap.reading.withdrawn import Withdrawn

type Cells = Sequence[str]

# A letter, a sign as in `#` or `%CPU`, or a start such as `3-` or `2d-`.
_NAME_START = r"(?:[^\W\d]|[#$@%?]|\d\w?-)"
_NAME_REST = r"[\w .:/%#$@&'?+*=-]{0,63}+"
_UNIT = r"(?:\([^()\n]{0,40}\)|\[[^\[\]\n]{0,40}\])"
_YEAR = r"\d{4}"
_NAME_OR_NOTHING = re.compile(rf"(?:{_NAME_START}{_NAME_REST}{_UNIT}?|{_YEAR})?")
# As pandas numbers columns that have no names.
_NUMBERED_COLUMNS = ["0", "1", "2", "3"]
# One name in so many may come again in its column.
_WIDE = 12
# Names that could be data are believed only in a table of at least this many columns and lines.
_FEWEST_TO_COMPARE = 3
# With no column of numbers, they are believed only in one of this many columns.
_FEWEST_COLUMNS_OF_WORDS = 5

_DIGITS = re.compile(r"\d+")
_URL_OR_EMAIL = re.compile(r"\w++://\S++|[\w.+-]++@[\w-]++\.[\w.-]++")
_LOG_NAME = re.compile(r"message|msg|log|level|severity", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d[\d.,]*+(?:[eE][-+]\d++)?")

_AFTER_COUNT = (
    r"\)",  # psql
    r" in set",  # mysql
    r" x \d+ columns",  # pandas
    r"\s++(?:\(\d+ shown\)|\d+ columns?)",  # DuckDB
    r"\s*+│",  # DuckDB, in a narrow box
)
FOOTER = re.compile(rf"\W{{0,8}}(\d{{1,18}}) rows?\b(?:{'|'.join(_AFTER_COUNT)})")
# A footer is looked for this far after the rows.
_FOOTER_BYTES = 2048
_FOOTER_LINES = 4


def is_header(cells: Cells, rows: Iterable[Cells]) -> bool:
    """Its cells read as names, and they don't come again below, as the words of a log or of a bare list would."""
    if list(cells[:4]) == _NUMBERED_COLUMNS:
        return True
    if _filled(cells) < 2 or cells[0].isdigit():
        return False
    others = [row for row in rows if list(row) != list(cells)]
    # An index may have no name, and a line may end with its delimiter.
    if all(cells[1:-1]) and all(map(_NAME_OR_NOTHING.fullmatch, cells)):
        return _recurring_names(cells, others) <= len(cells) // _WIDE
    return _differs_from_rows(cells, [row for row in others if len(row) >= len(cells)])


def _recurring_names(names: Cells, rows: list[Cells]) -> int:
    """How many have their like in their own column. A year may stand over numbers."""
    recurring = 0
    for at, name in enumerate(names):
        if name and not name.isdigit() and _recurs(name, (row[at] for row in rows if at < len(row))):
            recurring += 1
    return recurring


def _differs_from_rows(names: Cells, rows: list[Cells]) -> bool:
    """For names that could be data, such as `2023 votes` or a survey's questions."""
    if _filled(names) < _FEWEST_TO_COMPARE or 1 + len(rows) < _FEWEST_TO_COMPARE:
        return False
    if any(is_number(name) and len(name) != len("2023") for name in names):
        return False
    named = [(name, cells) for name, *cells in zip(names, *rows, strict=False) if name]
    if sum(_recurs(name, cells) for name, cells in named) > len(named) // _WIDE:
        return False
    if any(_holds_numbers(cells) for _, cells in named):
        return True
    over_repeats = sum(len(set(cells)) < len(cells) for _, cells in named)
    return len(named) >= _FEWEST_COLUMNS_OF_WORDS and 2 * over_repeats > len(named)


def _recurs(name: str, column: Iterable[str]) -> bool:
    return _shape(name) in map(_shape, column)


def _shape(cell: str) -> str:
    """What cells share that differ only in their numbers, or that are both addresses."""
    if _URL_OR_EMAIL.fullmatch(cell):
        return "://"
    return _DIGITS.sub("0", cell)


def _filled(cells: Cells) -> int:
    return sum(map(bool, cells))


def _holds_numbers(column: Cells) -> bool:
    return any(column) and all(is_number(cell) for cell in column if cell)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def places_of_numbers(rows: Sequence[Cells]) -> list[int]:
    """The columns in which each of these rows, which are equally wide, has a number."""
    return [at for at, column in enumerate(zip(*rows, strict=True)) if all(map(is_number, column))]


def distinct_names(cells: Cells) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells):
        name = cell.strip() or position_name(position)
        while name in names:
            name = f"{name}_{position + 1}"
        names[name] = None
    return list(names)


def names_a_log(names: Cells) -> bool:
    return any(map(_LOG_NAME.fullmatch, names))


def check_not_wrapped(previous: Cells, cells: Cells) -> None:
    """Raises Withdrawn if a line of a padded table may be the rest of the row above it, and nothing says so."""
    if cells[0] or not previous[0] or 2 * _filled(cells) > len(cells):
        return
    under_numbers = [cell for above, cell in zip(previous, cells, strict=True) if is_number(above)]
    if under_numbers and not any(under_numbers):
        raise Withdrawn("a line with few cells may be a row, or the rest of a long cell in the row above")


def check_footer(rest: bytes, count: int, counted_before: int = 0) -> None:
    """Raises Withdrawn if a footer gives another number of rows. Those of earlier pages gave `counted_before`."""
    for line in rest[:_FOOTER_BYTES].decode(errors="replace").split("\n")[:_FOOTER_LINES]:
        if footer := FOOTER.match(line):
            counted = counted_before + int(footer[1])
            if counted != count:
                raise Withdrawn(f"its footer counts {counted:,} rows, and {count:,} were read")
            return
