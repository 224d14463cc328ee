"""What a client's own settings make of a wrapper: policies that go by a server's command or URL, and sandboxes.

A wrapper changes the command. So it can drop a server off an allow list, or slip it past a deny list.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mcpcap.clients.catalog import Policy, SandboxSetting
from mcpcap.clients.configs import ConfigReader, ConfiguredServer, Survey
from mcpcap.clients.variables import UNKNOWN, expand
from mcpcap.protocol.exact import dig

type Launch = list[str] | str
"""How a client reaches a server: its command, or its URL."""

_OFF = ("", "0", "false", "none", "local")


class _PolicyList(NamedTuple):
    place: str
    entries: Any
    """A list of `serverName`, `serverCommand` and `serverUrl` entries, or Codex's table of identities by name."""


class Hindrances:
    """For one server. Each answer names the setting that stands in the way, or is None if none does.

    Every client that reads the server's file has a say, since a change to the file is a change for all of them.
    """

    def __init__(self, server: ConfiguredServer, survey: Survey) -> None:
        self._server = server
        self._survey = survey
        self._readers = survey.readers_of(server.file)
        if server.project:
            in_project = replace(survey.places, cwd=Path(server.project))
            self._readers = [ConfigReader(server.client, in_project)]

    def blocks(self, launch: Launch) -> str | None:
        """Why the server's own client wouldn't start it in this way."""
        for reader in self._readers:
            if reader.client is not self._server.client:
                continue
            for policy in reader.client.policies:
                allow_lists = self._lists(reader, policy, policy.allow)
                if allow_lists and not self._allows(allow_lists, policy, launch):
                    return allow_lists[0].place
        return self.denies(launch, own_client_only=True)

    def denies(self, launch: Launch, *, own_client_only: bool = False) -> str | None:
        for reader in self._readers:
            if own_client_only and reader.client is not self._server.client:
                continue
            for policy in reader.client.policies:
                for place, entries in self._lists(reader, policy, policy.deny):
                    if any(self._matches(entry, launch) for entry in entries):
                        return place
        return None

    def forbids_change(self, old: Launch, new: Launch) -> str | None:
        """A policy that would treat the server differently afterwards."""
        for reader in self._readers:
            for policy in reader.client.policies:
                lists = self._lists(reader, policy, policy.allow)
                # A client may merge its allow lists, or heed only an administrator's. Neither must be affected.
                for group in (*([each] for each in lists), lists):
                    if group and self._allows(group, policy, old) != self._allows(group, policy, new):
                        return group[0].place
        return self.denies(old) or self.denies(new)

    def sandbox(self) -> str | None:
        for reader in self._readers:
            for setting in reader.client.sandboxes:
                for place, value in self._values(reader, setting):
                    if isinstance(value, dict):
                        value = value.get("enabled", True)
                    if value is not None:
                        if str(value).strip().lower() not in _OFF:
                            return place
                        break
        return None

    def _values(self, reader: ConfigReader, setting: SandboxSetting) -> Iterator[tuple[str, object]]:
        """Each place that may hold a setting, with its value there. The first that has one decides."""
        name = ".".join(setting.keys)
        if setting.variable:
            yield setting.variable, reader.places.environ.get(setting.variable) or None
        if not setting.files:
            yield f"`{name}`", dig(self._server.fields, *setting.keys)
        for file in reversed(reader.places.paths(*setting.files)):
            yield f"`{name}` in {reader.places.short(file)}", dig(self._survey.read(file), *setting.keys)

    def _lists(self, reader: ConfigReader, policy: Policy, key: str | None) -> list[_PolicyList]:
        lists = []
        for file in reader.places.paths(*policy.files):
            entries = _decoded(self._survey.read(file).get(key or ""))
            if isinstance(entries, list) or (isinstance(entries, dict) and file.suffix == ".toml"):
                lists.append(_PolicyList(f"`{key}` in {reader.places.short(file)}", entries))
        return lists

    def _allows(self, lists: list[_PolicyList], policy: Policy, launch: Launch) -> bool:
        if isinstance(lists[0].entries, dict):
            return _has_identity(dig(lists[0].entries, self._server.name, "identity"), launch)
        entries = [entry for each in lists for entry in each.entries]
        own_kind = "serverUrl" if isinstance(launch, str) else "serverCommand"
        of_own_kind = [entry for entry in entries if dig(entry, own_kind)]
        if policy.names_come_last and of_own_kind:
            entries = of_own_kind
        return any(self._matches(entry, launch) for entry in entries)

    def _matches(self, entry: object, launch: Launch) -> bool:
        if dig(entry, "serverName") == self._server.name:
            return True
        if isinstance(launch, str):
            pattern = dig(entry, "serverUrl")
            return isinstance(pattern, str) and _url_matches(self._expanded(pattern), self._expanded(launch))
        listed = dig(entry, "serverCommand")
        if not isinstance(listed, list) or len(listed) != len(launch):
            return False
        return all(
            _may_equal(self._expanded(str(theirs)), self._expanded(ours))
            for theirs, ours in zip(listed, launch, strict=True)
        )

    def _expanded(self, text: str) -> str:
        return expand(text, self._server.client.variables, self._survey.places.environ)[0]


def _decoded(value: object) -> object:
    """VS Code's policy file may hold a list as a string of JSON."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError:
        return None


def _has_identity(identity: object, launch: Launch) -> bool:
    """Goes only by what a wrapper changes: the program, and whether there is a URL."""
    if isinstance(launch, str):
        return dig(identity, "url") is not None
    return launch[0] in (dig(identity, "command"), dig(identity, "command", "executable"))


def _may_equal(listed: str, word: str) -> bool:
    """What only the client can fill in may be anything."""
    return listed == word or _glob_matches(word, listed, wildcard=UNKNOWN)


def _url_matches(pattern: str, url: str) -> bool:
    pattern, url = pattern.lower(), url.lower()
    # A pattern with no path covers every path.
    if pattern.count("/") <= 2:
        url = "/".join(url.split("/")[:3])
    return _glob_matches(pattern, url, wildcard="*")


def _glob_matches(pattern: str, text: str, wildcard: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split(wildcard))), text) is not None
