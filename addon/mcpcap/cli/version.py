"""`mcpcap --version`: the release, and which build of it this is."""

import hashlib
from importlib import metadata
from pathlib import Path

from mcpcap.rules.load import shipped_file


def version() -> str:
    try:
        release = metadata.version("mitmproxy-mcpcap")
    except metadata.PackageNotFoundError:
        release = "from a checkout"
    return f"mcpcap {release} (build {build_id()})"


def build_id() -> str:
    """A digest of the code and the shipped rules. People install from git, so one release has many builds."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for file in [shipped_file(), *sorted(package.rglob("*.py"), key=Path.as_posix)]:
        # Read as text, so that a checkout with Windows' line ends is the same build.
        digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:8]
