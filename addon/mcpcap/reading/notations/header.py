"""What the tables of text cells share: telling a header from a row, and checking a footer."""

import re
from collections.abc import Iterable, Sequence

from mcpcap.reading.rows.batch import position_name
from mcpcap.reading.withdrawn import Withdrawn

_NAME = re.compile(
    r"(?:[^\W\d]|[#$@%?]|\d\w?-)[\w .:/%#$@&'?+*=-]{0,63}+(?:\([^()\n]{0,40}\)|\[[^\[\]\n]{0,40}\])?|\d{4}|"
)
_DIGITS = re.compile(r"\d+")
_LOG_NAME = re.compile(r"message|msg|log|level|severity", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d[\d.,]*")
# As psql, mysql, DuckDB and pandas write it.
FOOTER = re.compile(r"\W{0,8}(\d+) rows?\b(?:\)| in set| x \d+ columns|\s+(?:\(\d+ shown\)|\d+ columns?)|\s*│)")


def is_header(cells: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Its cells read as names, and none comes again in its column, as the words of a log or of a bare list would."""
    if not all(map(_NAME.fullmatch, cells)) or not all(cells[1:-1]):
        return False
    if sum(map(bool, cells)) < 2 or cells[0].isdigit():
        return False
    shapes = [_DIGITS.sub("0", cell) if cell and not cell.isdigit() else None for cell in cells]
    for row in rows:
        if list(row) != list(cells) and any(
            shape == _DIGITS.sub("0", cell) for shape, cell in zip(shapes, row, strict=False)
        ):
            return False
    return True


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
