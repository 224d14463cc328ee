"""Turns a remote server's entry into that of a bridge: `mcp-remote`, behind `mcpcap stdio --bridge`.

The entry is edited in place. Its URL moves into the command, and its table of headers becomes the bridge's environment,
by a change of names alone. So the client still fills in any variables there, and mcpcap never holds a header's value.
"""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcpcap.clients.changes import CommandText, WrapperChange
from mcpcap.clients.commands import Wrapper, find_wrapper
from mcpcap.clients.configs import ConfiguredServer, Survey
from mcpcap.clients.splice import ConfigText
from mcpcap.common.bridge import CA_VARIABLES, bridged_url, ca_file
from mcpcap.common.printable import printable
from mcpcap.protocol.url import parse_url

MCP_REMOTE = "mcp-remote@0.18.3"

_HEADER_TABLES = ("headers", "http_headers")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
# Fields that mean the same for a stdio server. Any field that this file doesn't name keeps a server from being bridged.
_NEUTRAL_FIELDS = {
    *("description", "enabled", "disabled", "required", "alwaysLoad", "gallery", "version"),
    *("timeout", "startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec", "supports_parallel_tool_calls"),
    *("trust", "tools", "autoApprove", "alwaysAllow", "default_tools_approval_mode"),
    *("includeTools", "excludeTools", "enabled_tools", "disabled_tools", "disabledTools"),
}
# A stdio server can't have these fields, so they wait in the journal. None holds a secret: the first two name
# variables, and `oauth` is set aside only when it is `false`.
_SET_ASIDE_FIELDS = ("bearer_token_env_var", "env_http_headers", "oauth")
# What a bridge needs to reach its server and to open a browser, in a client that passes on only the variables listed.
_NEEDED_VARIABLES = [
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *CA_VARIABLES,
    *("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"),
]
# A piece of a URL's path that is no token: a word, a version such as `v1beta1`, or a short number.
_PLAIN_PIECE = re.compile(r"[A-Z]?[a-z]{0,15}|v\d{1,2}(?:[a-z]+\d?)?|\d{1,4}")


class CannotBridge(Exception):
    """str() is the reason, as the end of a sentence. It quotes no value from the config."""


@dataclass(frozen=True)
class Bridge(WrapperChange):
    """The new command is `words`, then the URL, then `flags`."""

    flags: list[str]
    command_is_list: bool
    reader: str
    """It stands for the URL, which the journal doesn't keep."""
    url_field: str
    types: list[str] | None
    """The value of `type` before and after, if the entry has one."""
    header_table: str | None
    env_table: str
    header_variables: dict[str, str]
    """Each header's name, and its name as a variable."""
    set_aside: dict[str, Any]
    added: dict[str, Any]

    def describe(self) -> str:
        return f"reach it through {MCP_REMOTE}, behind `mcpcap stdio --bridge`"

    @property
    def may_log_in(self) -> bool:
        return "--no-oauth" not in self.flags

    def is_for_server_of(self, wrapper: Wrapper) -> bool:
        try:
            return wrapper.is_bridge and parse_url(bridged_url(wrapper.server) or "").identity.reader == self.reader
        except ValueError:
            return False

    def make(self, config: ConfigText) -> None:
        if find_wrapper(CommandText(config, self.keys).words):
            return
        url = config.written(self._at(self.url_field))
        literals = [*map(config.literal, self.words), url, *map(config.literal, self.flags)]
        config.rename(self._at(self.url_field), "command")
        if self.command_is_list:
            config.replace(self._at("command"), f"[{', '.join(literals)}]")
        else:
            config.replace(self._at("command"), literals[0])
            config.put(self._at("args"), f"[{', '.join(literals[1:])}]")
        if self.types:
            config.replace(self._at("type"), _requoted(config.written(self._at("type")), self.types[1]))
        if self.header_table:
            for header, variable in self.header_variables.items():
                config.rename(self._at(self.header_table, header), variable)
            config.rename(self._at(self.header_table), self.env_table)
        for field in self.set_aside:
            config.remove(self._at(field))
        for field, value in self.added.items():
            config.put(self._at(field), config.literal(value))

    def undo(self, config: ConfigText) -> None:
        command = CommandText(config, self.keys)
        wrapper = find_wrapper(command.words)
        url = bridged_url(wrapper.server) if wrapper and wrapper.is_bridge else None
        if url is None:
            return
        self._undo_headers(config)
        for field, value in self.added.items():
            now = config.get(self._at(field))
            # A timeout that the user has changed stays. A list of variables can't, on a remote server.
            if now == value or isinstance(now, list):
                config.remove(self._at(field))
        if self.types and config.get(self._at("type")) is None:
            config.put(self._at("type"), config.literal(self.types[0]))
        elif self.types:
            config.replace(self._at("type"), _requoted(config.written(self._at("type")), self.types[0]))
        config.replace(self._at("command"), command.written(command.words.index(url)))
        if not self.command_is_list:
            config.remove(self._at("args"))
        config.rename(self._at("command"), self.url_field)
        for field, value in self.set_aside.items():
            if config.get(self._at(field)) is None:
                config.put(self._at(field), config.literal(value))

    def _undo_headers(self, config: ConfigText) -> None:
        variables = config.get(self._at(self.env_table)) or {}
        for variable in variables:
            if variable not in self.header_variables.values():
                # As a header it would go to the server, and without one the user's setting would be lost.
                raise ValueError(f"`{self.server}` has gained the variable {variable}: take that out first")
        if self.header_table:
            for header, variable in self.header_variables.items():
                config.rename(self._at(self.env_table, variable), header)
            config.rename(self._at(self.env_table), self.header_table)

    def _at(self, *fields: str) -> tuple[str, ...]:
        return (*self.keys, *fields)


def _requoted(literal: str, word: str) -> str:
    """A plain word, in the quotes of another string."""
    quotes = literal[: len(literal) - len(literal.lstrip("\"'"))]
    return quotes + word + quotes


def plan_bridge(server: ConfiguredServer, survey: Survey, wrapper: list[str]) -> Bridge:
    """`wrapper` is `mcpcap stdio` with its options. Raises CannotBridge unless the server carries over whole."""
    assert server.url_field
    fields, form = server.fields, server.client.stdio_form
    header_table = next((field for field in _HEADER_TABLES if field in fields), None)
    set_aside = {field: value for field, value in fields.items() if field in _SET_ASIDE_FIELDS}
    _check_fields(server, carried={server.url_field, "type", header_table or "headers", *set_aside})
    _check_url(server, survey)

    header_variables = _header_variables(fields[header_table] if header_table else {})
    from_environment = _checked_headers(fields.get("env_http_headers", {}))
    bearer = fields.get("bearer_token_env_var")
    headers = header_variables | from_environment
    words = [*wrapper, "--bridge"]
    for header, variable in headers.items():
        words += ["--header", f"{header}={variable}"]
    inherited = [*from_environment.values(), *_NEEDED_VARIABLES]
    if bearer:
        words += ["--bearer", bearer]
        inherited.insert(0, bearer)
    if not all(isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name) for name in inherited):
        raise CannotBridge("its entry has something else where the name of a variable belongs")
    ca = ca_file(survey.places.environ)
    # Under `mcpcap run`, that file is the proxy's own, and a bridge mustn't trust the proxy's CA for good.
    if ca and ".mitmproxy" not in Path(ca).parts:
        words += ["--ca", os.path.abspath(ca)]
    words += ["--", _npx(), "-y", MCP_REMOTE]

    flags = ["--transport", "sse-only"] if fields.get("type") == "sse" else []
    if bearer or "oauth" in fields or "authorization" in map(str.lower, headers):
        flags.append("--no-oauth")

    added: dict[str, Any] = {}
    if form.inherited_variables:
        added[form.inherited_variables] = inherited
    if form.start_timeout and not {form.start_timeout[0], "startup_timeout_ms"} & set(fields):
        added[form.start_timeout[0]] = form.start_timeout[1]

    return Bridge(
        client=server.client.name,
        server=server.name,
        server_file=server.file,
        file=server.file,
        keys=server.command_keys,
        words=words,
        flags=flags,
        command_is_list=form.command_is_list,
        reader=parse_url(fields[server.url_field]).identity.reader,
        url_field=server.url_field,
        types=[fields["type"], form.type] if "type" in fields else None,
        header_table=header_table,
        env_table=form.env,
        header_variables=header_variables,
        set_aside=set_aside,
        added=added,
    )


def _check_fields(server: ConfiguredServer, carried: set[str]) -> None:
    if server.fields.get("oauth", False) is not False:
        raise CannotBridge("it has OAuth settings of its own")
    if not re.fullmatch(r"remote|sse|(streamable[-_]?)?http", str(server.fields.get("type", "http")), re.IGNORECASE):
        raise CannotBridge("mcp-remote doesn't speak its `type`")
    for field in server.fields:
        is_known = field in carried or field in _NEUTRAL_FIELDS or (field == "transport" and server.is_nested)
        if not is_known:
            raise CannotBridge(f"mcp-remote can't take over its `{printable(field)}`")
    if len(server.files_with(*carried)) > 1:
        raise CannotBridge("its entry is merged from two files")


def _check_url(server: ConfiguredServer, survey: Survey) -> None:
    """The URL goes into a command line, which every user of the machine can see."""
    url = _written_url(server)
    parts = urlsplit(url)
    has_plain_path = all(_PLAIN_PIECE.fullmatch(piece) for piece in re.split("[/._-]", parts.path))
    has_plain_host = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc)
    if not (has_plain_host and has_plain_path and bridged_url([url])) or parts.query or parts.fragment:
        raise CannotBridge("its URL may hold a secret or a variable, and would stand in a command line")
    for other in survey.servers:
        is_twin = other.client is server.client and other.name != server.name and _written_url(other) == url
        if is_twin and _credentials(other) == _credentials(server):
            raise CannotBridge(f"`{printable(other.name)}` has the same URL, and the two would share one login")


def _written_url(server: ConfiguredServer) -> str:
    return str(server.fields[server.url_field]) if server.url_field else ""


def _credentials(server: ConfiguredServer) -> list[object]:
    return [server.fields.get(field) for field in (*_HEADER_TABLES, *_SET_ASIDE_FIELDS)]


def _checked_headers(table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise CannotBridge("its headers aren't a table")
    if not all(_HEADER_NAME.fullmatch(name) and isinstance(value, str) for name, value in table.items()):
        raise CannotBridge("mcp-remote can't send one of its headers")
    return table


def _header_variables(table: object) -> dict[str, str]:
    variables = {name: "MCPCAP_HEADER_" + name.upper().replace("-", "_") for name in _checked_headers(table)}
    if len(set(variables.values())) < len(variables):
        raise CannotBridge("two of its headers have nearly the same name")
    return variables


def _npx() -> str:
    found = shutil.which("npx")
    if found is None:
        raise CannotBridge("there is no `npx` on the PATH, so install Node first")
    # Some version managers put a link to Node's folder on the PATH, which lasts only as long as the shell.
    folder, name = os.path.split(found)
    return os.path.join(os.path.realpath(folder), name)
