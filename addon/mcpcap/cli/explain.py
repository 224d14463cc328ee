"""`mcpcap check NAME [TOOL]`: the limit that applies to one server in each client that has it, and how to raise it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mcpcap.clients.commands import find_wrapper, typed
from mcpcap.clients.configs import Survey
from mcpcap.clients.places import Places
from mcpcap.clients.report import indented, server_lines, source_of, ways_to_cap
from mcpcap.clients.verdict import Coverage, Judge, Verdict
from mcpcap.common.printable import escaped, printable
from mcpcap.common.sizes import human
from mcpcap.common.startup import EXIT_USAGE, StartupError
from mcpcap.protocol.identity import Identity, stdio_identity
from mcpcap.protocol.url import Url, parse_url
from mcpcap.rules.address import STDIO, parse_server
from mcpcap.rules.load import load_rules
from mcpcap.rules.match import Rules, ServerRule
from mcpcap.rules.values import SETTINGS

# Each limit on a result: its unit, and about how many bytes one of those is. The latter only tells which is lowest.
_LIMITS = {
    "max_tool_result_bytes": ("bytes", 1),
    "max_tool_result_chars": ("characters", 1),
    "max_json_chars": ("characters of JSON", 1),
    "max_tool_result_tokens": ("tokens", 4),
    "max_tool_result_lines": ("lines", 80),
}


@dataclass(frozen=True, kw_only=True)
class _Subject:
    """One tool of a server, or the whole server, as one client sees it."""

    rule: ServerRule
    identity: Identity
    url: Url | None
    tool: str | None
    client: str | None = None
    """The name that the client reports."""
    rules_file: str


def run(rules_file: Path, options: tuple[str, ...], target: str, tool: str | None) -> int:
    """Raises RulesError if the rules are bad, and StartupError if the target is no server."""
    rules, places = load_rules(rules_file), Places.here()
    verdicts = Judge(rules, Survey(places), options).verdicts()
    found = [verdict for verdict in verdicts if verdict.server.name == target]
    found = found or [verdict for verdict in verdicts if verdict.server.name.lower() == target.lower()]
    if not found:
        identity, rule, url = _locate(target, rules, verdicts)
        found = [verdict for verdict in verdicts if _is_at(verdict, identity, url)]
    if found:
        lines = _configured_lines(found, tool, places, rules_file, options)
    else:
        subject = _Subject(rule=rule, identity=identity, url=url, tool=tool, rules_file=places.short(rules_file))
        lines = _unconfigured_lines(subject, rules)
    for line in lines:
        print(escaped(line))
    return 0


def _locate(target: str, rules: Rules, verdicts: list[Verdict]) -> tuple[Identity, ServerRule, Url | None]:
    """For a target that is no configured server's name."""
    try:
        if target.lower().startswith(STDIO):
            name = str(parse_server(target)).removeprefix(STDIO)
            return stdio_identity(name, []), rules.stdio(name), None
        url = _typed_url(target)
        is_bare_word = not set(target) & set(".:/")
        if url.is_loopback or not is_bare_word or url.host in rules.host_patterns():
            return url.identity, rules.server(url.host, url.port, url.path), url
    except ValueError as error:
        if ":" in target:
            raise StartupError(f"expected a server's name, a URL or stdio:NAME, but {error}", EXIT_USAGE) from None
    names = ", ".join(sorted({printable(verdict.server.name) for verdict in verdicts})) or "none"
    message = f"no server here has that name, and it is no URL or stdio:NAME. The configured servers are: {names}"
    raise StartupError(message, EXIT_USAGE)


def _typed_url(target: str) -> Url:
    if "://" in target:
        return parse_url(target)
    plain = parse_url(f"http://{target}")
    return plain if plain.is_loopback else parse_url(f"https://{target}")


def _is_at(verdict: Verdict, identity: Identity, url: Url | None) -> bool:
    """A URL with no path stands for every server at its host and port."""
    if verdict.identity is None or verdict.identity.label != identity.label:
        return False
    return url is None or not url.path.strip("/") or verdict.identity == identity


def _configured_lines(
    verdicts: list[Verdict], tool: str | None, places: Places, rules_file: Path, options: tuple[str, ...]
) -> Iterator[str]:
    settings: dict[tuple[str, ...], None] = {}
    for verdict in verdicts:
        server = verdict.server
        lines = [*server_lines(verdict, places), *indented(ways_to_cap([verdict], options))]
        if verdict.fix:
            lines.append(f"  To make the change: {typed('init', *options, '--apply')}")
        if verdict.rule and verdict.identity:
            wrapper = find_wrapper(server.command)
            subject = _Subject(
                rule=verdict.rule,
                identity=verdict.identity,
                url=verdict.url,
                tool=tool,
                client=server.client.reports_as,
                rules_file=(wrapper and wrapper.options.get("--rules")) or places.short(rules_file),
            )
            lines += indented(_limit_lines(subject, is_capped=verdict.coverage is Coverage.WRAPPED))
            settings[tuple(_settings_lines(subject))] = None
        yield f"{server.client.name}, {source_of(verdict, places)}"
        yield from indented(lines)
        yield ""
    for each in settings:
        yield from each


def _unconfigured_lines(subject: _Subject, rules: Rules) -> Iterator[str]:
    yield f"{printable(subject.identity.label)} is in none of the clients' configs here."
    if subject.url and not subject.url.is_read(rules) and not subject.rule.wholly_off:
        yield f"  The proxy would NOT cap it, since no rule names the host: add {subject.url.server_key} to `servers`."
    yield from indented(_limit_lines(subject, is_capped=False))
    yield "  A client may have a lower limit of its own: see `clients` in the rules."
    yield ""
    yield from _settings_lines(subject)


def _limit_lines(subject: _Subject, *, is_capped: bool) -> Iterator[str]:
    settings = subject.rule.settings(subject.tool, subject.client)
    written = subject.rule.written(subject.tool, subject.client)
    result = f"a result of {printable(subject.tool)}" if subject.tool else "a result"
    if settings.max_tool_result_bytes is None:
        yield f"The rules turn the cap off for {result}, at {written['max_tool_result_bytes'].place}."
        return
    if settings.dry_run:
        yield f"The rules only log what would be cut of {result}: see dry_run at {written['dry_run'].place}."
        return

    limits = {key: getattr(settings, key) for key in _LIMITS if getattr(settings, key) is not None}
    lowest, *others = sorted(limits, key=lambda key: limits[key] * _LIMITS[key][1])
    # A cap in bytes that no result within the lowest limit is likely to reach would only distract.
    shown = [lowest, *(key for key in others if key != "max_tool_result_bytes")]
    over = " or ".join(_amount(key, limits[key]) for key in shown)
    cut = f"cut to {human(settings.cut_size(settings.max_tool_result_bytes))}" if settings.cut_to else "cut to fit"
    yield f"{'Limit' if is_capped else 'Limit, once it passes through mcpcap'}: {result} over {over} is {cut}."
    yield f"That is {lowest}, at {written[lowest].place}."
    yield from _how_to_raise(subject, lowest, 2 * limits[lowest])
    if settings.always_scripts:
        yield "By default this client calls tools from scripts, and those calls pass whole."


def _amount(key: str, limit: int) -> str:
    if key == "max_tool_result_bytes" and limit % 1024 == 0:
        return human(limit)
    return f"{limit:,} {_LIMITS[key][0]}"


def _how_to_raise(subject: _Subject, key: str, value: int) -> Iterator[str]:
    rule, tool = subject.rule, subject.tool
    setting = f"{key}: {value}"
    if rule.written(tool, subject.client)[key] != rule.written(tool).get(key):
        yield "It is the client's own limit, beyond which the client would cut or refuse a result by itself."
        yield f"If you have raised it in the client, follow that in {subject.rules_file}:"
        yield f"  clients: {{{json.dumps(subject.client)}: {{{setting}}}}}"
        return
    if tool:
        setting = f"tools: {{{json.dumps(tool)}: {{{setting}}}}}"
    own_key = subject.url.server_key if subject.url else subject.identity.label
    # Only one rule applies to a server, so a new one would displace the settings of the present one.
    if rule.key and (rule.key == own_key or rule.has_settings):
        yield f"To raise it, set this in the rule for {rule.key}, at {rule.place}:"
        yield f"  {setting}"
    else:
        yield f"To raise it, add this to {subject.rules_file}:"
        yield f"  servers: {{{json.dumps(own_key)}: {{{setting}}}}}"


def _settings_lines(subject: _Subject) -> Iterator[str]:
    """The settings that are set, before any client's ceilings."""
    rule = subject.rule
    yield f"Settings for {printable(subject.identity.label)}, before a client's own limits"
    yield f"  Rule: {rule.key}, at {rule.place}" if rule.key else "  Rule: none matches, so the defaults apply"
    if rule.lists_reader:
        yield f"  Reader: {subject.identity.reader}"
    written = rule.written(subject.tool)
    for key in SETTINGS:
        if key in written:
            yield f"  {key + ':':<24}{_as_written(written[key].value):<9} {written[key].place}"
    if subject.tool is None and rule.tools:
        yield f"  Tools with their own settings: {', '.join(map(printable, rule.tools))}"


def _as_written(value: object) -> str:
    if value is None:
        return "off"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
