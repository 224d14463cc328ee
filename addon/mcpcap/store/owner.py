"""Who may read an original through a proxy that serves several people.

Each original has a record of who fetched it. The record holds only digests, which the original's name salts, so it
gives away no credential, and doesn't show which originals are one person's. What was fetched on one user's machine has
an empty record, and opens for no caller of such a proxy, even one that shares the store.
"""

import hmac
import json
import logging
from pathlib import Path

from mcpcap.common.caller import Caller
from mcpcap.common.printable import printable
from mcpcap.store import files

logger = logging.getLogger("mcpcap")


def write_record(original: Path, owner: Caller | None) -> None:
    """This must come before the original appears, and the record must be deleted after it."""
    with open(original.with_suffix(files.OWNER), "xb", opener=files.private) as file:
        if owner is not None:
            record = {
                "server": _digest(original, owner.server),
                "session": _digest(original, owner.session),
                "credentials": {place: _digest(original, secret) for place, secret in owner.credentials.items()},
            }
            file.write(json.dumps(record).encode())


def may_read(original: Path, caller: Caller) -> bool:
    """Whether the server admits the caller now is not decided here: the transport asks the server."""
    try:
        record = json.loads(original.with_suffix(files.OWNER).read_bytes())
    except FileNotFoundError:
        # Earlier releases kept no record. If the original is gone too, both have just been swept.
        return original.exists()
    except ValueError:
        return False
    if record["server"] != _digest(original, caller.server):
        return False
    if caller.session is not None and record["session"] == _digest(original, caller.session):
        return True
    for place, digest in record["credentials"].items():
        if digest != _digest(original, caller.credentials.get(place)):
            logger.warning("mcpcap: did not open an original that was fetched with another %s", printable(place))
            return False
    return True


def _digest(original: Path, secret: str | None) -> str | None:
    if secret is None:
        return None
    return hmac.digest(original.stem.encode(), secret.encode(errors="surrogatepass"), "sha256").hex()
