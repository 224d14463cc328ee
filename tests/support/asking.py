"""Follow a marker and question the reader, as a model would. This uses none of the product's inner code."""

import json
import re

# How many rows a marker counts, as in "returned 18 of 12,000 items" or "a map of all 150 items".
_COUNT = re.compile(r"(?:\bof|\ball) ([\d,]+) (?:rows|items|blocks|documents|elements|keys|members)\b")
_CALL = re.compile(r'mcpcap_read_\w+ (?=\{"handle")')


class RefusedError(Exception):
    """The reader answered with an error."""


def _unescaped(text):
    """A marker inside JSON has its quotes escaped, once for each level."""
    return re.sub(r'\\+"', '"', text)


class Cut:
    """A result that was cut. `read` takes the reader's arguments, and gives its result."""

    def __init__(self, result, read):
        self._read = read
        self.shown = "\n".join(block["text"] for block in result["content"])
        text = _unescaped(self.shown)
        call = _CALL.search(text)
        assert call, f"no call of the reader in {text[:1000]}"
        self.suggested = json.JSONDecoder().raw_decode(text, call.end())[0]
        self.handle = self.suggested["handle"]
        self.marker = text[text.rindex("[... ", 0, call.start()) : call.start()]

    @property
    def counted(self):
        """The number of rows that the marker claims, or None."""
        count = _COUNT.search(self.marker)
        return int(count[1].replace(",", "")) if count else None

    def ask(self, **arguments):
        """The reply's blocks: the data, and then any notes."""
        result = self._read({"handle": self.handle} | arguments)
        blocks = [block["text"] for block in result["content"]]
        if result.get("isError"):
            raise RefusedError("\n".join(blocks))
        return blocks

    def table(self, sql):
        """The names of the columns, and the rows of one reply."""
        names, *rows = (json.loads(line) for line in self.ask(sql=sql)[0].split("\n") if line)
        return names, rows

    def query(self, sql):
        return self.table(sql)[1]

    def value(self, sql):
        ((value,),) = self.query(sql)
        return value

    def all_rows(self, columns="*"):
        """Every row of `rows`, over as many replies as that takes."""
        rows = []
        while page := self.query(f"SELECT {columns} FROM rows LIMIT -1 OFFSET {len(rows)}"):
            rows += page
        return rows
