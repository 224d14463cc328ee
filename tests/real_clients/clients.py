"""How each real client is set up in an empty home, and started against the scripted model.

`install` writes what a user would have: servers, and permission for some of their tools. A server is a command, as a
list, or a URL. All that concerns the model is in `command` and `environment`, so that it can change between runs.
"""

import json
import shutil
from dataclasses import dataclass

from tests.real_clients.apis import ChatCompletions, GenerateContent, Messages, Responses, ToolCall

WINDOW_TOKENS = 128_000


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def entries(servers, remote=lambda url: {"type": "http", "url": url}, **stdio):
    """The form that most clients share."""
    return {
        name: remote(server) if isinstance(server, str) else {**stdio, "command": server[0], "args": server[1:]}
        for name, server in servers.items()
    }


class Client:
    name = None
    api = None
    own_cut = None
    """Matches what the client says when it has cut a result itself."""
    thinking_seconds = 0
    """How long the model takes over a turn."""

    def __repr__(self):
        return self.name

    def search(self, server):
        """The calls that a model must make before it can use this server's tools."""
        return []

    def invoke(self, server, tool, arguments):
        """The call that a model makes to use this tool."""
        return ToolCall(self.tool(server, tool), arguments)

    def prepare(self, home, url):
        """Writes the model's address, for a client that takes it only from a file."""


@dataclass(repr=False)
class ClaudeCode(Client):
    defers_tools: bool = False
    name = "claude"
    api = Messages()
    own_cut = "<persisted-output>|characters truncated"

    def tool(self, server, tool):
        return f"mcp__{server}__{tool}"

    def install(self, home, servers, allowed):
        write(home / ".claude.json", {"mcpServers": entries(servers)})
        write(home / ".claude/settings.json", {"permissions": {"allow": [self.tool(*each) for each in allowed]}})

    def command(self, url):
        return ["claude", "-p", "go", "--permission-mode", "default"]

    def environment(self, url):
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": json.dumps(self.defers_tools),
            "MCP_CONNECTION_NONBLOCKING": "false",
            "MCP_CONNECT_TIMEOUT_MS": "120000",
            "MCP_TIMEOUT": "120000",
        }


@dataclass(repr=False)
class Codex(Client):
    model: str = "gpt-5.5"
    """The one model in its catalogue that calls tools itself. The others do so from scripts."""
    name = "codex"
    api = Responses()
    own_cut = r"…\d+ \w+ truncated…"

    def search(self, server):
        return [ToolCall("tool_search", {"query": f"{server} read"})] if self.model == "gpt-5.5" else []

    def tool(self, server, tool):
        return f"mcp__{server}.{tool}"

    def install(self, home, servers, allowed):
        lines = []
        for name, entry in entries(servers, lambda url: {"url": url}).items():
            entry |= {"required": True, "startup_timeout_sec": 120}
            lines += [f"[mcp_servers.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in entry.items()), ""]
        for server, tool in allowed:
            lines += [f"[mcp_servers.{server}.tools.{tool}]", 'approval_mode = "approve"', ""]
        write(home / ".codex/config.toml", "\n".join(lines))

    def command(self, url):
        settings = [
            f"model={self.model}",
            "model_provider=scripted",
            f'model_providers.scripted={{name="scripted", base_url="{url}/v1", wire_api="responses"}}',
            "check_for_update_on_startup=false",
            "analytics.enabled=false",
            "features.plugins=false",
        ]
        return ["codex", "exec", "--skip-git-repo-check", *(f"--config={setting}" for setting in settings), "go"]

    def environment(self, url):
        return {}


class GeminiCli(Client):
    name = "gemini"
    api = GenerateContent()
    own_cut = "Output too large|Tool output truncated"

    def tool(self, server, tool):
        return f"mcp_{server}_{tool}"

    def install(self, home, servers, allowed):
        settings = {
            "mcpServers": entries(servers),
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        write(home / ".gemini/settings.json", settings)
        rule = '[[rule]]\nmcpName = "{}"\ntoolName = "{}"\ndecision = "allow"\npriority = 100\n'
        write(home / ".gemini/policies/own.toml", "\n".join(rule.format(*each) for each in allowed))

    def command(self, url):
        return ["gemini", "-m", "gemini-2.5-pro", "-p", "go"]

    def environment(self, url):
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}


class Opencode(Client):
    name = "opencode"
    api = ChatCompletions()
    own_cut = "the output was truncated"

    def tool(self, server, tool):
        return f"{server}_{tool}"

    def install(self, home, servers, allowed):
        """It allows every tool unless told otherwise."""
        mcp = {
            name: {"type": "remote", "url": server} if isinstance(server, str) else {"type": "local", "command": server}
            for name, server in servers.items()
        }
        # Without this key, opencode would add it to the file.
        config = {
            "$schema": "https://opencode.ai/config.json",
            "mcp": {n: e | {"timeout": 120_000} for n, e in mcp.items()},
        }
        write(home / ".config/opencode/opencode.json", config)

    def command(self, url):
        return ["opencode", "run", "--title", "test", "go"]

    def environment(self, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"scripted": {}}}
        disabled = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        return {f"OPENCODE_DISABLE_{name}": "1" for name in disabled} | {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"local": provider}, "model": "local/scripted"}),
            # It installs a package for plugins at its first start.
            "npm_config_offline": "true",
        }


class Crush(Client):
    name = "crush"
    api = ChatCompletions()
    # Its calls count as one turn while they follow within a quarter of a second, and no real model is so quick.
    thinking_seconds = 0.3

    def tool(self, server, tool):
        return f"mcp_{server}_{tool}"

    def install(self, home, servers, allowed):
        """`crush run` allows every tool."""
        listed = {"id": "scripted", "name": "scripted", "context_window": WINDOW_TOKENS, "default_max_tokens": 1000}
        provider = {"type": "openai-compat", "base_url": "$MODEL_URL/v1", "api_key": "none", "models": [listed]}
        config = {
            "providers": {"local": provider},
            "models": {size: {"provider": "local", "model": "scripted"} for size in ("large", "small")},
            "mcp": {name: entry | {"timeout": 120} for name, entry in entries(servers, type="stdio").items()},
            "options": {"disable_provider_auto_update": True, "disable_metrics": True},
        }
        write(home / ".config/crush/crush.json", config)

    def command(self, url):
        return ["crush", "run", "--quiet", "go"]

    def environment(self, url):
        return {"MODEL_URL": url}


class Cline(Client):
    name = "cline"
    api = ChatCompletions()
    own_cut = r"\[truncated \d+ chars\]"

    def tool(self, server, tool):
        return f"{server}__{tool}"

    def install(self, home, servers, allowed):
        """With a prompt on its command line, it allows every tool."""
        listed = entries(servers, lambda url: {"type": "streamableHttp", "url": url})
        config = {"mcpServers": {name: entry | {"timeout": 120} for name, entry in listed.items()}}
        write(home / ".cline/data/settings/cline_mcp_settings.json", config)

    def prepare(self, home, url):
        settings = {"provider": "openai-compatible", "apiKey": "none", "model": "scripted", "baseUrl": f"{url}/v1"}
        provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
        config = {"version": 1, "lastUsedProvider": "openai-compatible", "providers": {"openai-compatible": provider}}
        write(home / ".cline/data/settings/providers.json", config)

    def command(self, url):
        return ["cline", "--act", "--auto-approve", "true", "--compaction", "off", "go on"]

    def environment(self, url):
        return {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1", "CLINE_SESSION_BACKEND_MODE": "local"}


@dataclass(repr=False)
class QwenCode(Client):
    code_mode: bool = False
    name = "qwen"
    api = ChatCompletions()
    own_cut = "<persisted-output>|Tool output truncated"

    def tool(self, server, tool):
        return f"mcp__{server}__{tool}"

    def invoke(self, server, tool, arguments):
        """It lists no MCP tool by itself. A model reaches them all through this one."""
        return ToolCall("tool_call", {"name": self.tool(server, tool), "arguments": arguments})

    def install(self, home, servers, allowed):
        settings = {
            "mcpServers": entries(servers, lambda url: {"httpUrl": url}),
            "tools": {"codeModeOnly": self.code_mode},
            "permissions": {"allow": [self.tool(*each) for each in allowed]},
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        write(home / ".qwen/settings.json", settings)

    def command(self, url):
        return ["qwen", "--approval-mode", "default", "-p", "go"]

    def environment(self, url):
        return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none", "OPENAI_MODEL": "scripted"}


@dataclass(repr=False)
class Pi(Client):
    exposure: str = "codemode"
    """By default its model calls tools only from scripts. With `direct`, it may also call them itself."""
    name = "pi"
    api = ChatCompletions()
    own_cut = r"…\d+ \w+ truncated…"

    def tool(self, server, tool):
        return f"mcp__{server}__{tool}"

    def install(self, home, servers, allowed):
        """It allows every tool."""
        listed = {name: entry | {"exposure": self.exposure} for name, entry in entries(servers).items()}
        write(home / ".pi/agent/mcp.json", {"mcpServers": listed})

    def prepare(self, home, url):
        models = [{"id": "scripted"}]
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "none", "models": models}
        write(home / ".pi/agent/models.json", {"providers": {"local": provider}})

    def command(self, url):
        return ["pi", "--provider", "local", "--model", "scripted", "-p", "go"]

    def environment(self, url):
        return {"PI_OFFLINE": "1"}


@dataclass(repr=False)
class Goose(Client):
    code_mode: bool = False
    name = "goose"
    api = ChatCompletions()
    own_cut = "The response returned from the tool call was larger"

    def tool(self, server, tool):
        return f"{server}__{tool}"

    def install(self, home, servers, allowed):
        """It allows every tool unless told otherwise."""
        extensions = {"code_execution": {"type": "platform", "name": "code_execution", "enabled": self.code_mode}}
        for name, server in servers.items():
            if isinstance(server, str):
                entry = {"type": "streamable_http", "uri": server}
            else:
                entry = {"type": "stdio", "cmd": server[0], "args": server[1:]}
            extensions[name] = entry | {"name": name, "enabled": True, "timeout": 120}
        write(home / ".config/goose/config.yaml", {"extensions": extensions})

    def command(self, url):
        program = shutil.which("goose-binary-linux-x64") or "goose-binary-linux-arm64"
        return [program, "run", "--no-session", "--text", "go"]

    def environment(self, url):
        model = {"GOOSE_PROVIDER": "openai", "GOOSE_MODEL": "gpt-4o", "OPENAI_HOST": url, "OPENAI_API_KEY": "none"}
        return model | {"GOOSE_DISABLE_KEYRING": "1", "GOOSE_TELEMETRY_OFF": "1"}


CLIENTS = [ClaudeCode(), Codex(), GeminiCli(), Opencode(), Crush(), Cline(), QwenCode()]
"""Those that mcpcap caps and that `init` knows. pi and goose have tests of their own."""
