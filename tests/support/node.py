"""Node and the npm packages that the tests use. `scripts/test` installs them, and puts that Node on PATH."""

import shutil

from tests.support.processes import REPO

NODE_MODULES = REPO / ".tools" / "npm" / "node_modules"


def node_command(script, *arguments):
    """Runs a script with Node. Its `require` finds the packages, given `node_environment()`."""
    if not NODE_MODULES.is_dir():
        raise RuntimeError(f"{NODE_MODULES} is missing: run the tests with scripts/test")
    return [shutil.which("node"), str(script), *map(str, arguments)]


def node_environment():
    return {"NODE_PATH": str(NODE_MODULES)}


def package_command(name, *arguments):
    """Runs a program from the @modelcontextprotocol scope, such as `server-filesystem`."""
    return node_command(NODE_MODULES / "@modelcontextprotocol" / name / "dist" / "index.js", *arguments)
