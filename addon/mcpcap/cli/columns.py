"""A table for the terminal."""

from collections.abc import Container, Sequence


def print_columns(rows: Sequence[Sequence[str]], right_aligned: Container[str]) -> None:
    """The first row has the headings, by which `right_aligned` names the columns of numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for heading, width, cell in zip(rows[0], widths, row, strict=True):
            cells.append(cell.rjust(width) if heading in right_aligned else cell.ljust(width))
        print("  ".join(cells).rstrip())
