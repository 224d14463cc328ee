"""Answers the reader tool."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpcap.common.limits import Limits
from mcpcap.reader.arguments import FindMatches, Operation, ReadPage, Refusal, RunQuery, definition, parse
from mcpcap.reader.budget import DEFAULT_PAGE, ReplyBudget
from mcpcap.reader.original.views import FileView
from mcpcap.reader.pages import page as page_of
from mcpcap.reader.workers.job import ReaderJob, WorkBounds
from mcpcap.reader.workers.pool import Stalled, Workers
from mcpcap.store.store import BadHandle, Store

__all__ = ["Reader", "definition"]

# Wider than a true handle, so that a mistyped one gets the message that says so.
_HANDLE_IN_SQL = re.compile(r"mcpcap:\w+")


class Reader:
    def __init__(self, store: Store, bounds: WorkBounds | None = None) -> None:
        self._store = store
        self._bounds = bounds or WorkBounds()
        self._workers = Workers(store.home)

    def call(self, arguments: object, limits: Limits, page: int | None = None) -> dict[str, Any]:
        """A CallToolResult within `limits`, and unless the call names a limit of its own, within `page` bytes.

        It blocks, may be called from several threads, and never raises.
        """
        budget = ReplyBudget(limits)
        try:
            call, budget.remarks = parse(arguments)
            if page and not call.limit:
                budget.limits = replace(limits, size=min(limits.size, page))
            budget.size = min(call.limit or DEFAULT_PAGE, budget.limits.size)
            file = self._store.find(call.handle)
            original = FileView(file)
            budget.heed_tags(original)
            match call.operation:
                case ReadPage(line=0, end_line=0, offset=offset) if not call.path:  # It needs no scan.
                    return budget.result(page_of(original, offset, call, budget))
            max_cache = self._store.limits().max_bytes
            return self._workers.run(
                ReaderJob(file, call, budget, self._bounds, max_cache, self._others(call.operation))
            )
        except Stalled:
            return budget.error(Refusal(self._why_stalled(call.operation)))
        except (Refusal, BadHandle, OSError) as error:
            return budget.error(error)

    def close(self) -> None:
        self._workers.close()

    def _others(self, operation: Operation) -> dict[str, Path | str]:
        """The originals that a query may use as tables."""
        others: dict[str, Path | str] = {}
        if isinstance(operation, RunQuery):
            for handle in set(_HANDLE_IN_SQL.findall(operation.sql)):
                try:
                    others[handle] = self._store.find(handle)
                except BadHandle as cause:
                    others[handle] = str(cause)
        return others

    def _why_stalled(self, operation: Operation) -> str:
        if isinstance(operation, RunQuery):
            return f"The query was stopped: it ran for {self._bounds.query:g} seconds."
        cause = (
            "The pattern is too slow: it backtracks without end, as nested repeats such as (a+)+ do. "
            "Use a simpler one, such as plain words."
            if isinstance(operation, FindMatches)
            else "The disk did not answer in time. Try again."
        )
        return f"Stopped after {self._bounds.stall:g} seconds. {cause}"
