"""The imports are as docs/architecture.md says, and a type's name means one thing."""

import ast
import re
from collections import Counter

from tests.support.processes import REPO

PACKAGE = REPO / "addon" / "mcpcap"
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
PAGE = (REPO / "docs" / "architecture.md").read_text(encoding="utf-8")


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_each_package_imports_what_the_table_says_and_only_from_below():
    table = re.findall(r"^\| `(\w+)(?:/|\.py)` \|[^|]*\|([^|]*)\|$", PAGE.partition("Beneath them all")[0], re.M)
    documented = {name: set(re.findall(r"`(\w+)`", imports)) for name, imports in table}
    shared = {"common"}
    found = {}
    for path, tree in TREES.items():
        owner = path.parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imported(tree) if name.startswith("mcpcap.")} - shared - {owner}
        if owner in shared:
            assert not used, path
        elif not owner.startswith("__"):
            found[owner] = found.get(owner, set()) | used
    assert found == documented
    order = list(documented)
    assert all(order.index(below) > order.index(name) for name, imports in documented.items() for below in imports)


def test_only_the_proxy_imports_mitmproxy():
    users = {path.parts[0] for path, tree in TREES.items() if any(n.startswith("mitmproxy") for n in imported(tree))}
    assert users == {"proxy"}


def test_no_type_name_is_defined_twice():
    nodes = [node for tree in TREES.values() for node in tree.body]
    names = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    names += [node.name.id for node in nodes if isinstance(node, ast.TypeAlias)]
    assert [name for name, times in Counter(name.lstrip("_") for name in names).items() if times > 1] == []
