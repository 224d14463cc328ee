"""`mcpcap check`: are the rules valid, and which of the configured servers are capped."""

from pathlib import Path

from mcpcap.clients.catalog import CLIENTS
from mcpcap.clients.commands import program_name
from mcpcap.clients.configs import Survey
from mcpcap.clients.places import Places
from mcpcap.clients.report import print_report, tally
from mcpcap.clients.verdict import Judge
from mcpcap.common.printable import printable
from mcpcap.rules.load import host_files, host_folder, load_rules
from mcpcap.rules.match import Rules

# `mcpcap run` has one line, so it names no more servers than this.
_MOST_NAMES = 5


def run(rules_file: Path, options: tuple[str, ...]) -> int:
    """Raises RulesError if the rules are bad."""
    rules = load_rules(rules_file)
    places = Places.here()
    _print_files(rules_file, places)
    print_report(Judge(rules, Survey(places), options))
    return 0


def coverage(rules: Rules, command: str | None = None) -> str:
    """One line for `mcpcap run`. If `command` starts a client that we know, only that client's servers count."""
    started = [client for client in CLIENTS if command and program_name(command) in client.programs]
    survey = Survey(Places.here(), started or CLIENTS)
    verdicts = Judge(rules, survey).verdicts()
    verdicts = [verdict for verdict in verdicts if verdict.server.applies_here and verdict.coverage.is_in_use]
    if verdicts:
        line = tally(verdicts, behind_proxy=True)
    else:
        line = "found no configured servers; plain HTTP and the hosts that the rules name are capped, stdio is not"

    uncapped = [printable(verdict.server.name) for verdict in verdicts if not verdict.coverage.is_capped]
    if uncapped:
        line += f"; not capped: {', '.join(uncapped[:_MOST_NAMES])}"
    if len(uncapped) > _MOST_NAMES:
        line += f" and {len(uncapped) - _MOST_NAMES} more"
    if survey.skipped:
        line += f"; {len(survey.skipped)} of the configs could not be read in full"
    if uncapped or survey.skipped or any(verdict.obstacles for verdict in verdicts):
        line += " (see `mcpcap check`)"
    return line


def _print_files(rules_file: Path, places: Places) -> None:
    folder, hosts = host_folder(rules_file), host_files(rules_file)
    print("The rules are valid.")
    print(f"  {places.short(rules_file)}: {'read' if rules_file.exists() else 'no such file'}")
    print(f"  {places.short(folder)}: {len(hosts)} host {'file' if len(hosts) == 1 else 'files'}")
    # Notepad adds `.txt`, and many people write `.yml`.
    near_misses = {*folder.glob("[!.]*"), *rules_file.parent.glob("rules.y*ml*")} - {rules_file, *hosts}
    for file in sorted(near_misses):
        if file.is_file():
            print(f"  {places.short(file)}: ignored because of its name")
