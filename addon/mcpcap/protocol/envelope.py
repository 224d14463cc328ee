"""What a message is, told from its two ends without parsing it.

JSON-RPC's own members (`jsonrpc`, `id` and `method`) are short, and lie before or after the one long member, which is
called the body here. Most servers write them first. TypeScript servers write `id` last.
"""

import re
from dataclasses import dataclass

# How much of each end is looked at.
END = 2048
# The members after the body nearly always fit in this much.
_USUAL_END = 96

_BOM = rb"(?:\xef\xbb\xbf)?+"
_SPACE = rb"\s*+"
_COLON = _SPACE + b":" + _SPACE
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_NUMBER_OR_WORD = rb"[-+.\w]++"
# Some servers write every member, with null for those that don't apply, as in `"error": null`.
_KEY_OF_NULL = rb'\w+(?="' + _COLON + b"null" + _SPACE + b"[,}])"
_SHORT_KEY = b'"(jsonrpc|id|method|' + _KEY_OF_NULL + b')"'
_SHORT_MEMBER = _SPACE + _SHORT_KEY + _COLON + b"(" + _STRING + b"|" + _NUMBER_OR_WORD + b")" + _SPACE
# The body's key, and if the body is an object, the first key inside it.
_BODY_START = _SPACE + rb'"(?P<key>\w+)"' + _COLON + rb"(?:\{" + _SPACE + rb'"(?P<inner>\w+)")?'

_MEMBERS = re.compile(_SHORT_MEMBER)
_OPENING = re.compile(_BOM + _SPACE + rb"\{(?P<members>(?:" + _SHORT_MEMBER + b",)*)(?:" + _BODY_START + b")?")
_CLOSING = re.compile(b"(?:," + _SHORT_MEMBER + rb")+\}\s*\Z")
# It starts with no bracket, or with a brace that no key follows.
_NOT_JSON = re.compile(_BOM + _SPACE + rb"(?:[^{[]|\{" + _SPACE + b'[^"])')

_REPLY_BODIES = (b"result", b"error")


@dataclass(slots=True)
class Envelope:
    """What is known of a message so far. Its `id`, `method` and `jsonrpc` are JSON, as the server wrote them."""

    id: bytes | None = None
    method: bytes | None = None
    jsonrpc: bytes | None = None
    body: bytes | None = None
    """The key of the body: `result`, `error` or `params`."""
    first_key: bytes | None = None
    """The first key inside the body."""
    is_text: bool = False
    """Whether it starts as no JSON message does."""

    def read_start(self, start: bytes) -> None:
        if opening := _OPENING.match(start, 0, END):
            self.body = opening["key"]
            self.first_key = opening["inner"]
            self._take(opening["members"])
        self.is_text = self.body is None and _NOT_JSON.match(start, 0, END) is not None

    def read_end(self, end: bytes) -> None:
        # The search tries every comma, so a short stretch comes first.
        for stretch in (_USUAL_END, END):
            if self.id is not None and self.is_json_rpc:
                return
            if closing := _CLOSING.search(end[-stretch:]):
                self._take(closing[0])

    def _take(self, members: bytes) -> None:
        for key, value in _MEMBERS.findall(members):
            if value == b"null":
                continue
            if key == b"id":
                self.id = value
            elif key == b"method":
                self.method = value
            else:
                self.jsonrpc = value

    @property
    def is_json_rpc(self) -> bool:
        """Some servers leave out `jsonrpc`. Then it needs an id and a reply's body, as a log's line may have one."""
        if self.is_text:
            return False
        return self.jsonrpc is not None or (self.id is not None and self.body in _REPLY_BODIES)

    @property
    def is_from_server(self) -> bool:
        """Whether it is the server's own request or notification, whose id has nothing to do with the client's."""
        if self.body in _REPLY_BODIES:
            return False
        return self.method is not None or self.body == b"params"
