"""A `Capper` for the measuring scripts, apart from the user's own rules and store."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mcpcap import Capper


@contextmanager
def capper_with(**settings: object) -> Iterator[Capper]:
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder, "rules.yaml")
        rules.write_text(json.dumps({"defaults": settings}))
        with closing(Capper(rules=rules, store=Path(folder, "store"))) as capper:
            yield capper
