"""What a wrapper adds to the start of a server, which users pay for each server whenever they start a client."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from mcpcap.clients.commands import launcher
from scripts.benchmark import slow_server
from scripts.benchmark.checks import require
from scripts.benchmark.client import StdioClient
from scripts.benchmark.measure import medians
from scripts.benchmark.report import Figure, Row
from scripts.benchmark.rig import PEER, PEER_ENV
from tests.support.processes import clean_environment


def startup(bench: Any) -> Iterator[tuple[str, Callable[[str], Row]]]:
    """Time added to the start of a stdio server"""
    yield f"{slow_server.START_SECONDS} s", partial(_startup, bench)


def _startup(bench: Any, label: str) -> Row:
    # An installed package has its bytecode.
    environment = clean_environment(bench.rig.folder, PYTHONDONTWRITEBYTECODE="", **PEER_ENV)

    def seconds_to_tool_list(wrapper: list[str]) -> float:
        began = time.monotonic()
        with closing(StdioClient([*wrapper, sys.executable, "-P", slow_server.__file__], environment)) as client:
            reply = client.list_tools()
        require(reply.result["tools"][0]["name"] == "fetch", "the server's tool is not listed")
        return reply.ended - began

    wrappers = {"direct": [], "mcpcap": [*launcher(), "stdio", "--"]}
    if "fastmcp" in bench.contenders:
        wrappers["fastmcp"] = [bench.rig.peer_python, "-P", PEER, "stdio"]
    times = medians({name: partial(seconds_to_tool_list, words) for name, words in wrappers.items()}, bench.seconds)
    added = {name: seconds - times["direct"] for name, seconds in times.items()}
    figures = {
        "server alone": Figure(times["direct"] * 1000, "ms"),
        "mcpcap adds": Figure(added["mcpcap"] * 1000, "ms"),
    }
    if "fastmcp" in added:
        figures["FastMCP adds"] = Figure(added["fastmcp"] * 1000, "ms")
        figures["÷ FastMCP"] = Figure(added["mcpcap"] / added["fastmcp"], "×", 0.05)
    return Row({"Server takes": label}, figures)
