"""`mcpcap show` and `mcpcap purge`."""

import re
import shutil
import sys
from pathlib import Path

from mcpcap.common.printable import escaped
from mcpcap.common.sizes import human
from mcpcap.common.startup import drop_output, fail
from mcpcap.rules.load import load_rules
from mcpcap.rules.settings import StoreLimits
from mcpcap.store import cut_log
from mcpcap.store.store import BadHandle, Store

BLOCK = 256 * 1024
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(store_folder: Path, rules_file: Path, handle: str | None) -> int:
    """With no handle, it shows the latest cut's original. Raises RulesError if the rules, which set `ttl`, are bad."""
    limits = load_rules(rules_file).store
    store = Store(store_folder, lambda: limits)
    try:
        print_file(store.find(_latest_handle(store) if handle is None else handle))
    except BrokenPipeError:
        drop_output()  # `| head` has had enough, which is no failure.
    except BadHandle as cause:
        return fail(f"{cause} (store: {escaped(str(store_folder))})")
    except OSError as error:
        return fail(f"can't print the original: {escaped(str(error))}")
    return 0


def _latest_handle(store: Store) -> str:
    entries = cut_log.read(store.home)
    if not entries:
        raise BadHandle("No cut has been logged.")
    if not entries[-1].handles:
        raise BadHandle("The latest cut kept no original. `mcpcap log` has the handles of earlier ones.")
    first, *others = entries[-1].handles
    if others:
        print(f"mcpcap: this is {first}. The same result also has {', '.join(others)}.", file=sys.stderr)
    return first


def purge(store_folder: Path) -> int:
    try:
        count, size = Store(store_folder, StoreLimits).purge()
    except OSError as error:
        return fail(f"can't purge the store: {escaped(str(error))}")
    noun = "original" if count == 1 else "originals"
    print(f"Deleted {count:,} {noun} ({human(size)}) from {escaped(str(store_folder))}")
    return 0


def print_file(path: Path) -> None:
    """Exact bytes for a pipe or a file. On a terminal, a server's control codes are shown and not obeyed."""
    if sys.stdout.isatty():
        with open(path, encoding="utf-8", errors="backslashreplace") as text:
            while block := text.read(BLOCK):
                sys.stdout.write(CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", block))
    else:
        with open(path, "rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer, BLOCK)
    sys.stdout.flush()
