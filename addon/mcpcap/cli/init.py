"""`mcpcap init`: a host file for each remote server, the changes to the clients' configs, and their undoing."""

import os
import re
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mcpcap.clients.bridges import MCP_REMOTE, Bridge
from mcpcap.clients.catalog import CLIENTS, KnownClient
from mcpcap.clients.changes import ConfigChange
from mcpcap.clients.commands import find_wrapper, typed
from mcpcap.clients.configs import Survey
from mcpcap.clients.consent import needs_naming
from mcpcap.clients.formats import cause_of
from mcpcap.clients.host_files import write_host_file
from mcpcap.clients.journal import Journal
from mcpcap.clients.moves import follow_moves, missing_files
from mcpcap.clients.places import Places
from mcpcap.clients.report import print_report
from mcpcap.clients.verdict import Judge
from mcpcap.common.printable import escaped, printable
from mcpcap.common.startup import EXIT_USAGE, StartupError
from mcpcap.rules.load import host_folder, load_rules
from mcpcap.runtime.runtime import rules_path
from mcpcap.store.files import private, try_lock

type _Target = KnownClient | Path

_LOGIN_NOTE = f"""\
A bridged server that uses OAuth needs a new login: a browser opens when its client first starts it.
mcp-remote keeps the tokens in ~/.mcp-auth. If the client gives up waiting, log in from a terminal and restart it:
  npx -y -p {MCP_REMOTE} mcp-remote-client URL"""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What `init` has been asked to set up. Its methods raise RulesError if the rules are bad."""

    rules_file: Path
    options: tuple[str, ...]
    """The `--rules` and `--store` that the wrappers must have."""
    targets: list[str]
    """The clients and files that the user named."""
    bridging: bool

    def plan(self) -> int:
        """Writes the host files, and changes no config."""
        self._write_host_files()
        print_report(self._judge())
        return 0

    def apply(self) -> int:
        with _open_journal() as journal:
            before = self._judge()
            places = before.survey.places
            named = _targets(self.targets)
            follow_moves(journal, places, _files(named))

            def may_make(change: ConfigChange) -> bool:
                is_consented = all(what in named for what in needs_naming(change, places))
                return is_consented and change.file not in before.survey.unreadable

            editor = _Editor(places, journal.make)
            editor.edit(filter(may_make, [verdict.fix for verdict in before.verdicts() if verdict.fix]))
            self._write_host_files()
            # Judged again, so that no reader is allowed for a server that wasn't wrapped.
            capped = [verdict for verdict in self._judge().verdicts() if verdict.coverage.is_capped]
            permissions = [each for verdict in capped for each in verdict.obstacles if isinstance(each, ConfigChange)]
            editor.edit(filter(may_make, permissions))

        after = self._judge()
        print_report(after, applied=True)
        editor.conclude()
        if any(isinstance(change, Bridge) and change.may_log_in for change in editor.done):
            print(_LOGIN_NOTE)
        if editor.done:
            print("`mcpcap init --undo` takes the changes out. Run it before you uninstall mcpcap.")
        return 1 if editor.failures or after.survey.unreadable else 0

    def _judge(self) -> Judge:
        """It reads the rules and the configs as they are now."""
        named = _targets(self.targets)
        clients = [client for client in CLIENTS if client in named or not named]
        survey = Survey(Places.here(), clients, _files(named))
        return Judge(load_rules(self.rules_file), survey, self.options, bridging=self.bridging)

    def _write_host_files(self) -> None:
        """For the servers that need the proxy. A bridge decrypts nothing, so its host needs no file."""
        judge = self._judge()
        urls = {}
        for verdict in judge.verdicts():
            url, server = verdict.url, verdict.server
            if url and server.url_field and not verdict.fix and (server.client.programs or url.is_loopback):
                urls[url.server_key] = url
        for url in urls.values():
            print(*write_host_file(url, judge.rules, host_folder(self.rules_file), judge.survey.places), sep="\n")


def undo(words: list[str]) -> int:
    """Needs no rules, so that it works whatever else is broken."""
    places = Places.here()
    with _open_journal() as journal:
        recorded = {file for change in journal.changes for file in (change.file, change.server_file)}
        named = _targets(words, recorded)
        follow_moves(journal, places, _files(named))
        chosen = [change for change in journal.changes if not named or _concerns(change, named)]
        # The record of a file that is missing stays for when it turns up, unless the user names that file.
        missing = [file for file in missing_files(journal) if file not in named]
        editor = _Editor(places, journal.undo, prefix="undid: ")
        editor.edit(change for change in chosen if change.file not in missing)

    for file in missing:
        if any(change.file == file for change in chosen):
            print(f"Could not find {places.short(file)}, so its record stays.")
            print("  If it has moved, run `mcpcap init --undo` in its new folder.")
            print(f"  If it has been deleted, drop the record: {escaped(typed('init', '--undo', str(file)))}")
    if not named:
        for server in Survey(places).servers:
            if find_wrapper(server.command) and server.file not in editor.failures:
                where = f"{printable(server.name)} in {places.short(server.file)}"
                print(f"Left {where}, which starts through mcpcap: `init --apply` has no record of it.")
    editor.conclude()
    if any(isinstance(change, Bridge) and change.may_log_in for change in editor.done):
        print("Any tokens that mcp-remote was given are still in ~/.mcp-auth.")
    return 1 if editor.failures else 0


class _Editor:
    """Makes or undoes changes file by file, and says what happened. One bad file doesn't stop the others."""

    def __init__(
        self, places: Places, act: Callable[[Path, list[ConfigChange]], list[ConfigChange]], prefix: str = ""
    ) -> None:
        self._places = places
        self._act = act
        self._prefix = prefix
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
            lines = [f"  {printable(change.server)}: {self._prefix}{change.describe()}" for change in done]
            for line in dict.fromkeys(lines):
                print(escaped(line))

    def conclude(self) -> None:
        for file, cause in self.failures.items():
            print(f"Could NOT change {self._places.short(file)}: {cause}.")
        clients = ", ".join(dict.fromkeys(change.client for change in self.done))
        print(f"Restart {clients}." if clients else "No config was changed.")


@contextmanager
def _open_journal() -> Iterator[Journal]:
    """Waits for any other `init`, since each would save the journal without the other's records."""
    # In one place whatever `--rules` says, so that a plain `--undo` finds everything.
    path = rules_path(None).with_name("applied.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.with_suffix(".lock"), "ab", opener=private) as lock:
        if not try_lock(lock.fileno()):
            print("mcpcap: waiting for another `mcpcap init` to finish", file=sys.stderr, flush=True)
            while not try_lock(lock.fileno()):
                time.sleep(0.05)
        yield Journal(path)


def _targets(words: list[str], recorded: Collection[Path] = ()) -> list[_Target]:
    """What the user has named. A file must exist, or be `recorded`. Raises StartupError."""
    targets: list[_Target] = []
    for word in words:
        file = Path(os.path.abspath(os.path.expanduser(word)))
        if client := _client_called(word):
            targets.append(client)
        elif os.path.isfile(file) or file in recorded:
            targets.append(file)
        else:
            names = ", ".join(client.short_name for client in CLIENTS)
            raise StartupError(f"{printable(word)} is neither a file nor one of these clients: {names}", EXIT_USAGE)
    return targets


def _client_called(word: str) -> KnownClient | None:
    def bare(name: str) -> str:
        return re.sub(r"[ _-]", "", name.lower())

    for client in CLIENTS:
        if bare(word) in map(bare, (client.name, *client.programs)):
            return client
    return None


def _files(targets: list[_Target]) -> list[Path]:
    return [target for target in targets if isinstance(target, Path)]


def _concerns(change: ConfigChange, targets: list[_Target]) -> bool:
    files = {os.path.realpath(change.file), os.path.realpath(change.server_file)}
    if any(os.path.realpath(file) in files for file in _files(targets)):
        return True
    return any(isinstance(target, KnownClient) and target.name == change.client for target in targets)
