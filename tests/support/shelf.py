"""A store and its reader."""

import json
from pathlib import Path

from mcpcap.common.limits import Limits
from mcpcap.reader.reader import Reader
from mcpcap.reader.workers.job import WorkBounds
from mcpcap.rules.settings import StoreLimits
from mcpcap.store.store import Store

CAP = 128 * 1024


class Shelf:
    """A store and its reader, used as a model would use them. Every reply is checked against the cap."""

    def __init__(self, folder: Path, **bounds):
        self.store = Store(folder, StoreLimits)
        self.reader = Reader(self.store, WorkBounds(**bounds))

    def keep(self, data, kind="text"):
        draft = self.store.draft(kind)
        draft.write(data if isinstance(data, bytes) else data.encode())
        assert draft.keep()
        return draft.handle

    def call(self, arguments, cap=CAP, page=None):
        """`cap` is in bytes, or Limits."""
        limits = cap if isinstance(cap, Limits) else Limits(cap)
        result = self.reader.call(arguments, limits, page)
        texts = [block["text"] for block in result["content"]]
        assert limits.load([text.encode() for text in texts]) <= 1
        assert limits.size > 512 * 1024 or len(json.dumps(result)) < 1024**2 - 1024
        return texts, result["isError"]

    def pages(self, handle, cap=CAP, **arguments):
        """The data of each reply, following the last block for as long as there is one."""
        arguments = {"handle": handle, **arguments}
        while True:
            texts, is_error = self.call(arguments, cap)
            assert not is_error, texts
            yield texts[0]
            if len(texts) < 3:
                return
            following = json.loads(texts[-1])
            assert following["offset"] > int(arguments.get("offset") or 0)
            arguments = following

    def read(self, handle, cap=CAP, **arguments):
        return "".join(self.pages(handle, cap, **arguments))

    def hits(self, handle, pattern, cap=CAP, **arguments):
        pages = self.pages(handle, cap, pattern=pattern, **arguments)
        return "".join(page for page in pages if not page.startswith("No match")).split("\n")[:-1]

    def query(self, handle, sql, cap=CAP, **arguments):
        """The rows, without the names of their columns."""
        texts, is_error = self.call({"handle": handle, "sql": sql, **arguments}, cap)
        assert not is_error, texts
        return [json.loads(line) for line in texts[0].split("\n")[1:-1]]

    def note(self, handle, cap=CAP, **arguments):
        return "".join(self.call({"handle": handle, **arguments}, cap)[0][1:2])

    def error(self, handle, cap=CAP, **arguments):
        texts, is_error = self.call({"handle": handle, **arguments}, cap)
        assert is_error, texts
        return texts[0]
