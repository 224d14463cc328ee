"""Answers the reader tool."""

from mcpcap.store.replies import Reply, Room, check_offset, page, reply
from mcpcap.store.request import Refusal, definition, parse
from mcpcap.store.store import Store
from mcpcap.store.views import FileView

__all__ = ["Reader", "definition"]


class Reader:
    def __init__(self, store: Store) -> None:
        self._store = store

    def call(self, arguments: object, cap: int) -> Reply:
        try:
            request = parse(arguments)
            view = FileView(self._store.find(request.handle))
            check_offset(view, request.offset)
            return page(view, request.offset, request, Room(request, cap))
        except (Refusal, OSError) as refusal:
            return reply(str(refusal), is_error=True)

    def close(self) -> None:
        pass
