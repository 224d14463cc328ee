"""Whether a client lets the model use a server's reader, and if not, what would allow that and nothing else."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from mcpcap.clients.catalog import Permit
from mcpcap.clients.changes import Allow
from mcpcap.clients.configs import ConfiguredServer, Survey
from mcpcap.protocol.exact import dig


def obstacle(permit: Permit, server: ConfiguredServer, reader: str, survey: Survey) -> Allow | str | None:
    """None if the reader is permitted. Otherwise the change that permits it, or in words why we make none."""
    return _Permission(permit, server, reader, survey).obstacle()


class _Permission:
    """One of a client's lists, as it concerns one server's reader."""

    def __init__(self, permit: Permit, server: ConfiguredServer, reader: str, survey: Survey) -> None:
        self._permit = permit
        self._server = server
        self._reader = reader
        self._survey = survey
        self._plain_name = re.sub(r"[^A-Za-z0-9_-]", "_", server.name)
        self._entry = _filled(permit.entry, {"reader": reader, "server": server.name, "plain": self._plain_name})
        if permit.files:
            self._files = survey.places.paths(*permit.files)
            self._keys = permit.keys
        else:
            # The list is a field of the server.
            self._files = list(server.entries)
            self._keys = server.keys + permit.keys

    def obstacle(self) -> Allow | str | None:
        for file in self._files:
            for denial in self._permit.denials:
                if _matching(dig(self._survey.read(file), *self._keys[:-1], denial), self._entry):
                    return self._denied(denial, file)
        if self._permit.waiver and self._server.fields.get(self._permit.waiver) is True:
            return None

        found = {file: dig(self._survey.read(file), *self._keys) for file in self._files}
        lists = {file: value for file, value in found.items() if value is not None}
        if self._permit.value:
            return self._obstacle_in_decisions(lists)
        return self._obstacle_in_lists(lists)

    def _obstacle_in_decisions(self, tables: dict[Path, Any]) -> Allow | str | None:
        """Each table maps patterns to decisions, or is one decision for every tool. The last match counts."""
        for file, table in reversed(tables.items()):
            decisions = table if isinstance(table, dict) else {"*": table}
            patterns = _matching(list(decisions), self._entry)
            if not patterns:
                continue
            if decisions[patterns[-1]] == self._permit.value:
                return None
            if isinstance(table, dict) and self._entry not in table:
                return self._allow_in(file)
            return self._denied(self._keys[-1], file)
        return None

    def _obstacle_in_lists(self, lists: dict[Path, Any]) -> Allow | None:
        for patterns in lists.values():
            if any(map(self._is_obeyed, _matching(patterns, self._entry))):
                return None
        if not self._permit.only_if_present:
            return self._allow_in(self._files[0])
        if any(lists.values()):
            return self._allow_in(list(lists)[-1])
        return None

    def _is_obeyed(self, pattern: Any) -> bool:
        """Claude Code ignores a pattern in its allow list that doesn't name the server."""
        is_servers_own_list = not self._permit.files
        return pattern == self._entry or is_servers_own_list or self._plain_name in pattern

    def _allow_in(self, file: Path) -> Allow:
        server = self._server
        return Allow(server.client.name, server.name, server.file, file, self._keys, self._entry, self._permit.value)

    def _denied(self, key: str, file: Path) -> str:
        where = self._survey.places.short(file)
        return f"`{key}` in {where} holds back {self._reader}, and mcpcap leaves that as it is."


def _filled(template: Any, names: dict[str, str]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, names) for key, value in template.items()}
    return template.format_map(names) if isinstance(template, str) else template


def _matching(patterns: object, entry: object) -> list[Any]:
    """The items of a list that stand for the entry: itself, a glob, or in Claude Code, `mcp__SERVER`."""

    def matches(pattern: object) -> bool:
        if isinstance(pattern, str) and isinstance(entry, str):
            return pattern == entry or fnmatchcase(entry, pattern) or entry.startswith(f"{pattern}__")
        return pattern == entry

    return list(filter(matches, patterns)) if isinstance(patterns, list) else []
