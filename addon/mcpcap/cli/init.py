"""`mcpcap init`: a host file for each configured server, the changes to the clients' configs, and their undoing."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from mcpcap.clients.catalog import CLIENTS, KnownClient
from mcpcap.clients.changes import ConfigChange
from mcpcap.clients.commands import find_wrapper
from mcpcap.clients.configs import Survey
from mcpcap.clients.consent import needs_naming
from mcpcap.clients.formats import cause_of
from mcpcap.clients.journal import Journal
from mcpcap.clients.places import Places
from mcpcap.clients.report import print_report
from mcpcap.clients.verdict import Judge
from mcpcap.common.printable import escaped, printable
from mcpcap.common.startup import EXIT_USAGE, StartupError
from mcpcap.protocol.url import Url
from mcpcap.rules.load import host_folder, load_rules
from mcpcap.rules.match import Rules
from mcpcap.runtime.runtime import rules_path

_HOST_FILE = """\
# The settings for {key}. While this file exists, mcpcap decrypts TLS to that host.
# With none set, the defaults apply. `mcpcap check {origin}` shows them.

# max_tool_result_bytes: 32KB
# hint: Pass a smaller limit to get less.
# tools:
#   read_file: {{max_tool_result_bytes: off}}
"""

_OTHER_TRAFFIC = {
    "api.githubcopilot.com": "Copilot's model requests",
    "gitlab.com": "git and GitLab's API",
    "huggingface.co": "model downloads and the Hub's API",
    "learn.microsoft.com": "a web site",
    "*.googleapis.com": "Google's other APIs",
}


def run(rules_file: Path, options: tuple[str, ...], apply: list[str] | None) -> int:
    """`apply` is None to change no config, else the clients and files that the user named.

    Raises RulesError if the rules are bad, and OSError if a host file can't be written.
    """
    places = Places.here()
    named = [_client_or_file(word, ()) for word in apply or ()]
    clients = [client for client in CLIENTS if client in named or not named]

    def judge() -> Judge:
        survey = Survey(places, clients, [each for each in named if isinstance(each, Path)])
        return Judge(load_rules(rules_file), survey, options)

    before = judge()
    for url in {url.server_key: url for verdict in before.verdicts() if (url := verdict.url)}.values():
        print(_name_host(url, before.rules, host_folder(rules_file), places))
    if apply is None:
        print_report(judge())
        return 0

    editor = _Editor(places, _journal().make)

    def make(changes: Iterable[ConfigChange]) -> None:
        editor.edit(
            change
            for change in changes
            if change.file not in before.survey.unreadable
            and all(what in named for what in needs_naming(change, places))
        )

    make(verdict.fix for verdict in before.verdicts() if verdict.fix)
    # Judged again, so that no reader is allowed for a server that wasn't wrapped.
    make(change for verdict in judge().verdicts() if verdict.coverage.is_capped for change in verdict.changes)
    after = judge()
    print_report(after, applied=True)
    editor.conclude()
    if editor.done:
        print("`mcpcap init --undo` takes the changes out. Run it before you uninstall mcpcap.")
    return int(bool(editor.failures or after.survey.unreadable))


def undo(words: list[str]) -> int:
    """Needs no rules, so that it works whatever else is broken."""
    places, journal = Places.here(), _journal()
    recorded = {file for change in journal.changes for file in (change.file, change.server_file)}
    named = [_client_or_file(word, recorded) for word in words]
    wanted = {os.path.realpath(each) if isinstance(each, Path) else each.name for each in named}
    editor = _Editor(places, journal.undo, "undid: ")
    editor.edit(
        change
        for change in journal.changes
        if not named or wanted & {change.client, os.path.realpath(change.file), os.path.realpath(change.server_file)}
    )
    if not named:
        for server in Survey(places).servers:
            if find_wrapper(server.command) and server.file not in editor.failures:
                where = f"{printable(server.name)} in {places.short(server.file)}"
                print(f"Left {where}, which starts through mcpcap: `init --apply` has no record of it.")
    editor.conclude()
    return int(bool(editor.failures))


class _Editor:
    """Makes or undoes changes file by file, and says what happened. One bad file doesn't stop the others."""

    def __init__(
        self, places: Places, act: Callable[[Path, list[ConfigChange]], list[ConfigChange]], prefix: str = ""
    ) -> None:
        self._places, self._act, self._prefix = places, act, prefix
        self.done: list[ConfigChange] = []
        self.failures: dict[Path, str] = {}

    def edit(self, changes: Iterable[ConfigChange]) -> None:
        by_file: dict[Path, list[ConfigChange]] = {}
        for change in changes:
            by_file.setdefault(change.file, []).append(change)
        for file, group in by_file.items():
            try:
                done = self._act(file, group)
            except (OSError, ValueError) as error:
                self.failures[file] = cause_of(error)
                continue
            self.done += done
            if done:
                print(f"Changed {self._places.short(file)}")
            for line in dict.fromkeys(f"  {printable(each.server)}: {self._prefix}{each.describe()}" for each in done):
                print(escaped(line))

    def conclude(self) -> None:
        for file, cause in self.failures.items():
            print(f"Could NOT change {self._places.short(file)}: {cause}.")
        clients = ", ".join(dict.fromkeys(change.client for change in self.done))
        print(f"Restart {clients}." if clients else "No config was changed.")


def _journal() -> Journal:
    # In one place whatever `--rules` says, so that a plain `--undo` finds everything.
    return Journal(rules_path(None).with_name("applied.json"))


def _client_or_file(word: str, recorded: Iterable[Path]) -> KnownClient | Path:
    def bare(name: str) -> str:
        return re.sub(r"[ _-]", "", name.lower())

    for client in CLIENTS:
        if bare(word) in map(bare, (client.name, *client.programs)):
            return client
    file = Path(os.path.abspath(os.path.expanduser(word)))
    if os.path.isfile(file) or file in recorded:
        return file
    names = ", ".join(client.short_name for client in CLIENTS)
    raise StartupError(f"{printable(word)} is neither a file nor one of these clients: {names}", EXIT_USAGE)


def _name_host(url: Url, rules: Rules, folder: Path, places: Places) -> str:
    """Write the host's file unless the user has settled that host already, and say which."""
    key = url.server_key
    # Only one rule applies to a server, so an empty file would displace the settings of a glob.
    for rule in rules.naming(url.host, url.port):
        if rule.key == key or rule.has_settings:
            return f"Kept the rule for {key} at {rule.place}"
    file = folder / f"{key.replace(':', '%3A') if sys.platform == 'win32' else key}.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(_HOST_FILE.format(key=key, origin=url.origin))
    return f"Wrote {places.short(file)}{_other_traffic(url)}"


def _other_traffic(url: Url) -> str:
    known = next((what for glob, what in _OTHER_TRAFFIC.items() if fnmatchcase(url.host, glob)), None)
    if url.is_loopback or (not known and "mcp" in url.host):
        return ""
    carries = f"also carries other traffic ({known})" if known else "may also carry other traffic"
    return f"\n  This host {carries}. The proxy decrypts that too and passes it on; delete the file to stop that."
