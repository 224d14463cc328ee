"""`mcpcap preview`: what a model would be shown of a text, under today's rules."""

import sys
import tempfile
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from mcpcap.cli.show import print_file
from mcpcap.common.printable import escaped, printable
from mcpcap.common.sizes import human
from mcpcap.common.startup import drop_output, fail
from mcpcap.library import Capper
from mcpcap.rules.load import load_rules
from mcpcap.store.files import HANDLE_PREFIX
from mcpcap.store.store import BadHandle, Store


def run(source: str, *, rules_file: Path, store_folder: Path, server: str, tool: str | None, client: str | None) -> int:
    """`source` is a file, a handle, or `-`. Raises RulesError if the rules are bad, and OSError if it can't be read."""
    rules = load_rules(rules_file)
    if client and not any(fnmatchcase(client.lower(), key) for key in rules.clients):
        return fail(f"the rules have no client {printable(client)}; they have {escaped(', '.join(rules.clients))}")
    try:
        text = _read(source, Store(store_folder, lambda: rules.store)).decode("utf-8-sig", errors="replace")
    except BadHandle as cause:
        return fail(f"{cause} (store: {escaped(str(store_folder))})")

    # With a store of its own, a preview leaves no original behind, and counts in no statistics.
    with tempfile.TemporaryDirectory() as folder:
        try:
            with closing(Capper(rules=rules_file, store=folder, server=server, client=client)) as capper:
                shown = capper.cap(text, tool)
        except ValueError as cause:
            return fail(str(cause))
        output = Path(folder, "preview")
        output.write_bytes(shown.encode())
        try:
            print_file(output)
        except BrokenPipeError:
            drop_output()  # `| head` has had enough, which is no failure.

    before, after = human(len(text.encode())), human(len(shown.encode()))
    outcome = f"{before} would pass whole" if shown == text else f"{before} would be cut to {after}"
    # On a terminal, the text's last line may not have ended.
    separator = "\n" if sys.stdout.isatty() and not shown.endswith("\n") else ""
    print(f"{separator}mcpcap: {outcome}", file=sys.stderr)
    return 0


def _read(source: str, store: Store) -> bytes:
    if source == "-":
        return sys.stdin.buffer.read()
    if source.startswith(HANDLE_PREFIX):
        return store.find(source).read_bytes()
    return Path(source).read_bytes()
