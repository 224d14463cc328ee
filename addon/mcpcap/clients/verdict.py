"""Whether a configured server is capped, and if not, what would cap it."""

import os
import re
import shutil
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from mcpcap.clients.bridges import Bridge, CannotBridge, plan_bridge
from mcpcap.clients.changes import ConfigChange, Repoint, Wrap
from mcpcap.clients.commands import Wrapper, find_wrapper, is_gone, launcher, reverse_port, rule_name, typed
from mcpcap.clients.configs import ConfiguredServer, Survey
from mcpcap.clients.hindrances import Hindrances, Launch
from mcpcap.clients.permits import obstacle
from mcpcap.clients.variables import UNKNOWN, expand
from mcpcap.common.bridge import bridged_url
from mcpcap.common.printable import printable
from mcpcap.protocol.identity import Identity, stdio_identity
from mcpcap.protocol.url import Url, parse_url
from mcpcap.protocol.wrapped import wrapped_server
from mcpcap.rules.address import DEFAULT_PORTS, is_glob
from mcpcap.rules.load import RulesError, load_rules
from mcpcap.rules.match import Rules, ServerRule

_UNWRAP = "To take its wrapper out, run `mcpcap init --undo` and then `mcpcap init --apply`."


class Coverage(Enum):
    WRAPPED = "capped"
    PROXIED = "capped only through the proxy"
    REVERSED = "capped while its reverse proxy runs"
    UNCAPPED = "NOT capped"
    HINDERED = "wrapped, but SHOULD NOT be"
    BROKEN = "WON'T START"
    BLOCKED = "blocked by a policy"
    DISABLED = "disabled"

    @property
    def is_capped(self) -> bool:
        """Whether it is capped once its proxy runs, if it needs one."""
        return self in (Coverage.WRAPPED, Coverage.PROXIED, Coverage.REVERSED)

    @property
    def is_in_use(self) -> bool:
        return self not in (Coverage.BLOCKED, Coverage.DISABLED)


@dataclass(frozen=True)
class Verdict:
    server: ConfiguredServer
    coverage: Coverage
    target: str = ""
    """What the server is, with no path or argument."""
    advice: list[str] = field(default_factory=list)
    """What only the user can do, in lines."""
    rule: ServerRule | None = None
    identity: Identity | None = None
    """Set if we know what the server is called once it is capped."""
    url: Url | None = None
    """Set for a remote server, also once it is bridged."""
    can_be_bridged: bool = False
    fix: ConfigChange | None = None
    """The change that caps it."""
    obstacles: list[ConfigChange | str] = field(default_factory=list)
    """For each thing that keeps the model from the reader, the change that removes it, or why we make none."""

    @property
    def reader(self) -> str | None:
        """The reader that it lists once it is capped."""
        if self.identity and self.rule and self.rule.lists_reader:
            return self.identity.reader
        return None

    @property
    def changes(self) -> list[ConfigChange]:
        return [each for each in (self.fix, *self.obstacles) if isinstance(each, ConfigChange)]


@dataclass(frozen=True)
class Judge:
    rules: Rules
    survey: Survey
    options: tuple[str, ...] = ()
    """The `--rules` and `--store` that the commands in changes and advice must have."""
    bridging: bool = False
    """Whether the user wants remote servers bridged."""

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
        hindrances = Hindrances(server, self.survey)
        if server.url_field:
            return self._remote(server, server.fields[server.url_field], hindrances)
        if wrapper := find_wrapper(server.command):
            return self._wrapped_wrongly(server, wrapper, hindrances) or self._wrapped(server, wrapper)
        return self._not_wrapped(server, hindrances)

    # A stdio server with no wrapper

    def _not_wrapped(self, server: ConfiguredServer, hindrances: Hindrances) -> Verdict:
        if policy := hindrances.blocks(server.command):
            return Verdict(server, Coverage.BLOCKED, "stdio", advice=[f"See {policy}."])
        name = rule_name(server.name)
        rule = self.rules.stdio(name)
        verdict = Verdict(server, Coverage.UNCAPPED, "stdio", rule=rule, identity=stdio_identity(name, []))
        if rule.wholly_off:
            return replace(verdict, advice=_switched_off(rule))
        words = [*self._wrapper_for(server), "--name", name, "--"]
        if hindrance := _hindrance(hindrances, old=server.command, new=words + server.command):
            return replace(verdict, advice=[f"It is left as it is, since {hindrance}."])
        if advice := self._unsafe_to_wrap(server, words):
            return replace(verdict, advice=[advice])
        return replace(verdict, fix=Wrap(*_at_command(server), words=words, in_one_string=server.is_one_string))

    def _wrapper_for(self, server: ConfiguredServer) -> list[str]:
        """`mcpcap stdio`, with the options that give it the user's own rules and store."""
        options = list(self.options)
        if server.variables & {"HOME", "USERPROFILE"}:
            # The wrapper gets the server's environment, and would look for both in the server's home.
            folder = self.survey.places.home / ".mitmproxy" / "mcpcap"
            for option, default in (("--rules", folder / "rules.yaml"), ("--store", folder / "store")):
                if option not in options:
                    options += [option, str(default)]
        return [*launcher(), "stdio", *options]

    def _unsafe_to_wrap(self, server: ConfiguredServer, words: list[str]) -> str | None:
        files = server.files_with("command", "args")
        if len(files) > 1:
            named = " and ".join(map(self.survey.places.short, files))
            return f"Its command is set in {named}: keep it in one, so that mcpcap can go in front."
        if not self._is_plain_command(server, words):
            return "Its `command` seems to be a whole line: keep only the program there, and put the rest in `args`."
        program = server.command[0]
        if not server.client.expands_args and (program.startswith("~") or "$" in program):
            return f"Write its program's path in full: {server.client.name} may not expand it once it is an argument."
        return None

    def _is_plain_command(self, server: ConfiguredServer, words: list[str]) -> bool:
        """Whether it means the same with the words in front."""
        if server.is_one_string:
            needs_quotes = not re.fullmatch(r"[\w./:-]+", "".join(words))
            has_shell_syntax = re.search(r"^\S*=|[&|;<>]", server.fields["command"])
            return not (needs_quotes or has_shell_syntax)
        program = server.command[0]
        if " " in program and len(server.command) == 1:
            # It may be a path with a space, or a path and an argument.
            return shutil.which(self._expanded(server, program)) is not None
        return True

    # A server that starts through mcpcap

    def _wrapped_wrongly(self, server: ConfiguredServer, wrapper: Wrapper, hindrances: Hindrances) -> Verdict | None:
        if policy := hindrances.blocks(server.command):
            return Verdict(server, Coverage.BROKEN, "stdio", advice=[f"It is blocked by {policy}. {_UNWRAP}"])
        url = bridged_url(wrapper.server) if wrapper.is_bridge else None
        if policy := hindrances.denies(url or wrapper.server):
            advice = f"Its wrapper hides it from {policy}. {_UNWRAP}"
            return Verdict(server, Coverage.HINDERED, "stdio", advice=[advice])
        if sandbox := hindrances.sandbox():
            advice = f"Under {sandbox}, mcpcap may not start, or may keep no originals. {_UNWRAP}"
            return Verdict(server, Coverage.HINDERED, "stdio", advice=[advice])

        program = os.path.expanduser(self._expanded(server, wrapper.launcher[0]))
        if UNKNOWN not in program and is_gone(program):
            coverage, advice = Coverage.BROKEN, "The mcpcap in its command is gone."
        elif wrapper.is_script and "PYTHONHOME" in server.variables:
            coverage, advice = Coverage.BROKEN, "Its PYTHONHOME keeps mcpcap's own Python from starting."
        else:
            return None
        return Verdict(server, coverage, "stdio", advice=[advice], fix=self._repoint(server, wrapper))

    def _repoint(self, server: ConfiguredServer, wrapper: Wrapper) -> Repoint | None:
        """The change that makes a wrapper start this mcpcap, unless that would lose something."""
        if not wrapper.is_as_we_write_it or server.is_one_string:
            return None
        new_command = launcher() + server.command[len(wrapper.launcher) :]
        if Hindrances(server, self.survey).forbids_change(server.command, new_command):
            return None
        return Repoint(*_at_command(server), old=wrapper.launcher, new=launcher())

    def _wrapped(self, server: ConfiguredServer, wrapper: Wrapper) -> Verdict:
        command = [self._expanded(server, word) for word in wrapper.server]
        try:
            wrapped = wrapped_server(wrapper.options.get("--name"), command, is_bridge=wrapper.is_bridge)
        except ValueError as cause:
            return Verdict(server, Coverage.BROKEN, "stdio", advice=[f"In its command, {cause}."])
        rules = self.rules
        if "--rules" in wrapper.options:
            file = self._expanded(server, wrapper.options["--rules"])
            if UNKNOWN in file:
                return Verdict(server, Coverage.WRAPPED, "stdio", advice=["Its own --rules file was not checked."])
            try:
                rules = load_rules(Path(os.path.expanduser(file)), wrapped.scope)
            except (RulesError, ValueError):
                return Verdict(server, Coverage.BROKEN, "stdio", advice=[f"Its rules at {printable(file)} are bad."])
        rule = wrapped.rule(rules)
        target = f"{wrapped.url.origin}, bridged" if wrapped.url else printable(wrapped.identity.label)
        verdict = Verdict(server, Coverage.WRAPPED, target, rule=rule, identity=wrapped.identity, url=wrapped.url)
        if switched_off := _switched_off(rule):
            return replace(verdict, coverage=Coverage.UNCAPPED, advice=switched_off)
        if wrapper.is_script and ("PYTHONPATH" in server.variables or "envFile" in server.fields):
            advice = "Its environment also reaches mcpcap's own Python, which may keep that from starting."
            return replace(verdict, advice=[advice], fix=self._repoint(server, wrapper))
        return verdict

    # A remote server with no bridge

    def _remote(self, server: ConfiguredServer, written: str, hindrances: Hindrances) -> Verdict:
        text, unset = expand(written, server.client.variables, self.survey.places.environ)
        try:
            url = parse_url(text)
        except ValueError as error:
            return Verdict(server, Coverage.UNCAPPED, "unknown host", advice=[_unusable(text, unset, error)])
        if UNKNOWN not in text and (policy := hindrances.blocks(written)):
            return Verdict(server, Coverage.BLOCKED, url.origin, advice=[f"See {policy}."])

        if upstream := self._behind_reverse_proxy(url):
            url, coverage, advice = upstream, Coverage.REVERSED, [self._reverse_command(upstream)]
        else:
            coverage, advice = self._route(server, url)
        rule = self.rules.server(url.host, url.port, url.path)
        identity = None if UNKNOWN in url.path else url.identity
        verdict = Verdict(server, coverage, url.origin, advice=advice, rule=rule, identity=identity, url=url)
        if switched_off := _switched_off(rule):
            return replace(verdict, coverage=Coverage.UNCAPPED, advice=switched_off)
        if upstream or (server.client.is_for_run and not self.bridging):
            return verdict
        try:
            bridge = self._bridge(server, written, hindrances)
        except CannotBridge as reason:
            return replace(verdict, advice=[f"It can't be bridged, since {reason}.", *advice])
        return replace(verdict, advice=[], can_be_bridged=True, fix=bridge if self.bridging else None)

    def _bridge(self, server: ConfiguredServer, url: str, hindrances: Hindrances) -> Bridge:
        """Raises CannotBridge."""
        bridge = plan_bridge(server, self.survey, self._wrapper_for(server))
        if hindrance := _hindrance(hindrances, old=url, new=[*bridge.words, url, *bridge.flags]):
            raise CannotBridge(hindrance)
        return bridge

    def _route(self, server: ConfiguredServer, url: Url) -> tuple[Coverage, list[str]]:
        """Whether a proxy would cap it, and the advice that goes with that."""
        if url.is_loopback:
            if url.is_read(self.rules) and server.client.proxies_loopback:
                return Coverage.PROXIED, []
            return Coverage.UNCAPPED, [
                "Unless that port is already mcpcap's, put a reverse proxy in front:",
                f"  keep this running: {self._reverse_command(url)}",
                f"  and in its `{server.url_field}`, replace {url.origin} with http://127.0.0.1:{reverse_port(url)}",
            ]
        if not server.client.programs:
            return Coverage.UNCAPPED, [f"mcpcap knows no way to send {server.client.name} through a proxy."]
        if not url.is_read(self.rules):
            advice = f"No rule names this host: run `mcpcap init`, or add {url.server_key} to `servers`."
            return Coverage.UNCAPPED, [advice]
        if any(url.is_listed(self.survey.places.environ.get(name, "")) for name in ("no_proxy", "NO_PROXY")):
            return Coverage.UNCAPPED, ["NO_PROXY sends this host past the proxy: take it out of that variable."]
        return Coverage.PROXIED, []

    def _reverse_command(self, upstream: Url) -> str:
        return typed("serve", *self.options, "--mode", f"reverse:{upstream.origin}", "-p", str(reverse_port(upstream)))

    def _behind_reverse_proxy(self, url: Url) -> Url | None:
        """The named server whose reverse proxy we would have suggested at this address."""
        if not url.is_loopback:
            return None
        for address in self.rules.addresses:
            if address.port is None or is_glob(address.host):
                continue
            for scheme in DEFAULT_PORTS:
                upstream = Url(scheme, address.host, address.port, url.path)
                if reverse_port(upstream) == url.port:
                    return upstream
        return None

    def _expanded(self, server: ConfiguredServer, text: str) -> str:
        return expand(text, server.client.variables, self.survey.places.environ)[0]


def _at_command(server: ConfiguredServer) -> tuple[str, str, Path, Path, tuple[str, ...]]:
    """The fields that every change to a server's command starts with."""
    return server.client.name, server.name, server.file, server.file, server.command_keys


def _hindrance(hindrances: Hindrances, old: Launch, new: Launch) -> str | None:
    """Why a server must not get a wrapper, as the end of a sentence."""
    if policy := hindrances.forbids_change(old, new):
        return f"{policy} goes by a server's command or URL, which a wrapper would change"
    if sandbox := hindrances.sandbox():
        return f"{sandbox} would put mcpcap in a sandbox or on another machine, away from its files"
    return None


def _switched_off(rule: ServerRule) -> list[str]:
    """The advice for a server whose results the rules never cut. Empty for any other."""
    if any(settings.cuts for settings in rule.every_settings()):
        return []
    key = "max_tool_result_bytes" if rule.wholly_off else "dry_run"
    written = rule.written().get(key)
    return [f"The rules turn it off: see {key} at {written.place if written else rule.place}."]


def _unusable(text: str, unset: list[str], error: ValueError) -> str:
    if unset:
        return f"Its URL needs {printable(unset[0])}, which isn't set here: set it, or name the host under `servers`."
    if UNKNOWN in text:
        return "Only the client can fill in its URL: name the host under `servers`."
    return f"mcpcap can't stand in front of this URL: {error}."
