"""Read and check the shipped rules, the user's file and rules.d, each over the one before.

A file in rules.d is named after its server. A process reads only the files of the servers in its *scope*, so that a
mistake in one file stops no server but its own.
"""

from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from mcpcap.common.printable import escaped
from mcpcap.rules.address import STDIO, Address, parse_server
from mcpcap.rules.document import Entry, RulesError, read_document, refuse_broken_link, unreadable
from mcpcap.rules.layers import Layer, Layers, ServerLayers, Written
from mcpcap.rules.match import Rules
from mcpcap.rules.values import CLIENT, SETTINGS, STORE, Parsers

__all__ = [
    "RulesError",
    "Scope",
    "every_server",
    "host_files",
    "host_folder",
    "http_servers",
    "load_rules",
    "shipped_file",
    "stdio_server",
]

type Scope = Callable[[Address | str | None], bool]
"""Whether to read the file of a server. It gets an address, `stdio:NAME`, or None for a name that is neither."""

_SECTIONS = ("defaults", "servers", "clients", "store")
_SERVER_KEYS = (*SETTINGS, "tools")
_SETTING_EXAMPLE = "max_tool_result_bytes: off"

# For a key that exists, but not where it was found.
_HOMES = {
    **dict.fromkeys(CLIENT, "under a client"),
    **dict.fromkeys(SETTINGS, "under `defaults`, a server or a tool"),
    **dict.fromkeys(STORE, "under `store` in the rules file"),
    **dict.fromkeys(_SECTIONS, "at the top level of the rules file"),
    "tools": "under a server, or at the top level of a host file",
}


def every_server(server: Address | str | None) -> bool:
    return True


def http_servers(server: Address | str | None) -> bool:
    """A name that makes no sense is most likely a misspelt host, so the proxy reports it."""
    return not isinstance(server, str)


def stdio_server(name: str) -> Scope:
    key = STDIO + name
    return lambda server: isinstance(server, str) and (server == key or fnmatchcase(key, server))


def load_rules(path: Path, scope: Scope = every_server) -> Rules:
    """Raises RulesError for the first fault."""
    layers = Layers({}, {}, {}, {}, {})
    file = shipped_file()
    try:
        _add_rules_file(layers._replace(clients=layers.shipped_clients), read_document(file))
        file = path
        _add_rules_file(layers, read_document(file))
        for server, file in _files_by_server(path, scope).items():
            _add_server(layers, server, read_document(file))
    except RecursionError:
        raise Entry(file, 1).error("is nested too deeply, or refers to itself") from None
    return Rules(layers)


def shipped_file() -> Path:
    """The wheel carries it inside the package; a clone has it at its root."""
    package = Path(__file__).resolve().parent.parent
    for folder in (package, package.parent.parent):
        if (file := folder / "rules.yaml").is_file():
            return file
    raise RulesError(f"{escaped(str(file))}: the shipped rules are missing; install or clone mcpcap again")


def host_folder(rules_file: Path) -> Path:
    return rules_file.parent / "rules.d"


def host_files(rules_file: Path, scope: Scope = every_server) -> list[Path]:
    folder = host_folder(rules_file)
    try:
        files = sorted(folder.iterdir())
    except FileNotFoundError:
        refuse_broken_link(folder)
        return []
    except OSError as error:
        raise unreadable(folder, error) from None
    # Editors and macOS leave hidden companions such as `.#host.yaml` and `._host.yaml`.
    files = [file for file in files if file.suffix.lower() in (".yaml", ".yml") and not file.name.startswith(".")]
    return [file for file in files if scope(_server_of(file))]


def _server_of(file: Path) -> Address | str | None:
    try:
        return parse_server(_server_key(file))
    except ValueError:
        return None


def _server_key(file: Path) -> str:
    # Percent signs let a name hold `/`, and on Windows `:` and `*`.
    return unquote(file.stem)


def _files_by_server(rules_file: Path, scope: Scope) -> dict[Address | str, Path]:
    files: dict[Address | str, Path] = {}
    for file in host_files(rules_file, scope):
        name = Entry(file, 1, ("the file's name",))
        first = files.setdefault(name.parsed(parse_server, _server_key(file)), file)
        if first != file:
            raise name.error(f"names the same server as {escaped(first.name)}")
    return files


def _add_rules_file(layers: Layers, document: Entry) -> None:
    for key, section in _known_children(document, _SECTIONS, "defaults: {cut_to: 16KB}").items():
        if key == "defaults":
            layers.defaults.update(_layer(section, SETTINGS))
        elif key == "store":
            layers.store.update(_layer(section, STORE, "ttl: 24h"))
        elif key == "clients":
            _add_named(layers.clients, section.children("crush: {cut_to: 16KB}", str.lower), CLIENT)
        else:
            for server, entry in section.children("ci.example.com: {}", parse_server).items():
                _refuse_setting_as_name(entry)
                _add_server(layers, server, entry)


def _add_server(layers: Layers, key: Address | str, entry: Entry) -> None:
    earlier = layers.servers.pop(key, ServerLayers("", {}, {}))
    server = layers.servers[key] = earlier._replace(place=entry.place)
    for name, child in _known_children(entry, _SERVER_KEYS, _SETTING_EXAMPLE).items():
        if name == "tools":
            _add_named(server.tools, child.children("read_file: {max_tool_result_bytes: off}", str), SETTINGS)
        else:
            server.own[name] = Written(child.value(SETTINGS[name]), child.place)


def _add_named(layers: dict[str, Layer], entries: dict[str, Entry], parsers: Parsers) -> None:
    for name, entry in entries.items():
        _refuse_setting_as_name(entry)
        if any(mark in name for mark in ",“”‘’"):
            raise entry.error("must be one name or glob, with no commas or curly quotes")
        layers.setdefault(name, {}).update(_layer(entry, parsers))


def _refuse_setting_as_name(entry: Entry) -> None:
    # A tool may well be called `hint` or `retrieval`, but then it has settings under it.
    if ((entry.key in SETTINGS or entry.key in CLIENT) and entry.is_value) or entry.keys == ("servers", "tools"):
        raise entry.error("stands where a name should; indent it under one")


def _layer(entry: Entry, parsers: Parsers, example: str = _SETTING_EXAMPLE) -> Layer:
    children = _known_children(entry, parsers, example)
    return {key: Written(child.value(parsers[key]), child.place) for key, child in children.items()}


def _known_children(entry: Entry, known: Collection[str], example: str) -> dict[str, Entry]:
    def checked(key: str) -> str:
        if key not in known:
            raise ValueError(f"unknown key; {_suggestion(key, known)}")
        return key

    return entry.children(example, checked)


def _suggestion(key: str, known: Collection[str]) -> str:
    from difflib import get_close_matches  # Only a bad file pays for it.

    choices = f"the keys here are {', '.join(known)}"
    if key in _HOMES:
        return f"it belongs {_HOMES[key]}, and {choices}"
    close = get_close_matches(key[:100].lower(), known, n=1, cutoff=0.8)
    return f"did you mean {close[0]}?" if close else choices
