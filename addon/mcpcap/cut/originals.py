"""The originals of one result, on their way to the store. Most parts are never cut, and so never reach it."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import Literal, Protocol

from mcpcap.common.marker import Reference

type DraftKind = Literal["text", "json"]


class Draft(Protocol):
    @property
    def handle(self) -> str: ...
    @property
    def path(self) -> PurePath: ...
    def write(self, data: bytes) -> None: ...
    def flush(self) -> None: ...
    def read(self) -> Iterator[bytes]: ...
    def keep(self) -> bool: ...
    def discard(self) -> None: ...


type NewDraft = Callable[[DraftKind], Draft]


class Drafts:
    """All that one message has begun."""

    def __init__(self, new_draft: NewDraft | None) -> None:
        """With None, nothing may be stored."""
        self._new_draft = new_draft
        self._begun: list[Draft] = []

    def begin(self, kind: DraftKind) -> Draft | None:
        if self._new_draft is None:
            return None
        self._begun.append(self._new_draft(kind))
        return self._begun[-1]

    def discard(self) -> None:
        """Those that were kept stay."""
        while self._begun:
            self._begun.pop().discard()


class Original:
    """Stays in memory up to `in_memory` bytes, and goes on in a draft beyond that."""

    def __init__(self, drafts: Drafts, kind: DraftKind, *, in_memory: float, start: Iterable[bytes] = ()) -> None:
        """`start` comes before all that is written. It is worked out only if the original reaches its draft."""
        self.size = 0
        self._drafts = drafts
        self._kind: DraftKind = kind
        self._in_memory = in_memory
        self._start = start
        self._pieces: list[bytes] = []
        self._draft: Draft | None = None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._pieces.append(data)
        if self.overflowed:
            self._spill()

    def end(self, in_memory: float = math.inf) -> None:
        """No more will come, though it may be long before it is kept. Until then less of it may stay in memory."""
        self._in_memory = min(self._in_memory, in_memory)
        if self.overflowed and (draft := self._spill()):
            draft.flush()

    @property
    def overflowed(self) -> bool:
        return self.size > self._in_memory

    def whole(self) -> bytes | None:
        return None if self.overflowed else b"".join(self._pieces)

    def read(self) -> Iterable[bytes]:
        """Raises OSError if its draft has failed."""
        return self._draft.read() if self._draft and self.overflowed else self._pieces

    def reference(self) -> Reference | None:
        """Where it will be, if it can be kept. Nothing is written yet."""
        draft = self._begin_draft()
        return Reference(draft.handle, str(draft.path)) if draft else None

    def discard(self) -> None:
        if self._draft:
            self._draft.discard()

    def _begin_draft(self) -> Draft | None:
        if self._draft is None:
            self._draft = self._drafts.begin(self._kind)
        return self._draft

    def _spill(self) -> Draft | None:
        if draft := self._begin_draft():
            try:
                for piece in self._start:
                    draft.write(piece)
            except OSError:
                draft.discard()
            for piece in self._pieces:
                draft.write(piece)
        self._start, self._pieces = (), []
        return draft


def commit(originals: list[Original]) -> set[Original]:
    """Keep these in the store. Gives those whose handles now open."""
    # All are written before any is closed, since one may be read to make another.
    drafts = {original: original._spill() for original in sorted(originals, key=lambda each: not each._start)}
    return {original for original, draft in drafts.items() if draft and draft.keep()}
