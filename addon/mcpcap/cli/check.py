"""`mcpcap check`: are the rules valid, which servers are capped, and with what settings."""

import os
from pathlib import Path

from mcpcap.clients.catalog import CLIENTS
from mcpcap.clients.commands import program_name
from mcpcap.clients.configs import Survey
from mcpcap.clients.places import Places
from mcpcap.clients.report import print_report, tally
from mcpcap.clients.verdict import Judge
from mcpcap.common.printable import escaped, printable
from mcpcap.common.startup import EXIT_USAGE, fail
from mcpcap.protocol.identity import Identity, stdio_identity
from mcpcap.protocol.url import Url, parse_url
from mcpcap.rules.address import STDIO, parse_server
from mcpcap.rules.load import host_files, host_folder, load_rules
from mcpcap.rules.match import Rules, ServerRule
from mcpcap.rules.values import SETTINGS


def run(rules_file: Path, options: tuple[str, ...], url: str | None, tool: str | None) -> int:
    """Raises RulesError if the rules are bad."""
    rules = load_rules(rules_file)
    if url is not None:
        return _explain(rules, url, tool)
    places = Places.here()
    _print_files(rules_file, places)
    print_report(Judge(rules, Survey(places), options))
    return 0


def coverage(rules: Rules, command: str | None = None) -> str:
    """One line for `mcpcap run`. If `command` starts a client that we know, only that client's servers count."""
    started = [client for client in CLIENTS if command and program_name(command) in client.programs]
    survey = Survey(Places.here(), started or CLIENTS)
    verdicts = [
        each for each in Judge(rules, survey).verdicts() if each.server.applies_here and not each.server.disabled
    ]
    if not verdicts:
        line = "found no configured servers; plain HTTP and the hosts that the rules name are capped, stdio is not"
    else:
        line = tally(verdicts)
    if survey.skipped:
        line += f"; {len(survey.skipped)} of the configs could not be read in full"
    if survey.skipped or any(verdict.obstacles or not verdict.coverage.is_capped for verdict in verdicts):
        line += " (see `mcpcap check`)"
    return line


def _print_files(rules_file: Path, places: Places) -> None:
    folder, hosts = host_folder(rules_file), host_files(rules_file)
    print("The rules are valid.")
    print(f"  {places.short(rules_file)}: {'read' if rules_file.exists() else 'no such file'}")
    print(f"  {places.short(folder)}: {len(hosts)} host {'file' if len(hosts) == 1 else 'files'}")
    # Notepad adds `.txt`, and many people write `.yml`.
    near_misses = {*folder.glob("[!.]*"), *rules_file.parent.glob("rules.y*ml*")} - {rules_file, *hosts}
    for file in sorted(filter(os.path.isfile, near_misses)):
        print(f"  {places.short(file)}: ignored because of its name")


def _explain(rules: Rules, target: str, tool: str | None) -> int:
    try:
        rule, identity, route = _locate(rules, target)
    except ValueError as error:
        return fail(f"expected a URL or stdio:NAME, but {error}", EXIT_USAGE)
    settings = rule.settings(tool)
    if settings.max_tool_result_bytes is None:
        route = "NOT capped: the rules turn it off"
    elif settings.dry_run:
        route = "NOT capped: dry_run only logs what would be cut"
    print(f"{printable(identity.label)}{f', tool {printable(tool)}' if tool else ''}: {route}")
    print(f"Rule: {printable(rule.key)}, at {rule.place}" if rule.key else "Rule: none matches, so the defaults apply")
    if rule.lists_reader:
        print(f"Reader: {identity.reader}")
    _print_settings(rule, tool, rules.clients)
    return 0


def _locate(rules: Rules, target: str) -> tuple[ServerRule, Identity, str]:
    """A server's rule and name, and whether its calls reach mcpcap. Raises ValueError with the cause."""
    if target.lower().startswith(STDIO):
        name = str(parse_server(target)).removeprefix(STDIO)
        return rules.stdio(name), stdio_identity(name, []), "capped under `mcpcap stdio`"
    url = _typed_url(target)
    route = "capped through the proxy"
    if not url.is_read(rules):
        route = f"NOT capped through the proxy, since no rule names the host: add {url.server_key} to `servers`"
    return rules.server(url.host, url.port, url.path), url.identity, route


def _typed_url(target: str) -> Url:
    if "://" in target:
        return parse_url(target)
    plain = parse_url(f"http://{target}")
    return plain if plain.is_loopback else parse_url(f"https://{target}")


def _print_settings(rule: ServerRule, tool: str | None, clients: list[str]) -> None:
    written, settings = rule.written(tool), rule.settings(tool)
    print("\nSettings")
    for key in SETTINGS:
        value = getattr(settings, key)
        print(
            _row(key, value, written[key].place) if key in written else _row(key, "not set" if value is None else value)
        )
    for client in clients:
        if changed := [(key, each) for key, each in rule.written(tool, client).items() if each != written.get(key)]:
            print(f"\nFor the client {printable(client)}")
            for key, each in changed:
                print(_row(key, each.value, each.place))
    if tool is None and rule.tools:
        print(f"\nTools with their own settings: {', '.join(map(printable, rule.tools))}")


def _row(key: str, value: object, place: str = "") -> str:
    if isinstance(value, tuple):
        value = " ".join(value) or None
    text = "off" if value is None else str(value).lower() if isinstance(value, bool) else escaped(str(value))
    return f"  {key + ':':<24}{text:<9} {place}".rstrip()
