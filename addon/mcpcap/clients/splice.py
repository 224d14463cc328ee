"""Edit the text of a config in place, so that its comments, order and spacing stay.

Removing what was inserted gives back the same text, so undoing needs no copy of a file that may hold secrets. JSON and
TOML share this code: their lists and inline tables are alike, and what only one of them has can't occur in the other.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcpcap.clients.formats import Keys, parse_config
from mcpcap.protocol.exact import dig

_LINE_COMMENT = r"(?://|#)[^\r\n]*"
_COMMENT = rf"{_LINE_COMMENT}|/\*(?s:.*?)(?:\*/|\Z)"
_GAP = rf"(?:\s+|{_COMMENT})*+"
_STRING = r'(?s:"""(?:[^\\]|\\.)*?"{3,5}|' + r"'''.*?'{3,5}|'[^']*'|" + r'"(?:[^"\\]++|\\.)*+")'
_NAME = rf"(?:{_STRING}|[\w-]+)"
_DOTTED = rf"(?P<key>(?P<parents>(?:{_NAME}[ \t]*\.[ \t]*)*){_NAME})"

_SEPARATORS = re.compile(rf"(?:[\s,]+|{_COMMENT})*+")
_COMMA = re.compile(rf"{_GAP},")
_HEADER = re.compile(rf"\[+\s*{_DOTTED}\s*\]+")
_KEY = re.compile(rf"{_DOTTED}{_GAP}[:=]{_GAP}")
# TOML allows a space between a date and its time.
_SCALAR = re.compile(rf"{_STRING}|(?:[^\s,\]}}#/]| (?=\d\d:))+")
_TO_BRACKET = re.compile(rf"(?:[^][{{}}\"'#/]++|{_STRING}|{_COMMENT})*+")
_SPACE = re.compile(r"\s*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")

_TOML_TOP = -1
"""Stands for the position of the opening bracket at the top level of TOML, which has none."""


class _Slot(NamedTuple):
    """A list's item or a table's member, by its positions in the text."""

    keys: Keys
    """Several for a dotted key, or under a header. Empty in a list."""
    parents: str
    """What stands before the last name of a dotted key."""
    start: int
    value: int
    end: int
    is_header: bool = False
    """A TOML header has keys, but no value."""


class ConfigText:
    """Methods raise ValueError if the config has another shape than they need."""

    def __init__(self, text: str, toml: bool) -> None:
        parse_config(text, toml)
        self.text = text
        self.toml = toml
        self.made: list[Keys] = []
        """The lists and tables that `ensure` had to make, in order."""
        self._ends: dict[int, int] = {}
        """Where each list and table ends, by where it starts. Claude Code's file can hold megabytes to skip."""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r"\n([ \t]+)[\"\w]", text)
        self._indent = indented[1] if indented else "  "

    def get(self, keys: Keys) -> Any:
        """None if it isn't there."""
        if self.toml:
            # A TOML table may be spread over the file, so it has no slot.
            return dig(parse_config(self.text, toml=True), *keys)
        slot = self._find(keys)
        if slot is None:
            return None
        return self._parse(self.text[slot.value : slot.end])

    def written(self, keys: Keys, index: int | None = None) -> str:
        """A value, or an item of it, as the file spells it."""
        slot = self._slot(keys, index)
        return self.text[slot.value : slot.end]

    def literal(self, value: object) -> str:
        if self.toml and isinstance(value, dict):
            return "{ " + ", ".join(f"{key} = {self.literal(each)}" for key, each in value.items()) + " }"
        return json.dumps(value, ensure_ascii=False)

    def replace(self, keys: Keys, literal: str, index: int | None = None) -> None:
        slot = self._slot(keys, index)
        self._splice(slot.value, slot.end, literal)

    def rename(self, keys: Keys, name: str) -> None:
        """Give a member another name, in the same quotes, and leave its value as it is written.

        `name` must need no escapes. In TOML the old one may stand in several headers and dotted keys.
        """
        bracket, rest = self._innermost(keys)
        for slot in reversed(list(self._slots_and_headers(bracket))):
            if slot.keys[: len(rest)] != rest:
                continue
            key = (_HEADER if slot.is_header else _KEY).match(self.text, slot.start)
            assert key
            names = list(re.compile(_NAME).finditer(self.text, *key.span("key")))
            names_in_header = len(slot.keys) - len(names)
            if len(rest) > names_in_header:
                old = names[len(rest) - names_in_header - 1]
                quote = old[0][0] if old[0][0] in "\"'" else ""
                self._splice(old.start(), old.end(), quote + name + quote)

    def ensure(self, keys: Keys, empty: str) -> None:
        """Make a list or table, and those around it, unless it is there. `empty` is its brackets."""
        slot = self._find(keys)
        if slot is None:
            self.put(keys, empty)
            self.made.append(keys)
        elif self.text[slot.value] != empty[0]:
            raise ValueError(f"`{keys[-1]}` isn't a {'list' if empty[0] == '[' else 'table'}")

    def put(self, keys: Keys, literal: str) -> None:
        """Add a member. A line end in `literal` stays only where the members have lines of their own."""
        if not keys:
            self.text += literal + self._newline
        elif not self.toml:
            self.ensure(keys[:-1], "{\n}")
            self.insert(keys[:-1], [f"{self.literal(keys[-1])}: {literal}"])
        else:
            self._put_in_toml(keys, literal)
        # This raises if the member has landed somewhere else than was meant.
        self._slot(keys)

    def _put_in_toml(self, keys: Keys, literal: str) -> None:
        bracket, rest = self._innermost(keys)
        siblings = [slot for slot in self._slots(bracket) if slot.keys[:-1] == rest[:-1]]
        parents = siblings[-1].parents if siblings else ""
        member = f"{parents}{keys[-1]} = {literal}"
        if bracket != _TOML_TOP:
            self._insert(bracket, [member], first=False)
        elif siblings:
            line = self._line_start(siblings[-1].start) or self._newline
            position = self._after(_REST_OF_LINE, siblings[-1].end)
            self._splice(position, position, line + member.replace("\n", line))
        else:
            self.text += f"{member}\n".replace("\n", self._newline)

    def insert(self, keys: Keys, literals: list[str], *, first: bool = False) -> None:
        """Add items to a list, at its start or its end."""
        self._insert(self._slot(keys).value, literals, first)

    def remove_items(self, keys: Keys, index: int, count: int = 1) -> None:
        bracket = self._slot(keys).value
        for _ in range(count):
            self._remove(bracket, index)

    def remove(self, keys: Keys) -> None:
        if not keys:
            slot = self._slot(keys)
            self._remove_line(slot.start, slot.end)
            return
        bracket, rest = self._innermost(keys)
        # In TOML, a table may be spread over a header and several dotted keys.
        parts = [slot for slot in self._slots_and_headers(bracket) if slot.keys[: len(rest)] == rest]
        for part in reversed(parts):
            if bracket == _TOML_TOP:
                self._remove_line(part.start, part.end)
            else:
                self._remove(bracket, self._slots(bracket).index(part))

    def prune(self, keys: Keys) -> bool:
        """Remove a list or table if it holds nothing, not even a comment. Returns whether it is gone."""
        if self._find(keys) and re.fullmatch(r"[\[{]\s*[\]}]", self.written(keys)):
            self.remove(keys)
        return not self._find(keys)

    def _insert(self, bracket: int, literals: list[str], first: bool) -> None:
        slots = self._slots(bracket)
        if slots and first:
            position = self._after(_SPACE, bracket + 1)
            space = self._line_start(position) or " "
            self._splice(position, position, "".join(f"{literal},{space}" for literal in literals))
            return
        close = self._end(bracket) - 1
        position = self._before_space(close)
        # New items get lines of their own if the last item has one, or else if the closing bracket has.
        line = self._line_start(slots[-1].start if slots else close)
        if line and not slots:
            line += self._indent
        items = f",{line or ' '}".join(literal.replace("\n", line) for literal in literals)
        if not slots:
            self._splice(position, position, line + items)
        elif comma := _COMMA.match(self.text, slots[-1].end):
            position = position if line else comma.end()
            self._splice(position, position, f"{line or ' '}{items},")
        else:
            # On a line of its own, the item goes below any comment that follows the last one.
            position = position if line else slots[-1].end
            self._splice(position, position, f"{line or ' '}{items}")
            self._splice(slots[-1].end, slots[-1].end, ",")

    def _remove(self, bracket: int, index: int) -> None:
        slots = self._slots(bracket)
        start, end = slots[index].start, slots[index].end
        if comma := _COMMA.match(self.text, end):
            self._splice(comma.end() - 1, comma.end(), "")
        if index == 0 and len(slots) > 1:
            self._splice(start, self._after(_SPACE, end), "")
            return
        previous = slots[index - 1].end if index else bracket + 1
        # A comment that runs to the end of its line would swallow whatever shares a line with the item.
        space = self._before_space(start)
        comments = [each for each in re.findall(_COMMENT, self.text[previous:space]) if not each.startswith("/*")]
        after_comment = self.text.endswith(tuple(comments), 0, space)
        shares_line = self.text[end : self._after(_REST_OF_LINE, end)].strip()
        self._splice(start if after_comment and shares_line else space, end, "")
        if index and not comma:
            position = self._after(_COMMA, previous)
            self._splice(position - 1, position, "")

    def _remove_line(self, start: int, end: int) -> None:
        if line := self._line_start(start):
            start -= len(line)
        elif self.text.startswith(self._newline, end):
            end += len(self._newline)
        self._splice(start, end, "")

    def _slot(self, keys: Keys, index: int | None = None) -> _Slot:
        slot = self._find(keys)
        if slot is None:
            raise ValueError(f"`{'.'.join(keys)}` isn't written in a way that mcpcap can edit")
        return slot if index is None else self._slots(slot.value)[index]

    def _find(self, keys: Keys) -> _Slot | None:
        top = self._after(_SEPARATORS, 0)
        if top == len(self.text):
            return None
        if not keys:
            return _Slot(keys=(), parents="", start=top, value=top, end=self._end(top))
        bracket, rest = self._innermost(keys)
        # Of two with one key, JSON's parsers take the last.
        return {slot.keys: slot for slot in self._slots(bracket)}.get(rest)

    def _innermost(self, keys: Keys) -> tuple[int, Keys]:
        """The opening bracket of the innermost table around `keys`, and the keys from there on."""
        bracket = _TOML_TOP if self.toml else self._after(_SEPARATORS, 0)
        while True:
            parents = keys[:-1]
            around = [slot for slot in self._slots(bracket) if parents[: len(slot.keys)] == slot.keys]
            if not around or self.text[around[-1].value] != "{":
                return bracket, keys
            bracket, keys = around[-1].value, keys[len(around[-1].keys) :]

    def _slots(self, bracket: int) -> list[_Slot]:
        return [slot for slot in self._slots_and_headers(bracket) if not slot.is_header]

    def _slots_and_headers(self, bracket: int) -> Iterator[_Slot]:
        """What stands directly inside a list or table."""
        header: Keys = ()
        start = self._after(_SEPARATORS, bracket + 1)
        while self.text[start : start + 1] not in ("", "]", "}"):
            if bracket == _TOML_TOP and (match := _HEADER.match(self.text, start)):
                header = self._names(match["key"])
                slot = _Slot(header, parents="", start=start, value=match.end(), end=match.end(), is_header=True)
            elif match := _KEY.match(self.text, start):
                keys = header + self._names(match["key"])
                slot = _Slot(keys, match["parents"], start=start, value=match.end(), end=self._end(match.end()))
            else:
                slot = _Slot(keys=(), parents="", start=start, value=start, end=self._end(start))
            yield slot
            start = self._after(_SEPARATORS, slot.end)

    def _end(self, value: int) -> int:
        if self.text[value] not in "[{":
            return self._after(_SCALAR, value)
        if value not in self._ends:
            depth, position = 1, value + 1
            while depth:
                position = self._after(_TO_BRACKET, position) + 1
                depth += 1 if self.text[position - 1] in "[{" else -1
            self._ends[value] = position
        return self._ends[value]

    def _names(self, key: str) -> Keys:
        return tuple(self._parse(name) if name[0] in "\"'" else name for name in re.findall(_NAME, key))

    def _parse(self, literal: str) -> Any:
        return parse_config(f"value = {literal}" if self.toml else f'{{"value": {literal}}}', self.toml)["value"]

    def _line_start(self, position: int) -> str:
        """The line end and indentation before `position`, or nothing if it isn't the first on its line."""
        line = re.search(r"\r?\n[^\r\n]*\Z", self.text[self._before_space(position) : position])
        return line[0] if line else ""

    def _before_space(self, position: int) -> int:
        while position and self.text[position - 1].isspace():
            position -= 1
        return position

    def _after(self, pattern: re.Pattern[str], position: int) -> int:
        match = pattern.match(self.text, position)
        assert match, "the text was parsed, so it is well-formed"
        return match.end()

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]
        growth = len(new) - (end - start)
        ends = {}
        for opening, closing in self._ends.items():
            if opening >= end:
                ends[opening + growth] = closing + growth
            elif opening < start:
                ends[opening] = closing + growth if closing > start else closing
        self._ends = ends
