"""Loads one table of one original into a file beside it, unless an earlier query has."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from pathlib import Path

from mcpcap.common.printable import printable
from mcpcap.reader.arguments import Refusal
from mcpcap.reader.budget import ReplyBudget
from mcpcap.reader.original.detect import json_in
from mcpcap.reader.original.pointer import ROOT, Selection
from mcpcap.reader.original.values import ContainerView
from mcpcap.reader.query import tables
from mcpcap.reader.query.find_rows import names_beside, row_sources, text_after
from mcpcap.reader.query.row_source import RowSource
from mcpcap.reading.json_document import FEW_ITEMS
from mcpcap.reading.notations.notation import OPENING
from mcpcap.reading.withdrawn import Withdrawn
from mcpcap.store.cache import cached

type SelectPart = Callable[[Path, str, bool], Selection]
"""Given an original, a path in it and whether the table is of lines: the part that a table is made of."""


class Holding(Enum):
    ROWS = "rows"
    LINES = "lines"
    ROWS_OR_ELSE_LINES = "rows or lines"


class NoRows(Refusal):
    pass


@dataclass(slots=True, kw_only=True)
class TableFacts:
    """What a query needs to know of a table. It is stored with it, so that the original isn't read again."""

    columns: list[tuple[str, str]]
    """Each stored column, and its name in a query."""
    leaves: list[str] = field(default_factory=list)
    """The last of those names, which `SELECT *` leaves out."""
    path: str
    is_lines: bool = False
    remarks: list[str] = field(default_factory=list)
    warning: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class TableLoader:
    select_part: SelectPart
    budget: ReplyBudget
    max_bytes: int

    def load(self, original: Path, path: str, holding: Holding, leaves: Sequence[str]) -> tuple[Path, TableFacts]:
        """Raises Refusal."""

        def build(file: Path) -> None:
            with tables.new_database(file, self.max_bytes) as database:
                facts = self._write(database, original, path, holding, leaves)
                database.execute("CREATE TABLE facts AS SELECT ?", (json.dumps(asdict(facts)),))

        try:
            file = cached(original, json.dumps([holding.value, path, *leaves]), build)
            with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
                return file, TableFacts(**json.loads(database.execute("SELECT * FROM facts").fetchone()[0]))
        except sqlite3.Error as error:
            raise Refusal(f"The store can't hold the table: {error}. Use pattern, or a path to fewer rows.") from None

    def _write(
        self, database: sqlite3.Connection, original: Path, path: str, holding: Holding, leaves: Sequence[str]
    ) -> TableFacts:
        if holding is Holding.ROWS:
            return self._write_rows(database, original, path, leaves)
        if holding is Holding.ROWS_OR_ELSE_LINES:
            with suppress(NoRows):
                return self._write_rows(database, original, path, leaves)
        part = self.select_part(original, path, True)
        tables.write_lines(database, part.view)
        columns = [("line", "line"), ("text", "text")]
        return TableFacts(columns=columns, path=part.path, is_lines=True, warning=self._warning(original, part))

    def _write_rows(self, database: sqlite3.Connection, original: Path, path: str, leaves: Sequence[str]) -> TableFacts:
        path = self._path_to_rows(original, path)
        is_chosen = bool(path)
        part = self.select_part(original, path, False)

        causes = []
        for source in row_sources(part, is_chosen=is_chosen):
            if is_chosen and source.path == part.path:
                source.siblings = self._names_beside(original, part.path)
            writer = tables.RowsWriter(database, source, leaves)
            try:
                remarks = writer.write()
            except Withdrawn as cause:
                causes.append(f"It starts like {source.label}, but {cause}.")
                continue
            warning = self._warning(original, part, source)
            return TableFacts(
                columns=writer.selection(), leaves=writer.leaves, path=source.path, remarks=remarks, warning=warning
            )
        where = f"at {printable(path)}" if path else "in this original"
        cause_words = causes[0] if causes else _why_no_reading(part.view.read(0, OPENING))
        raise NoRows(
            f"There are no rows {where}. {cause_words} The table lines has the columns line, text: "
            "take fields from those with regexp_extract(text, pattern, group)."
        )

    def _path_to_rows(self, original: Path, path: str) -> str:
        """A path leads into one JSON document, so where several follow each other, it can only mean them all."""
        if not path:
            return ""
        document = json_in(self.select_part(original, "", False).view)
        if document is None:
            return path
        try:
            text_after(document)
        except Withdrawn as cause:
            if path == ROOT:
                return ""
            raise NoRows(f"A path would find only some of the rows, since {cause}. Leave it out.") from None
        return path

    def _names_beside(self, original: Path, path: str) -> list[bytes]:
        if not path:
            return []
        parent_path = path.rpartition("/")[0] or ROOT
        view = self.select_part(original, parent_path, False).view
        parent = view if isinstance(view, ContainerView) else json_in(view)
        if parent is None or parent.brackets != b"{}":
            return []
        return names_beside(list(parent.first_items(FEW_ITEMS)))

    def _warning(self, original: Path, *parts: Selection | RowSource) -> str:
        budget = replace(self.budget, warning="")
        for part in (self.select_part(original, "", False), *parts):
            budget.heed_tags(part.view)
        return budget.warning


def _why_no_reading(opening: bytes) -> str:
    if b"\r" in opening and b"\n" not in opening:
        return "Its lines end with a bare CR, and only LF ends a row."
    return "It is no JSON list, table or other list that mcpcap can read."
