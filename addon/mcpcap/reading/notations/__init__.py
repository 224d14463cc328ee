"""The ways in which servers write rows. Each file is one notation, and `notation.py` says what one must do.

A notation only finds rows, splits them and parses them. The cut, the digest, the rare rows, the index and the reader's
table follow from that. What a server sent is always parsed as data, and never evaluated.
"""
