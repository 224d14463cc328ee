"""What `init` and `check` print about the configured servers. Each client is led to one way of capping them."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpcap.clients.catalog import ANY_CLIENT, KnownClient
from mcpcap.clients.changes import ConfigChange
from mcpcap.clients.commands import typed
from mcpcap.clients.consent import needs_naming
from mcpcap.clients.places import Places
from mcpcap.clients.verdict import Coverage, Judge, Verdict
from mcpcap.common.printable import escaped, printable


def print_report(judge: Judge, *, applied: bool = False) -> None:
    verdicts = judge.verdicts()
    by_client: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        by_client.setdefault(verdict.server.client.name, []).append(verdict)
    lines: list[str] = []
    for name, group in by_client.items():
        lines += ["", name, *indented(_client_lines(group, judge))]
    lines += ["", *_summary(verdicts, judge, applied)]
    for line in lines:
        print(escaped(line))


def tally(verdicts: Sequence[Verdict], *, behind_proxy: bool) -> str:
    """How many of the servers are capped. `behind_proxy` says that their client is known to use mcpcap's proxy."""
    counts = Counter(verdict.coverage for verdict in verdicts if verdict.coverage.is_in_use)
    capped = counts[Coverage.WRAPPED]
    if behind_proxy:
        capped += counts[Coverage.PROXIED]
    line = f"{capped} of {counts.total()} configured servers are capped"
    if counts[Coverage.PROXIED] and not behind_proxy:
        line += f", and {counts[Coverage.PROXIED]} more only through the proxy"
    if counts[Coverage.REVERSED]:
        line += f", and {counts[Coverage.REVERSED]} more if a reverse proxy is running"
    without_reader = [verdict for verdict in verdicts if verdict.obstacles and verdict.coverage.is_capped]
    if without_reader:
        line += f"; the reader isn't permitted for {len(without_reader)}"
    return line


def server_lines(verdict: Verdict, places: Places) -> Iterator[str]:
    """Whether a server is capped, and what is left to do for it."""
    heading = printable(verdict.server.name)
    if verdict.target:
        heading += f" ({verdict.target})"
    heading += f": {verdict.coverage.value}"
    if verdict.obstacles and verdict.coverage.is_capped:
        heading += ", but its reader isn't permitted"
    yield heading
    yield from indented(verdict.advice)
    for step in (verdict.fix, *verdict.obstacles):
        if isinstance(step, str):
            yield f"  {step}"
        elif step and step.file == step.server_file:
            yield f"  To do: {step.describe()}"
        elif step:
            yield f"  To do: {step.describe()} in {places.short(step.file)}"


def source_of(verdict: Verdict, places: Places) -> str:
    """Where a server is configured."""
    source = places.short(verdict.server.file)
    if verdict.server.project:
        source += f", for the project {verdict.server.project}"
    return source


def ways_to_cap(verdicts: list[Verdict], options: tuple[str, ...]) -> Iterator[str]:
    """For the remote servers of one client: `mcpcap run` in a terminal, and else a bridge or, failing that, a proxy."""
    client = verdicts[0].server.client
    if any(verdict.can_be_bridged and not verdict.fix for verdict in verdicts):
        name = str(verdicts[0].server.file) if client is ANY_CLIENT else client.short_name
        yield f"To cap its remote servers, bridge them: {typed('init', *options, '--apply', '--bridge', name)}"
    if not any(verdict.coverage is Coverage.PROXIED and not verdict.can_be_bridged for verdict in verdicts):
        return
    if client.is_for_run:
        program = client.programs[0]
        command = typed("run", *options, "--", program)
        yield f"To cap its remote servers, start it with: {command}"
        if sys.platform != "win32":
            yield f"To make that the usual way, add to your shell's profile: alias {program}={shlex.quote(command)}"
    else:
        yield "To cap a remote server that can't be bridged:"
        yield f"  keep this running, and trust its CA, as docs/network.md shows: {typed('serve', *options)}"
        yield '  and add to the editor\'s settings: "http.proxy": "http://127.0.0.1:8080"'


def indented(lines: Sequence[str] | Iterator[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _client_lines(verdicts: list[Verdict], judge: Judge) -> Iterator[str]:
    places = judge.survey.places
    by_source: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        by_source.setdefault(source_of(verdict, places), []).append(verdict)
    for source, group in by_source.items():
        yield source
        for verdict in group:
            yield from indented(server_lines(verdict, places))
    yield from ways_to_cap(verdicts, judge.options)
    note = verdicts[0].server.client.reader_note
    if note and any(verdict.reader and verdict.coverage.is_capped for verdict in verdicts):
        yield note


def _summary(verdicts: list[Verdict], judge: Judge, applied: bool) -> Iterator[str]:
    places = judge.survey.places
    for file, cause in judge.survey.skipped:
        yield f"Skipped {places.short(file)}: {cause}."
    yield "Not listed: servers from plugins, extensions, cloud connectors and other projects' folders."
    yield f"{tally(verdicts, behind_proxy=False)}." if verdicts else "Found no server in the clients' configs."

    apply = ["init", *judge.options, "--apply"]
    if judge.bridging:
        apply.append("--bridge")
    needs = [(change, needs_naming(change, places)) for verdict in verdicts for change in verdict.changes]
    if not applied and any(not need for _, need in needs):
        yield f"To make the changes above: {typed(*apply)}"
    yield from dict.fromkeys(_how_to_name(change, need, apply) for change, need in needs if need)


def _how_to_name(change: ConfigChange, need: dict[Path | KnownClient, str], apply: list[str]) -> str:
    words = [str(what) if isinstance(what, Path) else what.short_name for what in need]
    if change.server_file != change.file:
        # A file of permissions has no servers, so naming it alone would select none.
        words.append(str(change.server_file))
    return f"Left unless you name it, since {' and '.join(need.values())}: {typed(*apply, *words)}"
