"""What the tables of text cells share: telling a header from a row, and checking a footer."""

import re
from collections.abc import Iterable, Sequence

from mcpcap.reading.rows.batch import position_name
from mcpcap.reading.withdrawn import Withdrawn

_NAME = re.compile(
    r"(?:[^\W\d]|[#$@%?]|\d\w?-)[\w .:/%#$@&'?+*=-]{0,63}+(?:\([^()\n]{0,40}\)|\[[^\[\]\n]{0,40}\])?|\d{4}|"
)
_DIGITS = re.compile(r"\d+")
# One name in so many may come again in its column.
_WIDE = 12
_LOG_NAME = re.compile(r"message|msg|log|level|severity", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d[\d.,]*(?:[eE][-+]\d+)?")
# As psql, mysql, DuckDB and pandas write it.
FOOTER = re.compile(r"\W{0,8}(\d+) rows?\b(?:\)| in set| x \d+ columns|\s+(?:\(\d+ shown\)|\d+ columns?)|\s*│)")


def is_header(cells: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Its cells read as names, and they don't come again below, as the words of a log or of a bare list would."""
    others = [row for row in rows if list(row) != list(cells)]
    if list(cells[:4]) == ["0", "1", "2", "3"]:
        return True  # As pandas numbers columns that have no names.
    if sum(map(bool, cells)) < 2 or cells[0].isdigit():
        return False
    columns = list(zip(cells, *(row for row in others if len(row) >= len(cells)), strict=False))
    if all(map(_NAME.fullmatch, cells)) and all(cells[1:-1]):
        shapes = [_shape(cell) if cell and not cell.isdigit() else None for cell in cells]
        recurring = {at for row in others for at, cell in enumerate(row[: len(cells)]) if _shape(cell) == shapes[at]}
        return len(recurring) <= len(cells) // _WIDE
    return _differs_from_rows(columns)


def _differs_from_rows(columns: list[tuple[str, ...]]) -> bool:
    """For names that could be data, such as `2023 votes` or a survey's questions. Each column starts with its name."""
    named = [(name, cells) for name, *cells in columns if name]
    if len(named) < 3 or len(columns[0]) < 3 or any(is_number(name) and len(name) != 4 for name, _ in named):
        return False
    if sum(_shape(name) in map(_shape, cells) for name, cells in named) > len(named) // _WIDE:
        return False
    over_numbers = sum(any(cells) and all(map(is_number, filter(None, cells))) for _, cells in named)
    over_repeats = sum(len(set(cells)) < len(cells) for _, cells in named)
    return over_numbers > 0 or (len(named) > 4 and 2 * over_repeats > len(named))


def _shape(cell: str) -> str:
    return _DIGITS.sub("0", cell)


def distinct_names(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells):
        name = cell.strip() or position_name(position)
        while name in names:
            name = f"{name}_{position + 1}"
        names[name] = None
    return list(names)


def names_a_log(names: Sequence[str]) -> bool:
    return any(map(_LOG_NAME.fullmatch, names))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def check_not_wrapped(previous: Sequence[str], cells: Sequence[str]) -> None:
    """Raises Withdrawn if a line of a padded table may be the rest of the row above it, and nothing says so."""
    if cells[0] or not previous[0] or 2 * sum(map(bool, cells)) > len(cells):
        return
    numbers = [cell for above, cell in zip(previous, cells, strict=True) if is_number(above)]
    if numbers and not any(numbers):
        raise Withdrawn("a line with few cells may be a row, or the rest of a long cell in the row above")


def check_footer(rest: bytes, count: int, counted_before: int = 0) -> None:
    """Raises Withdrawn if a footer gives another number of rows. Those of earlier pages gave `counted_before`."""
    for line in rest[:2048].decode(errors="replace").split("\n")[:4]:
        if footer := FOOTER.match(line):
            if counted_before + int(footer[1]) != count:
                raise Withdrawn(f"its footer counts {counted_before + int(footer[1]):,} rows, and {count:,} were read")
            return
