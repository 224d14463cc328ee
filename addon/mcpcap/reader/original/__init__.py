"""Reading any part of a stored original, in flat memory.

Everything here is a *view*: bytes that can be read from any offset (`views.py`). The file is one. So is each array and
object in it (`values.py`), and each string, which reads as its decoded text (`strings.py`) and may hold JSON in turn.
A JSON Pointer selects one of them (`pointer.py`), and the rest of the reader works on it as on a whole original.

Nothing is parsed ahead. A view scans only as far as it is read, and notes *landmarks* on the way, so that it can come
back to any place at the cost of one block (`landmarks.py`, and `lines.py` for line numbers). To find some text in JSON,
`walk.py` visits only the items that `sieve.py` can't rule out.
"""
