"""What the client asks: which calls to expect answers to, under which settings, and which to answer ourselves."""

import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mcpcap.common.caller import Caller
from mcpcap.common.cancellation import Cancellation
from mcpcap.protocol import answers, exact, guard
from mcpcap.protocol.bulk import without_bulk
from mcpcap.protocol.calls import Call, Kind, id_key
from mcpcap.protocol.exact import dig
from mcpcap.protocol.programs import declares_widgets, may_be_script
from mcpcap.protocol.server import Conversation, ListedTool, Server
from mcpcap.rules.settings import Settings
from mcpcap.rules.values import parse_cap

_OVERRIDE = "mcpcap/max_tool_result_bytes"
_CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
_CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_FAMILIES = "tools|resources|prompts|tasks|notifications|completion|logging|server|subscriptions"
_MCP_METHOD = re.compile(rf"initialize|ping|({_FAMILIES})/.+")
# Some encoders escape the slash.
_NAMES_MCP_METHOD = re.compile(rf'"method"\s*+:\s*+"(?:initialize"|ping"|(?:{_FAMILIES})[/\\])'.encode())
# A call ran a shell command if both its tool's name and one of its arguments say so.
_SHELL_TOOL = re.compile(r"bash|shell|terminal|command|cmd|exec|run|process|ssh", re.IGNORECASE)
_SHELL_ARGUMENTS = frozenset(("command", "commands", "cmd", "argv", "command_line", "commandLine", "shell_command"))
_UNLISTED = ListedTool()

type _Answer = Callable[[], bytes]


@dataclass(frozen=True, slots=True)
class OwnCall:
    """A call that mcpcap answers itself, and that the server must not see."""

    call: Call
    message: dict[str, Any]
    work_out_answer: _Answer


@dataclass(slots=True)
class Request:
    """One message from the client, or a batch."""

    messages: list[Any]
    is_batch: bool
    writing_marker: set[int] = field(default_factory=set)
    """The positions of the messages whose arguments would write a marker."""
    calls: list[Call] = field(default_factory=list)
    ours: list[OwnCall] = field(default_factory=list)
    cancelled: list[Hashable] = field(default_factory=list)
    """The keys of the earlier calls that it cancels."""

    def answer_ours(self) -> None:
        """This blocks while the reader works."""
        for own in self.ours:
            try:
                own.call.answer = own.work_out_answer()
            finally:
                own.call.end()

    def with_pings(self) -> bytes:
        """The request with a ping in the place of each of our calls. Our answers then replace the server's.

        This is for when the server has to admit the caller, and for when our answers have to travel among the
        server's: nothing can be put into an idle stream.
        """
        for own in self.ours:
            params = own.message.get("params")
            own.message.clear()
            own.message.update(jsonrpc="2.0", id=own.call.id, method="ping")
            if answers.is_stateless(params):
                # 2026-07-28 has no ping.
                own.message.update(method="server/discover", params={"_meta": dig(params, "_meta")})
        return exact.dumps(self.messages if self.is_batch else self.messages[0])


def parse_request(body: bytes) -> Request | None:
    """None unless the body is JSON-RPC with an MCP method.

    All the work that grows with the arguments is done here, where it touches no shared state and may have a thread.
    """
    # A proxy sees all kinds of JSON, and a search costs far less than a parse.
    if b'"jsonrpc"' not in body or not _NAMES_MCP_METHOD.search(body):
        return None
    value = exact.loads(without_bulk(body))
    messages = value if isinstance(value, list) else [value]
    if not any(map(_is_mcp, messages)):
        return None
    request = Request(messages, is_batch=isinstance(value, list))
    for position, message in enumerate(messages):
        if guard.writes_marker(dig(message, "params", "arguments")):
            request.writing_marker.add(position)
    return request


def _is_mcp(message: Any) -> bool:
    method = dig(message, "method")
    return isinstance(method, str) and _MCP_METHOD.fullmatch(method) is not None and "jsonrpc" in message


def admit(request: Request, conversation: Conversation, caller: Caller | None = None) -> None:
    """Work out the request's calls, and make them pending."""
    for position, message in enumerate(request.messages):
        method, params = dig(message, "method"), dig(message, "params")
        _note_client(method, params, conversation)
        if method == "notifications/cancelled":
            request.cancelled.append(id_key(dig(params, "requestId")))
            conversation.cancel(request.cancelled[-1])
        if not isinstance(method, str) or id_key(message.get("id")) is None:
            continue
        if method == "tools/call":
            writes_marker = position in request.writing_marker
            call, answer = _tool_call(message["id"], params, conversation, caller, writes_marker)
            if answer is not None:
                request.ours.append(OwnCall(call, message, answer))
        else:
            call = _other_call(message["id"], method, params, conversation)
        if call.is_capped and call.settings.max_turn_bytes is not None:
            call.join(conversation.turn())
        request.calls.append(conversation.pending.add(id_key(call.id), call))


def _note_client(method: Any, params: Any, conversation: Conversation) -> None:
    """A client describes itself in the handshake, and from 2026-07-28 on in each request."""
    if method == "initialize":
        client, capabilities = dig(params, "clientInfo"), dig(params, "capabilities")
    else:
        client, capabilities = dig(params, "_meta", _CLIENT_INFO), dig(params, "_meta", _CLIENT_CAPABILITIES)
    if isinstance(name := dig(client, "name"), str):
        conversation.client = name
    if method == "initialize" or capabilities is not None:
        conversation.runs_widgets = declares_widgets(capabilities)


def _other_call(id: Any, method: str, params: Any, conversation: Conversation) -> Call:
    """Any request but `tools/call`."""
    server = conversation.server
    settings = server.rule().settings(None, conversation.client)
    # The A2A protocol has a `tasks/get` too, with other parameters.
    if method in ("tasks/get", "tasks/result") and dig(params, "taskId") is not None:
        began = server.tasks.get(id_key(dig(params, "taskId")))
        if began is None:
            return Call(id, Kind.TOOL, conversation.settings_for_unseen_call())
        return replace(began, id=id)
    if method == "resources/read" and settings.cut_resources and not _is_page(dig(params, "uri")):
        return _resource_call(id, params, settings, server)
    if method == "tools/list":
        return Call(id, Kind.MORE_TOOLS if dig(params, "cursor") else Kind.FIRST_TOOLS, settings)
    if method == "subscriptions/listen":
        return Call(id, Kind.LISTEN, settings)
    return Call(id, Kind.OTHER, settings)


def _is_page(uri: Any) -> bool:
    """A `ui://` page is for the client to render, and no model reads it."""
    return isinstance(uri, str) and uri[:5].lower() == "ui://"


def _resource_call(id: Any, params: Any, settings: Settings, server: Server) -> Call:
    name = "resources/read"
    server.services.stats.call(server.identity.label, name)
    # A resource has no result of its own in which to refuse a bad override, so that is ignored.
    with suppress(ValueError):
        settings = _overridden(settings, dig(params, "_meta"))
    if settings.names_reader and not server.has_listed_tools:
        # Clients ask for no tool list, and so get no reader, from a server that has only resources.
        settings = replace(settings, retrieval="file")
    return Call(id, Kind.RESOURCE, settings, tool=name, can_narrow=False)


def _tool_call(
    id: Any, params: Any, conversation: Conversation, caller: Caller | None, writes_marker: bool
) -> tuple[Call, _Answer | None]:
    """The call, and if it is ours to answer, how to work out the answer."""
    server, client = conversation.server, conversation.client
    name, arguments, meta = dig(params, "name"), dig(params, "arguments"), dig(params, "_meta")
    is_reader = name == server.identity.reader
    tool = name if isinstance(name, str) and not is_reader else None
    rule, listed = server.rule(), server.tools.get(tool or "", _UNLISTED)
    settings = rule.lifted(tool, client, listed.declared_chars)
    if conversation.runs_widgets:
        settings = _sparing_widgets(settings, listed)
    call = Call(id, Kind.TOOL, settings, tool, can_narrow=bool(arguments), ran_command=_runs_command(tool, arguments))
    call.may_begin_task = dig(params, "task") is not None or answers.is_stateless(params)
    try:
        # The reader's pages say where they end, so a script gets them as a model does.
        call.settings = _overridden(settings, meta, spare_scripts=not is_reader)
    except ValueError as cause:
        return call, partial(answers.refusal, id, params, f'mcpcap refused this call: _meta["{_OVERRIDE}"]: {cause}')
    if is_reader:
        call.cancellation = Cancellation()
        conversation.readings.add(id_key(id), call.cancellation)
        return call, partial(answers.read, call, params, server, caller, call.cancellation)
    if writes_marker and not listed.read_only and guard.is_guarded(tool, rule):
        return call, partial(answers.refusal, id, params, guard.REFUSAL)
    server.services.stats.call(server.identity.label, tool or "?")
    return call, None


def _sparing_widgets(settings: Settings, tool: ListedTool) -> Settings:
    """For a client that runs MCP Apps. Any other client may show all of the same result to its model."""
    if not settings.cuts:
        return settings
    if tool.is_for_widgets:
        return settings.with_only_cap(None)
    if tool.has_widget and settings.hides_widget_data:
        return replace(settings, feeds_widget=True, shows_one_copy=True)
    return settings


def _runs_command(tool: str | None, arguments: Any) -> bool:
    has_command = isinstance(arguments, dict) and not _SHELL_ARGUMENTS.isdisjoint(arguments)
    return has_command and _SHELL_TOOL.search(tool or "") is not None


def _overridden(settings: Settings, meta: Any, spare_scripts: bool = True) -> Settings:
    """A program that names a cap gets that cap, and no lower limit of any kind. A client's script gets none."""
    if not settings.cuts:
        return settings
    override = dig(meta, _OVERRIDE)
    if override is not None:
        return settings.with_only_cap(parse_cap(override.text if isinstance(override, exact.Number) else override))
    if spare_scripts and may_be_script(settings, meta):
        return settings.with_only_cap(None)
    return settings
