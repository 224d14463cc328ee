"""The official Python SDK at both ends."""

import pytest
from mcp import Client, StdioServerParameters

from tests.e2e.links import stdio_command
from tests.e2e.messages import CAP, KB, MB, assert_cut_log, handle_in, shown_bytes, text_of
from tests.support.build_log import LAST_LINE, MIDDLE_LINE, build_log
from tests.support.processes import PATIENCE, clean_environment
from tests.support.proxy import Proxy
from tests.support.sdk import SDK_PATHS, SDK_SERVER, call_tool, sdk_client

pytestmark = pytest.mark.anyio

HANDSHAKE, STATELESS = "legacy", "2026-07-28"
ROUTES = [
    *((transport, HANDSHAKE) for transport in [*SDK_PATHS, "stdio"]),
    *((transport, STATELESS) for transport in ["json", "sse", "stdio"]),
]


@pytest.fixture(scope="module")
def reverse_proxy(tmp_path_factory, sdk_server):
    with Proxy(tmp_path_factory.mktemp("reverse"), reverse=sdk_server.url) as proxy:
        yield proxy


async def fetch_and_search(client, size):
    """Gets a log, then finds its middle line with one call that the server never sees."""
    log = build_log(size)
    (reader,) = (tool.name for tool in (await client.list_tools()).tools if tool.name.startswith("mcpcap_read_"))
    await call_tool(client, "take_calls")

    result = await call_tool(client, "get_log", size=size)

    assert_cut_log(result, log)
    # The SDK repeats a returned string in structuredContent, and some clients show only that.
    structured = result["structuredContent"]
    assert structured["result"].endswith(LAST_LINE)
    for copy in text_of(result), str(structured):
        assert MIDDLE_LINE not in copy
        assert reader in copy
        found = await call_tool(client, reader, handle=handle_in(copy), pattern="zebra")
        assert MIDDLE_LINE in text_of(found)
    assert (await call_tool(client, "take_calls"))["structuredContent"] == {"result": ["get_log"]}
    return text_of(result)


@pytest.mark.parametrize(("transport", "mode"), ROUTES)
async def test_a_41_mb_log(transport, mode, proxy, sdk_server, tmp_path):
    if transport == "stdio":
        program, *arguments = stdio_command(SDK_SERVER)
        server = StdioServerParameters(command=program, args=arguments, env=clean_environment(tmp_path))
        connection = Client(server, mode=mode, read_timeout_seconds=PATIENCE)
    else:
        connection = sdk_client(sdk_server.url + SDK_PATHS[transport], proxy, mode)

    async with connection as client:
        assert client.protocol_version == ("2025-11-25" if mode == HANDSHAKE else mode)
        text = await fetch_and_search(client, 41 * MB)

        assert (await call_tool(client, "write_file", text=text))["isError"]
        failed = await call_tool(client, "run_build", size=MB)
        assert failed["isError"] and shown_bytes(failed) <= CAP and text_of(failed).endswith(LAST_LINE)
        assert (await call_tool(client, "take_calls"))["structuredContent"] == {"result": ["run_build"]}


@pytest.mark.parametrize(("transport", "mode"), [route for route in ROUTES if route[0] != "stdio"])
async def test_reverse_mode(transport, mode, reverse_proxy):
    async with sdk_client(reverse_proxy.url + SDK_PATHS[transport], mode=mode) as client:
        await fetch_and_search(client, MB)


@pytest.mark.parametrize("mode", [HANDSHAKE, STATELESS])
async def test_all_else_is_as_without_the_proxy(mode, proxy, sdk_server):
    views = []
    for through in None, proxy:
        async with sdk_client(sdk_server.url + SDK_PATHS["sse"], through, mode) as client:
            tools = [(tool.name, tool.description, tool.input_schema) for tool in (await client.list_tools()).tools]
            own_tools = [tool for tool in tools if not tool[0].startswith("mcpcap_read_")]
            views.append((own_tools, await call_tool(client, "get_log", size=60 * KB)))

    direct, proxied = views
    assert proxied == direct
