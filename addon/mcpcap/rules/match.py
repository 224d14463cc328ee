"""Which settings apply: the defaults, then one server, then one of its tools, then the client's ceilings.

Nothing is cached under a name that came over the network, so the rules alone bound the memory that this takes.
"""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from mcpcap.common.hosts import normal_host
from mcpcap.rules.address import STDIO, Address, is_glob, segments
from mcpcap.rules.layers import Layer, Layers, ServerLayers, values
from mcpcap.rules.settings import Settings, StoreLimits
from mcpcap.rules.values import CEILINGS, OTHER_UNITS

# Wherever the user has written one of these, a shipped client's entry has no say.
_USERS_OWN = ("retrieval", "cut_resources", "max_turn_bytes")

# The keys of a client's shipped entry and of the user's own. None where there is no such entry.
type _ClientKeys = tuple[str | None, str | None]


class _Names:
    """Finds the key for a name: the name itself, else the longest glob, else None."""

    def __init__(self, keys: Mapping[str, object]) -> None:
        self._keys = keys
        # Reversed, so that of two equally long globs the one read last wins: the user's over the shipped one.
        self._globs = sorted(filter(is_glob, reversed(list(keys))), key=len, reverse=True)

    def find(self, name: str | None) -> str | None:
        if name is None or name in self._keys:
            return name
        for glob in self._globs:
            if fnmatchcase(name, glob):
                return glob
        return None


class _Clients:
    """A client has at most two entries: the best of the shipped ones, and the best of the user's."""

    def __init__(self, layers: Layers) -> None:
        self._shipped, self._own = layers.shipped_clients, layers.clients
        self._shipped_names, self._own_names = _Names(self._shipped), _Names(self._own)

    def find(self, client: str | None) -> _ClientKeys:
        if client is None:
            return None, None
        reported = client.lower()
        # mcp-remote passes its client's name on as in `opencode (via mcp-remote 0.1.0)`.
        name = reported.partition(" (via ")[0]
        own_keys = filter(None, (self._own_names.find(name), self._own_names.find(reported)))
        return self._shipped_names.find(name), max(own_keys, key=_closeness, default=None)

    def applied(self, keys: _ClientKeys, merged: Layer) -> Layer:
        """The server's settings, `merged`, with the shipped entry and then the user's applied to them."""
        shipped_key, own_key = keys
        shipped = {} if shipped_key is None else self._shipped[shipped_key]
        own = {} if own_key is None else self._own[own_key]

        overridden = {key for key in _USERS_OWN if key in merged or key in own}
        # A wider key, such as `*`, adds its ceilings to the shipped entry's and lifts none of them.
        if shipped_key and own_key and _closeness(own_key) >= _closeness(shipped_key):
            overridden.update(own)
            if "max_tool_result_bytes" in own:
                overridden.update(OTHER_UNITS)
        still_shipped = {key: written for key, written in shipped.items() if key not in overridden}

        for entry in (still_shipped, own):
            merged = merged | _effective(Settings(**values(merged)), entry)
        return merged


def _closeness(key: str) -> tuple[bool, int]:
    """Greater for a key that matches more closely: a name beats a glob, and a long glob a short one."""
    return not is_glob(key), len(key)


class ServerRule:
    """The rules for one server. `key` is its key under `servers`, or None if it has only the defaults."""

    def __init__(self, key: str | None, server: ServerLayers, layers: Layers, clients: _Clients) -> None:
        self.key = key
        self.place = server.place
        self.tools = list(server.tools)
        self.has_settings = bool(server.own or server.tools)
        self._server = server
        self._layers = layers
        self._tools = _Names(server.tools)
        self._clients = clients
        self._settings: dict[tuple[str | None, _ClientKeys], Settings] = {}

    def settings(self, tool: str | None = None, client: str | None = None) -> Settings:
        keys = self._keys(tool, client)
        if keys not in self._settings:
            self._settings[keys] = Settings(**values(self._merged(*keys)))
        return self._settings[keys]

    def lifted(self, tool: str | None, client: str | None, declared_chars: int | None) -> Settings:
        """For a tool that may have declared how long its results can be. That lifts only a client's own limit."""
        settings = self.settings(tool, client)
        if declared_chars is None or not settings.obeys_declared_size:
            return settings
        if settings.max_tool_result_chars is None or settings.max_tool_result_chars >= declared_chars:
            return settings
        for_any_client = self.settings(tool).max_tool_result_chars or declared_chars
        return replace(settings, max_tool_result_chars=min(declared_chars, for_any_client))

    def every_settings(self) -> list[Settings]:
        """The server's own, then those of each `tools` entry, without ceilings."""
        return [self.settings(tool) for tool in (None, *self.tools)]

    def written(self, tool: str | None = None, client: str | None = None) -> Layer:
        """The values behind `settings`, each with its place."""
        return self._merged(*self._keys(tool, client))

    @property
    def wholly_off(self) -> bool:
        return all(settings.max_tool_result_bytes is None for settings in self.every_settings())

    @property
    def lists_reader(self) -> bool:
        """Clients play no part, since a tool list must not vary by connection."""
        return any(settings.cuts and settings.names_reader for settings in self.every_settings())

    def _keys(self, tool: str | None, client: str | None) -> tuple[str | None, _ClientKeys]:
        return self._tools.find(tool), self._clients.find(client)

    def _merged(self, tool_key: str | None, client_keys: _ClientKeys) -> Layer:
        merged = self._layers.defaults | self._server.own
        if tool_key is not None:
            merged |= self._server.tools[tool_key]
        return self._clients.applied(client_keys, merged)


def _effective(settings: Settings, entry: Layer) -> Layer:
    """What a client's entry changes. It never turns on a cap that is off, nor a reader."""
    if settings.max_tool_result_bytes is None:
        return {}

    def applies(key: str, value: Any) -> bool:
        if key in CEILINGS:
            current = getattr(settings, key)
            return value is not None and (current is None or value < current)
        if key == "retrieval":
            return settings.names_reader
        return True

    return {key: written for key, written in entry.items() if applies(key, written.value)}


class Rules:
    def __init__(self, layers: Layers) -> None:
        self.store = StoreLimits(**values(layers.store))
        self.clients = list(layers.shipped_clients | layers.clients)
        clients = _Clients(layers)
        self._clients = clients
        rules = {key: ServerRule(str(key), server, layers, clients) for key, server in layers.servers.items()}
        self._unnamed = ServerRule(None, ServerLayers("", {}, {}), layers, clients)
        self._stdio = {key: rule for key, rule in rules.items() if isinstance(key, str)}
        self._stdio_names = _Names(self._stdio)

        # Best first. As with names, a tie goes to the one read last.
        addresses = [(key, rule) for key, rule in reversed(rules.items()) if isinstance(key, Address)]
        self._ranked = sorted(addresses, key=lambda pair: pair[0].precedence(), reverse=True)
        self.addresses = [address for address, _ in self._ranked]
        self._globs = [pair for pair in self._ranked if is_glob(pair[0].host)]
        self._hosts: dict[str, list[tuple[Address, ServerRule]]] = {}
        for address, rule in self._ranked:
            if not is_glob(address.host):
                self._hosts.setdefault(address.host, []).append((address, rule))

    def server(self, host: str, port: int, path: str) -> ServerRule:
        parts = segments(path)
        for address, rule in self._covering(host, port):
            if address.holds(parts):
                return rule
        return self._unnamed

    def has_client(self, name: str) -> bool:
        """Whether an entry under `clients` applies to a client of this name."""
        return self._clients.find(name) != (None, None)

    def stdio(self, name: str) -> ServerRule:
        key = self._stdio_names.find(STDIO + name)
        return self._unnamed if key is None else self._stdio[key]

    def naming(self, host: str, port: int) -> list[ServerRule]:
        """The rules that apply to some path at this host and port, best first."""
        reachable: dict[Address, ServerRule] = {}
        for address, rule in self._covering(host, port):
            if not any(better.holds(address.path) for better in reachable):
                reachable[address] = rule
        return list(reachable.values())

    def decrypts(self, host: str, port: int) -> bool:
        return any(not rule.wholly_off for rule in self.naming(host, port))

    def host_patterns(self) -> list[str]:
        """The hosts and globs (`*` and `?`) that are named and not wholly off. IPv6 has no brackets."""
        return sorted({address.host for address, rule in self._ranked if not rule.wholly_off})

    def _covering(self, host: str, port: int) -> list[tuple[Address, ServerRule]]:
        host = normal_host(host)
        return [pair for pair in (*self._hosts.get(host, ()), *self._globs) if pair[0].covers(host, port)]
