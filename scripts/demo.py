"""The official Python SDK's client gets a 41 MB log from that SDK's server, without and with mcpcap."""

import argparse
import asyncio
import json
import re
import tempfile
import textwrap
from pathlib import Path

from mcpcap.common.sizes import human
from tests.support.proxy import Proxy
from tests.support.sdk import SDK_PATHS, call_tool, sdk_client, sdk_service

LOG_SIZE = 41 * 1024**2


async def get_log(client):
    """Calls the tool, says how much came back, and returns the text."""
    await client.list_tools()
    result = await call_tool(client, "get_log", size=LOG_SIZE)
    text = result["content"][0]["text"]
    copy = json.dumps(result["structuredContent"], separators=(",", ":"))
    print(f"  get_log returns {human(len(text))} of text, and {human(len(copy))} as structuredContent.")
    return text


def show(lines):
    print()
    for line in lines:
        print(textwrap.fill(line, 110, initial_indent="    ", subsequent_indent="    ", break_long_words=False))
    print()


async def demonstrate(url, proxy):
    print("Without mcpcap")
    async with sdk_client(url) as client:
        await get_log(client)

    print("\nWith mcpcap")
    async with sdk_client(url, proxy) as client:
        lines = (await get_log(client)).splitlines()
        at = next(number for number, line in enumerate(lines) if line.startswith("[... "))
        show([*lines[:2], f"({at - 2} more lines)", lines[at], f"({len(lines) - at - 3} more lines)", *lines[-2:]])

        reader, arguments = re.search(r"(mcpcap_read_\w+) (\{.*?\})", lines[at]).groups()
        arguments = {"handle": json.loads(arguments)["handle"], "pattern": "artifact"}
        await call_tool(client, "take_calls")
        print(f"  The model searches what was cut: {reader} {json.dumps(arguments)}")
        found = await call_tool(client, reader, **arguments)
        show(found["content"][0]["text"].splitlines())
        calls = (await call_tool(client, "take_calls"))["structuredContent"]["result"]
        print(f"  That search made {len(calls)} calls to the server.")


def main():
    argparse.ArgumentParser(prog="scripts/demo", description=__doc__).parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        sdk_service(Path(folder, "server")) as server,
        Proxy(Path(folder, "proxy")) as proxy,
    ):
        asyncio.run(demonstrate(server.url + SDK_PATHS["json"], proxy))


if __name__ == "__main__":
    main()
