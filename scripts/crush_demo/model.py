"""A stand-in for a model behind OpenAI's chat API. It follows a script, and refuses a prompt over its window."""

import json
import re

WINDOW_TOKENS = 128_000
BYTES_PER_TOKEN = 4
LOG_BYTES = 5 * 1024**2


class Model:
    """A RawServer handler. It fetches the log, searches it if it came cut, and answers with the line it was after."""

    def __init__(self):
        self.largest_prompt = 0
        """In tokens."""
        self.refused = False

    def __call__(self, exchange):
        tokens = len(exchange.body) // BYTES_PER_TOKEN
        self.largest_prompt = max(self.largest_prompt, tokens)
        if tokens > WINDOW_TOKENS:
            self.refused = True
            message = f"The prompt has {tokens} tokens, and the window is {WINDOW_TOKENS}."
            error = {"message": message, "type": "invalid_request_error", "code": "context_length_exceeded"}
            exchange.respond(json.dumps({"error": error}).encode(), status=400)
            return
        delta = _next_step(exchange.json())
        choices = [{"delta": delta}, {"delta": {}, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}]
        exchange.start(headers={"content-type": "text/event-stream"})
        for choice in choices:
            chunk = {"id": "chat", "object": "chat.completion.chunk", "choices": [{"index": 0, **choice}]}
            exchange.send(f"data: {json.dumps(chunk)}\n\n".encode())
        exchange.send(b"data: [DONE]\n\n")


def _next_step(request):
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    if not tools:
        return {"content": "A title for the session"}
    if not results:
        return _call(tools, "get_log", size=LOG_BYTES)
    if found := re.search(r"the artifact is called \S+", results[-1]):
        return {"content": found[0]}
    # As a model would, it learns of the reader and the handle from the marker alone.
    marker = re.search(r'(mcpcap_read_\w+) \{"handle":"(mcpcap:\w+)"', results[-1])
    if marker and len(results) == 1:
        return _call(tools, marker[1], handle=marker[2], pattern="artifact")
    return {"content": f"I could not find it in: {results[-1][:200]}"}


def _call(tools, wanted, **arguments):
    # crush puts the server's name in front of each tool's.
    name = next((tool for tool in tools if tool.endswith(wanted)), None)
    if name is None:
        return {"content": f"I was given no tool {wanted}."}
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": f"call_{wanted}", "type": "function", "function": function}]}
