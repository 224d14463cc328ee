"""What `init` and `check` print about the configured servers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpcap.clients.catalog import KnownClient
from mcpcap.clients.changes import ConfigChange
from mcpcap.clients.commands import typed
from mcpcap.clients.consent import needs_naming
from mcpcap.clients.places import Places
from mcpcap.clients.verdict import Coverage, Judge, Verdict
from mcpcap.common.printable import escaped, printable


def print_report(judge: Judge, *, applied: bool = False) -> None:
    verdicts, places = judge.verdicts(), judge.survey.places
    for client in {verdict.server.client.name: verdict.server.client for verdict in verdicts}.values():
        print()
        for line in _client_lines(client, [each for each in verdicts if each.server.client is client], judge):
            print(escaped(line))
    print()
    for file, cause in judge.survey.skipped:
        print(f"Skipped {places.short(file)}: {cause}.")
    print("Not listed: servers from plugins, extensions, cloud connectors and other projects' folders.")
    if any(verdict.coverage is Coverage.PROXIED for verdict in verdicts):
        print(f"With each client sent through the proxy, {tally(verdicts)}.")
    else:
        print(f"{tally(verdicts)}." if verdicts else "Found no server in the clients' configs.")
    needs = [(change, needs_naming(change, places)) for verdict in verdicts for change in verdict.changes]
    if not applied and not all(need for _, need in needs):
        print(f"To make the changes above: {escaped(typed('init', *judge.options, '--apply'))}")
    for line in dict.fromkeys(_how_to_name(change, need, judge.options) for change, need in needs if need):
        print(escaped(line))


def tally(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(verdict.coverage for verdict in verdicts)
    capped, total = counts[Coverage.WRAPPED] + counts[Coverage.PROXIED], len(verdicts) - counts[Coverage.DISABLED]
    line = f"{capped} of {total} configured servers are capped"
    if counts[Coverage.REVERSED]:
        line += f", and {counts[Coverage.REVERSED]} more if a reverse proxy is running"
    if unread := sum(bool(verdict.obstacles) and verdict.coverage.is_capped for verdict in verdicts):
        line += f"; the reader isn't permitted for {unread}"
    return line


def _how_to_name(change: ConfigChange, need: dict[Path | KnownClient, str], options: tuple[str, ...]) -> str:
    # A file of permissions has no servers, so naming it alone would select none.
    named = [*need, *([change.server_file] if change.server_file != change.file else [])]
    words = [str(what) if isinstance(what, Path) else what.short_name for what in named]
    return f"Left unless you name it, since {' and '.join(need.values())}: {typed('init', *options, '--apply', *words)}"


def _client_lines(client: KnownClient, verdicts: list[Verdict], judge: Judge) -> Iterator[str]:
    places = judge.survey.places
    yield client.name
    sources: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        project = f", for the project {verdict.server.project}" if verdict.server.project else ""
        sources.setdefault(places.short(verdict.server.file) + project, []).append(verdict)
    for source, group in sources.items():
        yield f"  {source}"
        for verdict in group:
            target = f" ({verdict.target})" if verdict.target else ""
            but = ", but its reader isn't permitted" if verdict.obstacles and verdict.coverage.is_capped else ""
            yield f"    {printable(verdict.server.name)}{target}: {verdict.coverage.value}{but}"
            yield from _indented(verdict.advice, 6)
            for step in filter(None, (verdict.fix, *verdict.obstacles)):
                yield f"      {step if isinstance(step, str) else _to_do(step, places)}"
    if any(verdict.coverage is Coverage.PROXIED for verdict in verdicts):
        yield from _indented(["To send it through the proxy:", *_proxy_steps(client, judge.options)], 2)
    if client.reader_note and any(verdict.reader and verdict.coverage.is_capped for verdict in verdicts):
        yield f"  {client.reader_note}"


def _to_do(change: ConfigChange, places: Places) -> str:
    where = "" if change.file == change.server_file else f" in {places.short(change.file)}"
    return f"To do: {change.describe()}{where}"


def _proxy_steps(client: KnownClient, options: tuple[str, ...]) -> list[str]:
    if client.editor:
        return [
            f"keep this running, and trust its CA: {typed('serve', *options)}",
            'and add to the editor\'s settings: "http.proxy": "http://127.0.0.1:8080"',
        ]
    return [f"start it with: {typed('run', *options, '--', client.programs[0])}"]


def _indented(lines: list[str], depth: int) -> list[str]:
    """The first line is a sentence, and the others belong to it."""
    return [" " * (depth + 2 * (index > 0)) + line for index, line in enumerate(lines)]
