"""Whether a configured server is capped, and if not, what would cap it."""

import os
import re
import shutil
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from mcpcap.clients.changes import ConfigChange, Repoint, Wrap
from mcpcap.clients.commands import Wrapper, find_wrapper, launcher, reverse_port, rule_name, typed
from mcpcap.clients.configs import ConfiguredServer, Survey
from mcpcap.clients.permits import obstacle
from mcpcap.clients.variables import UNKNOWN, expand
from mcpcap.common.printable import printable
from mcpcap.protocol.identity import stdio_identity
from mcpcap.protocol.url import Url, parse_url
from mcpcap.rules.address import DEFAULT_PORTS, STDIO, is_glob
from mcpcap.rules.load import RulesError, load_rules, stdio_server
from mcpcap.rules.match import Rules, ServerRule


class Coverage(Enum):
    WRAPPED = "capped"
    PROXIED = "capped through the proxy"
    REVERSED = "capped while its reverse proxy runs"
    UNCAPPED = "NOT capped"
    BROKEN = "WON'T START"
    DISABLED = "disabled"

    @property
    def is_capped(self) -> bool:
        return self in (Coverage.WRAPPED, Coverage.PROXIED, Coverage.REVERSED)


@dataclass(frozen=True)
class Verdict:
    server: ConfiguredServer
    coverage: Coverage
    target: str = ""
    """What the server is, with no path or argument."""
    advice: list[str] = field(default_factory=list)
    """What only the user can do: a sentence, then any lines to copy."""
    reader: str | None = None
    """The reader that it lists once it is capped."""
    url: Url | None = None
    fix: ConfigChange | None = None
    """The change that caps it."""
    obstacles: list[ConfigChange | str] = field(default_factory=list)
    """For each thing that keeps the model from the reader, the change that removes it, or why we make none."""

    @property
    def changes(self) -> list[ConfigChange]:
        return [each for each in (self.fix, *self.obstacles) if isinstance(each, ConfigChange)]


@dataclass(frozen=True)
class Judge:
    rules: Rules
    survey: Survey
    options: tuple[str, ...] = ()
    """The `--rules` and `--store` that the commands in changes and advice must have."""

    def verdicts(self) -> list[Verdict]:
        return [self._with_obstacles(self._verdict(server)) for server in self.survey.servers]

    def _with_obstacles(self, verdict: Verdict) -> Verdict:
        if not (verdict.reader and (verdict.fix or verdict.coverage.is_capped)):
            return verdict
        server = verdict.server
        found = (obstacle(permit, server, verdict.reader, self.survey) for permit in server.client.permits)
        return replace(verdict, obstacles=[each for each in found if each])

    def _verdict(self, server: ConfiguredServer) -> Verdict:
        if server.disabled:
            return Verdict(server, Coverage.DISABLED)
        if server.url_field:
            return self._http(server, server.fields[server.url_field])
        if wrapper := find_wrapper(server.command):
            return self._gone(server, wrapper) or self._wrapped(server, wrapper)
        name = rule_name(server.name)
        rule = self.rules.stdio(name)
        words = [*launcher(), "stdio", *self.options, "--name", name, "--"]
        if advice := _switched_off(rule) if rule.wholly_off else self._unsafe_to_wrap(server, words):
            return Verdict(server, Coverage.UNCAPPED, "stdio", advice)
        wrap = Wrap(*_at_command(server), words, server.is_one_string)
        return Verdict(server, Coverage.UNCAPPED, "stdio", [], _listed(rule, stdio_identity(name, []).reader), fix=wrap)

    def _unsafe_to_wrap(self, server: ConfiguredServer, words: list[str]) -> list[str]:
        if len(files := server.files_with("command", "args")) > 1:
            named = " and ".join(map(self.survey.places.short, files))
            return [f"Its command is set in {named}: keep it in one, so that mcpcap can go in front."]
        program = server.command[0]
        if server.is_one_string:
            is_plain: object = re.fullmatch(r"[\w./:-]+", "".join(words)) and not re.search(
                r"^\S*=|[&|;<>]", server.fields["command"]
            )
        else:
            # It may be a path with a space, or a path and an argument.
            is_plain = " " not in program or len(server.command) > 1 or shutil.which(self._expand(server, program)[0])
        if not is_plain:
            return ["Its `command` seems to be a whole line: keep only the program there, and put the rest in `args`."]
        if not server.client.expands_args and (program.startswith("~") or "$" in program):
            return [f"Write its program's path in full: {server.client.name} may not expand it once it is an argument."]
        return []

    def _gone(self, server: ConfiguredServer, wrapper: Wrapper) -> Verdict | None:
        written, *arguments = wrapper.launcher
        program = os.path.expanduser(self._expand(server, written)[0])
        # A relative path depends on the folder in which the client starts the server.
        if UNKNOWN in program or (os.path.dirname(program) and not os.path.isabs(program)) or shutil.which(program):
            return None
        ours, *our_arguments = launcher()
        can_repoint = arguments == our_arguments and not server.is_one_string
        fix = Repoint(*_at_command(server), written, ours) if can_repoint else None
        return Verdict(
            server,
            Coverage.BROKEN,
            "stdio",
            [f"The mcpcap in its command is gone{f': {written}' if can_repoint else ''}"],
            fix=fix,
        )

    def _wrapped(self, server: ConfiguredServer, wrapper: Wrapper) -> Verdict:
        command = [self._expand(server, word)[0] for word in wrapper.server]
        identity = stdio_identity(wrapper.options.get("--name"), command)
        rules = self.rules
        if "--rules" in wrapper.options:
            file = self._expand(server, wrapper.options["--rules"])[0]
            if UNKNOWN in file:
                return Verdict(server, Coverage.WRAPPED, "stdio", ["Its own --rules file was not checked."])
            try:
                rules = load_rules(Path(os.path.expanduser(file)), stdio_server(identity.label.removeprefix(STDIO)))
            except (RulesError, ValueError):
                return Verdict(server, Coverage.BROKEN, "stdio", [f"Its rules at {printable(file)} are bad."])
        rule = rules.stdio(identity.label.removeprefix(STDIO))
        off = _switched_off(rule)
        coverage = Coverage.UNCAPPED if off else Coverage.WRAPPED
        return Verdict(server, coverage, printable(identity.label), off, _listed(rule, identity.reader))

    def _http(self, server: ConfiguredServer, written: str) -> Verdict:
        text, unset = self._expand(server, written)
        try:
            url = parse_url(text)
        except ValueError as error:
            return Verdict(server, Coverage.UNCAPPED, "unknown host", [_unusable(text, unset, error)])
        upstream = self._behind_reverse_proxy(url)
        if not (server.client.programs or url.is_loopback):
            advice = f"mcpcap can't send {server.client.name} through a proxy: use a stdio bridge such as mcp-remote."
            return Verdict(server, Coverage.UNCAPPED, url.origin, [advice])
        if upstream:
            url, coverage, lines = upstream, Coverage.REVERSED, [self._reverse_command(upstream)]
        else:
            coverage, lines = self._route(server, url)
        rule = self.rules.server(url.host, url.port, url.path)
        if off := _switched_off(rule):
            coverage, lines = Coverage.UNCAPPED, off
        reader = None if UNKNOWN in url.path else _listed(rule, url.identity.reader)
        return Verdict(server, coverage, url.origin, lines, reader, url)

    def _route(self, server: ConfiguredServer, url: Url) -> tuple[Coverage, list[str]]:
        readable = url.is_read(self.rules)
        if url.is_loopback:
            steps = [
                f"keep this running: {self._reverse_command(url)}",
                f"and in its `{server.url_field}`, replace {url.origin} with http://127.0.0.1:{reverse_port(url)}",
            ]
            if readable and server.client.proxies_loopback:
                return Coverage.PROXIED, ["Or, to cap it however the client is started:", *steps]
            return Coverage.UNCAPPED, ["Unless that port is already mcpcap's, put a reverse proxy in front:", *steps]
        if not readable:
            advice = f"No rule names this host: run `mcpcap init`, or add {url.server_key} to `servers`."
            return Coverage.UNCAPPED, [advice]
        if any(url.is_listed(self.survey.places.environ.get(name, "")) for name in ("no_proxy", "NO_PROXY")):
            return Coverage.UNCAPPED, ["NO_PROXY sends this host past the proxy: take it out of that variable."]
        return Coverage.PROXIED, []

    def _reverse_command(self, upstream: Url) -> str:
        return typed("serve", *self.options, "--mode", f"reverse:{upstream.origin}", "-p", str(reverse_port(upstream)))

    def _behind_reverse_proxy(self, url: Url) -> Url | None:
        """The named server whose reverse proxy we would have suggested at this address."""
        upstreams = (
            Url(scheme, address.host, address.port, url.path)
            for address in self.rules.addresses
            for scheme in DEFAULT_PORTS
            if address.port and not is_glob(address.host)
        )
        return next((up for up in upstreams if url.is_loopback and reverse_port(up) == url.port), None)

    def _expand(self, server: ConfiguredServer, text: str) -> tuple[str, list[str]]:
        return expand(text, server.client.variables, self.survey.places.environ)


def _at_command(server: ConfiguredServer) -> tuple[str, str, Path, Path, tuple[str, ...]]:
    """The fields that every change to a server's command starts with."""
    keys = (*server.keys, "transport") if server.is_nested else server.keys
    return server.client.name, server.name, server.file, server.file, keys


def _switched_off(rule: ServerRule) -> list[str]:
    if any(settings.cuts for settings in rule.every_settings()):
        return []
    key = "max_tool_result_bytes" if rule.wholly_off else "dry_run"
    written = rule.written().get(key)
    return [f"The rules turn it off: see {key} at {written.place if written else rule.place}."]


def _listed(rule: ServerRule, reader: str) -> str | None:
    return reader if rule.lists_reader else None


def _unusable(text: str, unset: list[str], error: ValueError) -> str:
    if unset:
        return f"Its URL needs {printable(unset[0])}, which isn't set here: set it, or name the host under `servers`."
    if UNKNOWN in text:
        return "Only the client can fill in its URL: name the host under `servers`."
    return f"mcpcap can't stand in front of this URL: {error}."
