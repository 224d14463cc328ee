"""Runs the official MCP conformance suite directly and through mcpcap. Fails if any check differs."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.node import package_command
from tests.support.processes import REPO, Service, clean_environment, free_port
from tests.support.proxy import Proxy

REVISIONS = ["2025-11-25", "2026-07-28"]
SERVER = REPO / "tests" / "support" / "conformance_server.py"


def run_suite(url, revision, folder):
    """Returns how often each (scenario, check, status) came up."""
    folder.mkdir()
    command = package_command("conformance", "server", "--url", url, "--requirements", revision, "--output-dir", folder)
    # Its exit status says whether the server conforms, which is not our question.
    ran = subprocess.run(command, env=clean_environment(folder), capture_output=True, text=True)
    outcomes = Counter()
    for report in folder.glob("*/checks.json"):
        scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", report.parent.name)
        outcomes.update((scenario, check["id"], check["status"]) for check in json.loads(report.read_text()))
    if not any(status == "SUCCESS" for _, _, status in outcomes):
        sys.exit(f"No check passed at {url}, so there is nothing to compare:\n{ran.stdout}{ran.stderr}")
    return outcomes


def summary(outcomes):
    scenarios = {scenario for scenario, _, _ in outcomes}
    failed = {scenario for scenario, _, status in outcomes if status == "FAILURE"}
    statuses = Counter(status for _, _, status in outcomes.elements())
    checks = ", ".join(f"{count} {status.lower()}" for status, count in statuses.most_common())
    return f"{len(scenarios - failed)} of {len(scenarios)} scenarios pass; checks: {checks}"


def compare(revision, server, proxy, folder):
    """Prints both runs and their differences, and returns whether they agree."""
    direct = run_suite(f"{server.url}/mcp", revision, folder / f"direct-{revision}")
    proxied = run_suite(f"{proxy.url}/mcp", revision, folder / f"proxied-{revision}")
    print(f"{revision}\n  direct:  {summary(direct)}\n  proxied: {summary(proxied)}")
    for side, outcomes in ("direct", direct - proxied), ("proxied", proxied - direct):
        for scenario, check, status in sorted(outcomes):
            print(f"  only {side}: {scenario} / {check}: {status}")
    print("  Every check has the same result." if direct == proxied else "  The results DIFFER.", flush=True)
    return direct == proxied


def main():
    parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
    parser.add_argument("--revision", choices=REVISIONS, help="run only this one")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the reports and logs in a new folder under DIR")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    port = free_port()
    with (
        tempfile.TemporaryDirectory(prefix="conformance-", dir=options.keep, delete=not options.keep) as folder,
        Service(Path(folder).absolute(), [sys.executable, SERVER, port], port) as server,
        Proxy(server.folder / "proxy", reverse=server.url) as proxy,
    ):
        revisions = [options.revision] if options.revision else REVISIONS
        agreed = [compare(revision, server, proxy, server.folder) for revision in revisions]
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
