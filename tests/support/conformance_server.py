"""The tools, resources and prompts that the conformance suite asks for: `python conformance_server.py PORT`.

It is written with the official Python SDK, which speaks both 2025-11-25 and 2026-07-28.
"""

import base64
import sys
from typing import Annotated

import anyio
import mcp_types as types
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.prompts.base import UserMessage
from mcp.shared.exceptions import MCPError
from pydantic import Field

server = MCPServer("conformance", log_level="ERROR")

# The suite checks that media is there, not that it decodes.
MEDIA = b"some media"
IMAGE = types.ImageContent(type="image", data=base64.b64encode(MEDIA).decode(), mime_type="image/png")
AUDIO = types.AudioContent(type="audio", data=IMAGE.data, mime_type="audio/wav")


def text(words):
    return types.TextContent(type="text", text=words)


def embedded(uri):
    contents = types.TextResourceContents(uri=uri, mime_type="text/plain", text="An embedded resource.")
    return types.EmbeddedResource(type="resource", resource=contents)


def form(**fields):
    return {"type": "object", "properties": fields}


def elicitation(field, kind="string"):
    params = {"message": f"Give a {field}", "requestedSchema": form(**{field: {"type": kind}})}
    return {"method": "elicitation/create", "params": params}


def question(prompt):
    return [types.SamplingMessage(role="user", content=text(prompt))]


SAMPLING = {"method": "sampling/createMessage", "params": {"messages": question("Hello?"), "maxTokens": 50}}
ROOTS = {"method": "roots/list", "params": {}}
CHOICES = [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}]

FIXED_TOOLS = {
    "test_simple_text": [text("This is a simple text response for testing.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Three kinds:"), IMAGE, embedded("test://mixed-content-resource")],
}
FORM_TOOLS = {
    "test_elicitation": form(username={"type": "string"}, email={"type": "string"}),
    "test_elicitation_sep1034_defaults": form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle={"type": "string", "enum": ["a", "b"]},
        titledSingle={"type": "string", "oneOf": CHOICES},
        legacyEnum={"type": "string", "enum": ["a", "b"], "enumNames": ["A", "B"]},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        titledMulti={"type": "array", "items": {"anyOf": CHOICES}},
    ),
}
# What each tool asks for, round by round, before it answers.
ROUND_TOOLS = {
    "elicitation": [{"user_name": elicitation("name")}],
    "sampling": [{"capital_question": SAMPLING}],
    "list_roots": [{"client_roots": ROOTS}],
    "request_state": [{"confirm": elicitation("ok", "boolean")}],
    "tampered_state": [{"confirm": elicitation("ok", "boolean")}],
    "capabilities": [{"greeting": SAMPLING}],
    "multiple_inputs": [{"user_name": elicitation("name"), "greeting": SAMPLING, "client_roots": ROOTS}],
    "multi_round": [{"step1": elicitation("name")}, {"step2": elicitation("color")}],
}


def next_round(rounds, ctx):
    """The request for the input that is still missing, if any is."""
    number = int(ctx.request_state or 0)
    if rounds[number].keys() <= (ctx.input_responses or {}).keys():
        number += 1
    if number < len(rounds):
        return types.InputRequiredResult(input_requests=rounds[number], request_state=str(number))


def fixed_tool(content):
    return lambda: content


def form_tool(schema):
    async def tool(ctx: Context, message: str = "Fill this in") -> str:
        answer = await ctx.session.elicit_form(message, schema, related_request_id=ctx.request_id)
        return f"Elicitation completed: action={answer.action}, content={answer.content}"

    return tool


def round_tool(rounds):
    def tool(ctx: Context) -> str | types.InputRequiredResult:
        return next_round(rounds, ctx) or f"state-ok: {ctx.input_responses}"

    return tool


for name, content in FIXED_TOOLS.items():
    server.add_tool(fixed_tool(content), name, description="Returns fixed content.")
for name, schema in FORM_TOOLS.items():
    server.add_tool(form_tool(schema), name, description="Asks the user to fill in a form.")
for name, rounds in ROUND_TOOLS.items():
    server.add_tool(round_tool(rounds), f"test_input_required_result_{name}", description="Needs more input.")


@server.tool(description="Always fails.")
def test_error_handling() -> str:
    raise ToolError("This tool intentionally returns an error for testing")


@server.tool(description="Logs as it works.")
async def test_tool_with_logging(ctx: Context) -> str:
    for message in "Tool execution started", "Tool processing data", "Tool execution completed":
        await ctx.info(message)
        await anyio.sleep(0.05)
    return "done"


@server.tool(description="Reports its progress.")
async def test_tool_with_progress(ctx: Context) -> str:
    for step in 0, 50, 100:
        await ctx.report_progress(step, 100)
        await anyio.sleep(0.05)
    return "done"


@server.tool(description="Asks the client's model.")
async def test_sampling(prompt: str, ctx: Context) -> str:
    answer = await ctx.session.create_message(question(prompt), max_tokens=100, related_request_id=ctx.request_id)
    return f"LLM response: {answer.content.text}"


@server.tool(description="Needs a capability that the client lacks.")
def test_missing_capability() -> str:
    data = {"requiredCapabilities": {"sampling": {}}}
    raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "This tool needs sampling", data)


@server.tool(description="Has an argument that is repeated in a header.")
def test_header(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool(description="Says that the tools have changed.")
async def test_trigger_tool_change(ctx: Context) -> None:
    await ctx.notify_tools_changed()


@server.tool(description="Says that the prompts have changed.")
async def test_trigger_prompt_change(ctx: Context) -> None:
    await ctx.notify_prompts_changed()


@server.resource("test://static-text", description="Some text.")
def static_text() -> str:
    return "This is the content of the static text resource."


@server.resource("test://static-binary", description="Some bytes.", mime_type="image/png")
def static_binary() -> bytes:
    return MEDIA


@server.resource("test://template/{id}/data", description="Data by id.")
def templated(id: str) -> str:
    return f"Data for ID: {id}"


@server.prompt(description="No arguments.")
def test_simple_prompt():
    return "This is a simple prompt for testing."


@server.prompt(description="Two arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@server.prompt(description="Embeds a resource.")
def test_prompt_with_embedded_resource(resourceUri: str):
    return [UserMessage(embedded(resourceUri))]


@server.prompt(description="Embeds an image.")
def test_prompt_with_image():
    return [UserMessage(IMAGE)]


@server.prompt(description="Needs more input.")
def test_input_required_result_prompt(ctx: Context):
    return next_round([{"user_context": elicitation("context")}], ctx) or "A prompt with context."


@server.completion()
async def complete(ref, argument, context):
    return types.Completion(values=[argument.value + "is"])


async def acknowledge(ctx, params):
    return types.EmptyResult()


# MCPServer has no decorator for these requests of 2025-11-25.
for method in "logging/setLevel", "resources/subscribe", "resources/unsubscribe":
    server._lowlevel_server.add_request_handler(method, types.RequestParams, acknowledge)

if __name__ == "__main__":
    app = server.streamable_http_app()
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error", timeout_graceful_shutdown=1)
