"""Random inputs, each checked against a plain reference. A case is a function of its seed alone."""

import base64
import json
import re
from contextlib import contextmanager
from random import Random
from unittest.mock import patch

from mcpcap.common.limits import Limits
from mcpcap.common.marker import COMPLETE, KEY
from mcpcap.jsonscan import items, source
from mcpcap.jsonscan.items import skip_value
from mcpcap.jsonscan.pieces import quote
from mcpcap.jsonscan.skeleton import Place, advance
from mcpcap.jsonscan.source import Feed
from mcpcap.protocol.server import Conversation
from mcpcap.wire.events import Events
from mcpcap.wire.hold import PASSED, Fate, Replaced
from tests.fuzz.queries import queries
from tests.fuzz.rows import damaged_rows, parsers
from tests.support.core import CAP, FULL_MARKER, HANDLE, compact, pieces, pump, reply, shown, text
from tests.support.tables import FORMATS, FRAMES, some_rows

AWKWARD = [
    '"',
    "\\",
    "\\\\",
    "\n",
    "\r\n",
    "\t",
    ",",
    "[",
    "]",
    "{",
    "}",
    ":",
    "/",
    "é",
    "漢",
    "😀",
    "\u2028",
    "\0",
    " ",
]
WORDS = ["alpha ", "beta", "error: ", "0", "u00e9", "\\u", *AWKWARD]
MARK = re.compile(r"\[\.\.\. [\d.]+ [KM]?B truncated")
# An index, or the odd nodes of a tree.
MAP_MARK = re.compile(r"\[\.\.\. [^:]+ truncated by mcpcap: (?:by |[\d,]+ of [\d,]+ nodes)")
LIST_MARK = re.compile(
    r"\[\.\.\. (?:items \d+-\d+ truncated|[\d.]+ [KM]?B truncated by mcpcap: [\d,]+ of [\d,]+ items).*\]$"
)


def some_text(random, size):
    unit = "".join(random.choices(random.sample(WORDS, random.randint(1, 8)), k=min(size, 200)))
    return (unit * (size // max(len(unit), 1) + 1))[:size]


def some_value(random, size, depth=0):
    kind = random.random()
    if size < 8 or depth > 24:
        return random.choice([None, True, 0, -17, 1.5e300, 10**30, "", [], {}, some_text(random, 4)])
    if kind < 0.2:
        return some_text(random, size)
    if kind < 0.23:
        return "data:x;base64," + base64.b64encode(random.randbytes(size)).decode()
    if kind < 0.28:
        return json.dumps(some_value(random, size // 2, depth + 1), indent=random.choice([None, 1]))
    if kind < 0.33 and size > 3000:
        name = random.choice(list(FORMATS))
        rows = some_rows(random, size // 120, name)
        return rows if kind < 0.3 else random.choice(FRAMES) % FORMATS[name](rows)
    count = min(size // 4, random.choice([1, 2, 3, 8, 40, 400, 4000]))
    weights = [random.random() ** random.choice([0, 8]) for _ in range(count)]
    scale = (size - 2 * count) / sum(weights)
    values = [some_value(random, int(weight * scale), depth + 1) for weight in weights]
    return values if kind < 0.65 else {f"{at}{some_text(random, 3)}": value for at, value in enumerate(values)}


def written(random, value):
    """As one server or another would write it."""
    style = random.choice([{"separators": (",", ":")}, {}, {"indent": 1}])
    data = json.dumps(value, ensure_ascii=random.random() < 0.5, **style)
    return (data.replace("/", "\\/") if random.random() < 0.1 else data).encode()


@contextmanager
def small_blocks(random):
    """Puts the scanner's boundaries, which are far apart in real use, within reach of small inputs."""
    block = random.choice([61, 1000, 4099, source.BLOCK])
    with (
        patch.object(source, "BLOCK", block),
        patch.object(items, "LONGEST_SPAN", block),
        patch.object(items, "FIRST_SPAN", min(block, 4096)),
        patch.object(items, "LOOK_BACK", random.choice([5000, items.LOOK_BACK])),
    ):
        yield


def plain_advance(data):
    depth, commas, in_string, escaped = Place()
    for byte in data.decode("latin-1"):
        if escaped:
            escaped = False
        elif in_string:
            escaped, in_string = byte == "\\", byte != '"'
        else:
            in_string = byte == '"'
            commas += byte == "," and depth == 0
            depth += (byte in "[{") - (byte in "]}")
            if depth < 0:
                break
    return Place(depth, commas, in_string, escaped)


def skeleton(seed, core):
    random = Random(seed)
    data = written(random, [some_value(random, 600), some_value(random, 100)])[1:] + b"]]}" * random.randint(0, 200)
    place, done = Place(), b""
    for piece in pieces(data, random):
        place, done = advance(place, piece), done + piece
        if place.closed:
            assert place[:2] == plain_advance(done)[:2]
            return
        assert place == plain_advance(done)
    raise AssertionError("the end was missed")


def strings(seed, core):
    random = Random(seed)
    value = some_text(random, random.choice([0, 5, 300, 20_000]))
    decoded = []

    async def read(stream):
        await stream.string(decoded.append)
        await skip_value(stream)
        await stream.finish()

    feed = Feed(read)
    for piece in pieces(written(random, value) + written(random, some_value(random, 200)), random):
        feed.feed(piece)
    feed.end()
    assert "".join(piece.decode() for piece in decoded) == value
    assert quote(value.encode()) == compact(value).encode()


def placed(cut, count):
    """The items of a cut array, each with its index in the original, by what the marks say."""
    cut = [item for item in cut if not (isinstance(item, str) and MAP_MARK.match(item))]
    marks = [at for at, item in enumerate(cut) if isinstance(item, str) and LIST_MARK.match(item)]
    if not marks:
        assert len(cut) == count
        return list(enumerate(cut))
    assert f"{len(cut) - len(marks):,} of {count:,} items" in cut[marks[0]]
    # From the end: each mark after a rare row tells where that row stood.
    found, index = [], count
    for at in range(len(cut) - 1, marks[0], -1):
        if at in marks:
            first, last = map(int, re.search(r"items (\d+)-(\d+)", cut[at]).groups())
            assert first <= last == index - 1
            index = first
        else:
            found.append((index := index - 1, cut[at]))
    assert index >= marks[0]
    return [*enumerate(cut[: marks[0]]), *found]


def assert_abridges(cut, whole):
    """Whatever is shown is true to the original, and whatever is missing is marked, with the right count."""
    if cut == whole:
        return
    if isinstance(cut, str):
        assert (
            MARK.search(cut) or "".join(cut.split()) == "".join(whole.split()) or json.loads(cut) == json.loads(whole)
        )
    elif isinstance(cut, list):
        for index, item in placed(cut, len(whole)):
            assert_abridges(item, whole[index])
    else:
        keys = [key for key in cut if key != KEY]
        assert keys == [key for key in whole if key in cut]
        assert len(keys) == len(whole) or MARK.match(cut[KEY])
        for key in keys:
            assert_abridges(cut[key], whole[key])


def some_block(random, size):
    media = base64.b64encode(random.randbytes(size // 2)).decode()
    block = random.choice(
        [
            text(some_text(random, size)),
            {"text": written(random, some_value(random, size)).decode(), "type": "text"},
            {"type": "image", "data": media, "mimeType": "image/png"},
            {"type": "resource", "resource": {"text": some_text(random, size), "uri": "file:///a"}},
            {"type": "resource", "resource": {"text": some_text(random, size), "uri": "ui://a"}},
            {"type": "resource_link", "uri": "file:///a", "name": some_text(random, size)},
            {"type": "audio", "data": media, "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"blob": media, "uri": "file:///a"}},
            {"type": "widget", "data": media},
        ]
    )
    if random.random() < 0.3:
        stray = {random.choice(["text", "output"]): some_text(random, random.choice([0, 10, 2000 + size]))}
        block = (
            random.choice([stray | block, block | stray])
            if block["type"] != "resource" or "text" not in stray
            else block
        )
    return block


def media_of(result):
    blocks = [block for block in result["content"] if block["type"] in ("image", "audio", "resource")]
    return [medium for block in blocks if (medium := block.get("data") or block.get("resource", {}).get("blob"))]


def some_reply(random):
    size, count = random.choice([300, 3000, 30_000, 120_000]), random.choice([0, 1, 1, 2, 5, 300])
    members = [("content", [some_block(random, int(size * random.random() * 2 / count)) for _ in range(count)])]
    members += [("structuredContent", {"value": some_value(random, size)})] * (random.random() < 0.7)
    members += [("output", some_text(random, 2000 + size))] * (random.random() < 0.1)
    members += [("_meta", {"a": [1, "b"]})] * (random.random() < 0.3)
    envelope = [("jsonrpc", "2.0"), ("id", 1), ("result", dict(random.sample(members, len(members))))]
    return dict(random.sample(envelope, 3))


def results(seed, core):
    """However it is split, a result comes out the same: identical within the cap, and else a true cut that fits."""
    random = Random(seed)
    message, cap = some_reply(random), random.choice([1024, 2000, 8000, 40_000])
    whole, data = message["result"], written(random, message)
    meta = {"mcpcap/max_tool_result_bytes": cap}
    with small_blocks(random):
        output, again = (core.post(data, split, request=core.send(_meta=meta)) for split in (None, random))
    assert HANDLE.sub("", output.decode()) == HANDLE.sub("", again.decode())
    if shown(whole) <= cap:
        assert output == data
        return
    result = json.loads(output)["result"]
    assert shown(result) <= cap
    assert result.get("_meta", {}).get("a") == whole.get("_meta", {}).get("a")
    if " blocks)" not in compact(result["content"]):
        assert media_of(result) == media_of(whole)
    assert set(media_of(result)) <= set(media_of(whole))
    for note in result["content"]:
        if left_out := re.fullmatch(r"\[\.\.\. [^(]*\(returned [\d,]+ of [\d,]+ blocks\).*", note.get("text", "")):
            assert json.loads(core.original(HANDLE.search(left_out[0])[0])) == whole["content"]
    for copy in ("content", "output"):
        if result.get(copy) != whole.get(copy):
            assert MARK.search(compact(result[copy])) or result[copy][-1] == text(COMPLETE.decode())
            assert len(FULL_MARKER.findall(compact(result[copy]))) <= 1
    assert_abridges(result.get("structuredContent"), whole.get("structuredContent"))
    if KEY in result.get("structuredContent", {}):
        handle = HANDLE.search(result["structuredContent"][KEY])[0]
        assert json.loads(core.original(handle)) == whole["structuredContent"]


KINDS = {
    "log": lambda n, words: f"12:00:{n % 60:02} {'ERROR' if n % 97 == 50 else 'INFO'} {words}\n",
    "code": lambda n, words: f"def step_{n}(x):\n    # {words}\n" + "    x = refine(x)\n" * (n % 9) + "    return x\n",
    "prose": lambda n, words: f"{'#' * (2 + n % 3)} Topic {n}\n\nThis is what it says of {words}.\n```\nx\n```\n\n",
    "diff": lambda n, words: f"diff --git a/{n}.c b/{n}.c\n--- a/{n}.c\n+++ b/{n}.c\n@@ -1 +1 @@\n-old\n+{words}\n",
    "files": lambda n, words: f"/p/f{n}.ts:\nexport function f{n}() {{\n" + f"  // {words}\n" * 20 + "}\n\n---\n",
    "tree": lambda n, words: f'- listitem [ref=e{n}]:\n  - link "{words}" [ref=f{n}]\n',
    "search": lambda n, words: f"src/part{n // 30}.py:{n % 30 + 1}:    {words}\n",
}
# Shipped entries, with what each may be shown of one copy: characters, bytes and lines.
CLIENTS = {
    "claude-code": (50_000, CAP, CAP),
    "opencode": (CAP, 51_200, 2000),
    "cline": (8000, CAP, CAP),
    "crush": (CAP, CAP, CAP),
}


def maps(seed, core):
    """Every kind of text, for real clients and in turns: it fits, its outline is true, and its suggested call works."""
    random = Random(seed)
    kind, client = random.choice([*KINDS, *FORMATS]), random.choice(list(CLIENTS))
    words, count = random.choice(["all is well", "漢字 é", 'a "b" \\ c']), random.choice([200, 3000])
    if kind in KINDS:
        value = "".join(KINDS[kind](n, words) for n in range(count))
    else:
        value = random.choice(FRAMES) % FORMATS[kind](some_rows(random, count, kind))
    in_text = random.random() < 0.5
    data = reply({"content": [text(value)]} if in_text else {"content": [], "structuredContent": {"result": value}})
    with patch.object(core, "conversation", Conversation(core.server, client)):
        requests = [core.send(id=1) for _ in range(3 if client == "crush" else 1)]
        results = [json.loads(core.post(data, random, request=request))["result"] for request in requests]
    assert sum(map(shown, results)) <= 2 * CAP + 16 * 1024
    result = results[-1]
    cut = result["content"][0]["text"] if in_text else result["structuredContent"]["result"]
    copy = cut if in_text else compact(result["structuredContent"])
    assert all(map(int.__le__, (len(copy), len(copy.encode()), copy.count("\n") + 1), CLIENTS[client]))
    if "_meta" not in result:
        assert "".join(cut.split()) == "".join(value.split()) or kind in ("array", "indented", "map")
        return
    lines = value.split("\n")
    quotes_lines = kind in ("code", "prose", "files", "tree")
    for number, shown_line in re.findall(r"^(\d+): (.*?)…?$", cut, re.M) * quotes_lines:
        assert lines[int(number) - 1].startswith(shown_line)
    marker = FULL_MARKER.search(cut)[0] if in_text else result["structuredContent"][KEY]
    call = re.search(r"mcpcap_read_\w+ (\{.*?\})", marker)[1]
    answer = core.runtime.reader.call(json.loads(call.replace('\\"', '"')), Limits(CAP), None)
    assert not answer["isError"] and answer["content"][0]["text"], answer


def damaged(seed, core):
    """A damaged reply over the cap never passes raw, and what `json.loads` accepts is never refused."""
    random = Random(seed)
    message = {"jsonrpc": "2.0", "id": 1, "result": {"content": [], "structuredContent": [some_text(random, 3000)]}}
    message["result"]["structuredContent"].insert(random.randint(0, 1), some_value(random, 20_000))
    data = bytearray(written(random, message))
    at = random.randrange(data.index(b"structuredContent") + 20, len(data))
    data[at : at + random.choice([0, 1, 1, len(data)])] = random.choice([b"", b'"', b"]", b"{", b",", b"\\", b"\xff"])
    with small_blocks(random):
        output = core.post(bytes(data), random, request=core.send(_meta={"mcpcap/max_tool_result_bytes": 1024}))
    if len(data) <= 1024:
        assert output == data
        return
    answer = json.loads(output)
    assert answer["id"] == 1
    try:
        json.loads(data.decode(errors="replace"))
    except ValueError:
        assert "error" in answer or shown(answer["result"]) <= 1024
    else:
        assert shown(answer["result"]) <= 1024


def plain_events(stream):
    """The events of a stream, by the rules of the HTML standard, as (fields, data)."""
    events, fields, data = [], {}, []
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        name, _, value = line.partition(b":")
        if not line:
            events += [(fields, b"\n".join(data))] if data else []
            fields, data = {}, []
        elif name == b"data":
            data.append(value.removeprefix(b" "))
        elif name in (b"id", b"event", b"retry"):
            fields[name] = value.removeprefix(b" ")
    return events


class Shouter:
    """Replaces a message that holds an `x`, and lets go early of one that starts with `p`."""

    def __init__(self):
        self.data = b""

    @property
    def fate(self):
        return Fate.PASS if self.data.startswith(b"p") else Fate.REPLACE if b"x" in self.data else Fate.UNKNOWN

    def feed(self, data):
        self.data += data

    def finish(self, torn=False):
        return Replaced([self.data.upper()]) if self.fate is Fate.REPLACE else PASSED

    def close(self):
        pass


def events(seed, core):
    random = Random(seed)
    ending = random.choice([b"\n", b"\r\n", b"\r"])
    lines = [b"data: a", b"data:b", b"data", b"data:", b"data:  c", b"data: p\xe2\x80\xa8", b": ping", b"id: 7", b"id"]
    lines += [b"event: message", b"retry: 5", b"database: x", b"", b"", b"", *[b"data: x"] * random.randint(0, 1)]
    stream = random.choice([b"", b"\xef\xbb\xbf"]) + ending.join([*random.choices(lines, k=30), b"", b""])
    output, again = (pump(Events(Shouter, core.runtime.store.spool), stream, split) for split in (None, random))
    assert output == again
    expected = [
        (fields, data if data[:1] == b"p" or b"x" not in data else data.upper())
        for fields, data in plain_events(stream)
    ]
    assert plain_events(output) == expected
    assert output == stream or expected != plain_events(stream)


CASES = [skeleton, strings, results, maps, damaged, events, parsers, damaged_rows, queries]
