"""Answers the reader tool."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpcap.common.caller import Caller
from mcpcap.common.cancellation import Cancellation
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

    def call(
        self,
        arguments: object,
        limits: Limits,
        page: int | None = None,
        *,
        caller: Caller | None = None,
        cancellation: Cancellation | None = None,
    ) -> dict[str, Any]:
        """A CallToolResult within `limits`, and unless the call names a limit of its own, within `page` bytes.

        With a `caller`, only the originals that it may read are opened.
        It blocks, may be called from several threads, and never raises.
        """
        budget = ReplyBudget(limits)
        try:
            call, budget.remarks = parse(arguments)
            if page and not call.limit:
                budget.limits = replace(limits, size=min(limits.size, page))
            budget.size = min(call.limit or DEFAULT_PAGE, budget.limits.size)
            file = self._store.find(call.handle, caller)
            original = FileView(file)
            budget.heed_tags(original)
            match call.operation:
                case ReadPage(line=0, end_line=0, offset=offset) if not call.path:  # It needs no scan.
                    return budget.result(page_of(original, offset, call, budget))
            job = ReaderJob(
                file=file,
                call=call,
                budget=budget,
                bounds=self._bounds,
                max_cache=self._store.limits().max_bytes,
                others=self._others(call.operation, caller),
            )
            return self._workers.run(job, cancellation or Cancellation())
        except Stalled:
            return budget.error(Refusal(self._why_stalled(call.operation)))
        except (Refusal, BadHandle, OSError) as error:
            return budget.error(error)

    def close(self) -> None:
        self._workers.close()

    def _others(self, operation: Operation, caller: Caller | None) -> dict[str, Path | str]:
        """The originals that a query may use as tables."""
        others: dict[str, Path | str] = {}
        if isinstance(operation, RunQuery):
            for handle in set(_HANDLE_IN_SQL.findall(operation.sql)):
                try:
                    others[handle] = self._store.find(handle, caller)
                except BadHandle as cause:
                    others[handle] = str(cause)
        return others

    def _why_stalled(self, operation: Operation) -> str:
        if isinstance(operation, RunQuery):
            return f"The query was stopped: it ran for {self._bounds.query:g} seconds."
        stopped = f"Stopped after {self._bounds.stall:g} seconds."
        if isinstance(operation, FindMatches):
            return (
                f"{stopped} The pattern is too slow: it backtracks without end, as nested repeats such as (a+)+ do. "
                "Use a simpler one, such as plain words."
            )
        return f"{stopped} The disk did not answer in time. Try again."
