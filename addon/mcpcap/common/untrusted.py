"""Tags with which a server fences off text that it doesn't trust, such as rows that its users wrote."""

import re

# How far into a text its opening tag is looked for.
REACH = 4096

_TAG = re.compile(rb"<([\w-]{0,40}untrusted[\w-]{0,80})(?: [^<>\n]{0,200})?>", re.IGNORECASE)


def tag_name(start: bytes) -> bytes | None:
    """The name of the tag that marks a text as untrusted, going by its start. It has only word characters and `-`."""
    tag = _TAG.search(start, 0, REACH)
    return tag[1] if tag else None
