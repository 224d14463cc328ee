"""What differs between clients. To support another, add it to CLIENTS. `Places.paths` explains the file patterns."""

import re
from dataclasses import dataclass

from mcpcap.clients import variables
from mcpcap.clients.formats import Keys


@dataclass(frozen=True)
class Permit:
    """A list that must hold a server's reader, or the client hides it, denies it or asks the user each time."""

    keys: Keys
    entry: str | dict[str, str | int] = "{reader}"
    """With `{reader}`, `{server}`, and `{plain}` for the server's name in letters, digits, `_` and `-`."""
    files: tuple[str, ...] = ()
    """Where the client looks for the list; a new one goes in the first. With none, it is a field of the server."""
    only_if_present: bool = False
    """For a list whose absence allows every tool, or that would replace one which we can't see."""
    denials: tuple[str, ...] = ()
    """Lists beside this one that overrule it."""
    waiver: str | None = None
    """A field of the server that allows all its tools."""
    value: str | None = None
    """Set if it is no list, but maps patterns to decisions, of which the last match counts."""


@dataclass(frozen=True, kw_only=True)
class KnownClient:
    name: str
    programs: tuple[str, ...] = ()
    """Its commands; the first is shown in advice. With none, we know no way to send it through a proxy."""
    files: tuple[str, ...]
    """Its configs. A server in a later one overrides its namesake in an earlier one."""
    borrowed: tuple[str, ...] = ()
    """Another client's configs that it reads too. They count only if it has one of its own."""
    scripts: tuple[str, ...] = ()
    tables: tuple[Keys, ...] = (("mcpServers",),)
    """The keys that lead to the servers."""
    switched_off: tuple[tuple[str, Keys], ...] = ()
    """Files and keys of lists of disabled servers. `{project}` stands for the project's folder."""
    merges_fields: bool = False
    """Whether an override keeps the fields that it doesn't set."""
    variables: re.Pattern[str] | None = None
    expands_args: bool = True
    """Whether `~` and variables mean the same in `args` as in `command`."""
    proxies_loopback: bool = False
    editor: bool = False
    """An editor's command returns at once, which would end the proxy of `mcpcap run`."""
    permits: tuple[Permit, ...] = ()
    reader_note: str | None = None
    """For a client in which only the user can allow the reader."""
    max_tools: int | None = None
    """A limit on the tools of all servers together that the client doesn't work around. Each reader counts."""

    @property
    def short_name(self) -> str:
        """For the command line."""
        return self.name.lower().replace(" ", "-")


_ASKS = "If it asks about a tool whose name starts with mcpcap_read_, allow that for good."
_CLAUDE = "$CLAUDE_CONFIG_DIR/.claude.json or ~/.claude.json"
_CLAUDE_SETTINGS = (
    "$CLAUDE_CONFIG_DIR/settings.json or ~/.claude/settings.json",
    "<project>/.claude/settings{,.local}.json",
    "<system>/{claude-code,ClaudeCode}/managed-settings.json",
)
_CRUSH = (
    "$CRUSH_GLOBAL_CONFIG/crush.json or <config>/crush/crush.json",
    "$CRUSH_GLOBAL_DATA/crush.json or $XDG_DATA_HOME/crush/crush.json or <data>/crush/crush.json",
    "<project>/{crush,.crush,.crush/crush}.json",
)
_GEMINI = (
    "$GEMINI_CLI_SYSTEM_DEFAULTS_PATH or <system>/{gemini-cli,GeminiCli}/system-defaults.json",
    "$GEMINI_CLI_HOME/.gemini/settings.json or ~/.gemini/settings.json",
    "<project>/.gemini/settings.json",
    "$GEMINI_CLI_SYSTEM_SETTINGS_PATH or <system>/{gemini-cli,GeminiCli}/settings.json",
)
_GEMINI_ENABLEMENT = "$GEMINI_CLI_HOME/.gemini/mcp-server-enablement.json or ~/.gemini/mcp-server-enablement.json"
_GEMINI_POLICIES = (
    "$GEMINI_CLI_HOME/.gemini/policies/{mcpcap-readers,*}.toml or ~/.gemini/policies/{mcpcap-readers,*}.toml",
)
_OPENCODE = (
    "<config>/opencode/{config.json,opencode.json,opencode.jsonc}",
    "$OPENCODE_CONFIG",
    "<project>/opencode.json{,c}",
    "<project>/.opencode/opencode.json{,c}",
    "~/.opencode/opencode.json{,c}",
    "$OPENCODE_CONFIG_DIR/opencode.json{,c}",
    "<system>/opencode/opencode.json{,c}",
)
_QWEN = ("$QWEN_HOME/settings.json or ~/.qwen/settings.json", "<project>/.qwen/settings.json")

CLIENTS = (
    KnownClient(
        name="Claude Code",
        programs=("claude",),
        files=(_CLAUDE, "<parents>/.mcp.json", "<system>/{claude-code,ClaudeCode}/managed-mcp.json"),
        switched_off=(
            (_CLAUDE, ("projects", "{project}", "disabledMcpServers")),
            *((file, ("disabledMcpjsonServers",)) for file in _CLAUDE_SETTINGS),
        ),
        variables=variables.BRACED,
        proxies_loopback=True,
        permits=(
            Permit(("permissions", "allow"), "mcp__{plain}__{reader}", _CLAUDE_SETTINGS, denials=("deny", "ask")),
        ),
    ),
    KnownClient(
        name="Claude Desktop",
        # The Windows installer makes an MSIX package, which has its own copy of AppData.
        files=(
            "<apps>/Claude/claude_desktop_config.json",
            "<data>/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ),
        reader_note=_ASKS,
    ),
    KnownClient(
        name="Cline",
        files=(
            "<apps>/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
            "$CLINE_MCP_SETTINGS_PATH or ~/.cline/data/settings/cline_mcp_settings.json",
        ),
        variables=variables.EDITOR,
        permits=(Permit(("autoApprove",)),),
    ),
    KnownClient(
        name="Codex",
        programs=("codex",),
        files=(
            "<system>/codex/config.toml",
            "$CODEX_HOME/config.toml or ~/.codex/config.toml",
            "<project>/.codex/config.toml",
        ),
        tables=(("mcp_servers",),),
        merges_fields=True,
        proxies_loopback=True,
        permits=(Permit(("enabled_tools",), only_if_present=True, denials=("disabled_tools",)),),
    ),
    KnownClient(
        name="Copilot CLI",
        programs=("copilot",),
        files=("$COPILOT_HOME/mcp-config.json or ~/.copilot/mcp-config.json",),
        variables=variables.BRACED,
        permits=(Permit(("tools",), only_if_present=True),),
        reader_note=_ASKS,
    ),
    KnownClient(
        name="crush",
        programs=("crush",),
        files=("<system>/crush/crush.json", *_CRUSH),
        scripts=("$CRUSH_GLOBAL_CONFIG/crushrc or <config>/crush/crushrc", "<project>/{,.}crushrc"),
        tables=(("mcp",),),
        merges_fields=True,
        variables=variables.SHELL,
        expands_args=False,
        permits=(
            Permit(("enabled_tools",), only_if_present=True, denials=("disabled_tools",)),
            Permit(("permissions", "allowed_tools"), "mcp_{server}_{reader}", _CRUSH),
        ),
    ),
    KnownClient(
        name="Cursor",
        programs=("cursor", "cursor-agent"),
        files=("~/.cursor/mcp.json", "<project>/.cursor/mcp.json"),
        variables=variables.EDITOR,
        editor=True,
        permits=(
            Permit(("mcpAllowlist",), "{server}:{reader}", ("~/.cursor/permissions.json",), only_if_present=True),
        ),
        reader_note=f"{_ASKS} A new `mcpAllowlist` would replace the list in the app, so mcpcap starts none.",
    ),
    KnownClient(
        name="Gemini CLI",
        programs=("gemini",),
        files=_GEMINI,
        switched_off=((_GEMINI_ENABLEMENT, ()), *((file, ("mcp", "excluded")) for file in _GEMINI)),
        variables=variables.SHELL,
        proxies_loopback=True,
        permits=(
            Permit(("includeTools",), only_if_present=True, denials=("excludeTools",)),
            Permit(
                ("rule",),
                {"mcpName": "{server}", "toolName": "{reader}", "decision": "allow", "priority": 200},
                _GEMINI_POLICIES,
                waiver="trust",
            ),
        ),
    ),
    KnownClient(
        name="Kiro",
        files=("~/.kiro/settings/mcp.json", "<project>/.kiro/settings/mcp.json"),
        variables=variables.BRACED,
        permits=(Permit(("autoApprove",), denials=("disabledTools",)),),
    ),
    KnownClient(name="LM Studio", files=("~/{.cache/lm-studio,.lmstudio}/mcp.json",), reader_note=_ASKS),
    KnownClient(
        name="opencode",
        programs=("opencode",),
        files=_OPENCODE,
        tables=(("mcp",),),
        merges_fields=True,
        variables=variables.OPENCODE,
        proxies_loopback=True,
        permits=(Permit(("permission",), "{plain}_{reader}", _OPENCODE, value="allow"),),
    ),
    KnownClient(
        name="Qwen Code",
        programs=("qwen",),
        files=_QWEN,
        borrowed=("<project>/.mcp.json",),
        switched_off=tuple((file, ("mcp", "excluded")) for file in _QWEN),
        variables=variables.SHELL,
        permits=(
            Permit(("includeTools",), only_if_present=True, denials=("excludeTools",)),
            Permit(("permissions", "allow"), "mcp__{server}__{reader}", _QWEN, denials=("deny", "ask"), waiver="trust"),
        ),
    ),
    KnownClient(
        name="Roo Code",
        files=(
            "<apps>/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
            "<project>/.roo/mcp.json",
        ),
        variables=variables.EDITOR,
        permits=(Permit(("alwaysAllow",), denials=("disabledTools",)),),
    ),
    # No `max_tools`: from 64 tools on, its chat folds them into groups, so that a request stays within its 128.
    KnownClient(
        name="VS Code",
        programs=("code", "code-insiders"),
        files=(
            "<apps>/Code{ - Insiders,}/User/profiles/*/{settings,mcp}.json",
            "~/.vscode-server/data/User/{settings,mcp}.json",
            "<apps>/Code{ - Insiders,}/User/{settings,mcp}.json",
            "<project>/.vscode/{settings,mcp}.json",
        ),
        borrowed=("<project>/.mcp.json",),
        tables=(("servers",), ("mcp", "servers"), ("mcp.servers",), ("mcpServers",)),
        variables=variables.EDITOR,
        editor=True,
        reader_note=_ASKS,
    ),
    KnownClient(
        name="Windsurf",
        files=("~/.codeium/windsurf/mcp_config.json",),
        variables=variables.EDITOR,
        reader_note=_ASKS,
        max_tools=100,
    ),
    KnownClient(
        name="Zed",
        files=("$APPDATA/Zed/settings.json or <config>/zed/settings.json", "<project>/.zed/settings.json"),
        tables=(("context_servers",),),
        reader_note=_ASKS,
    ),
)

ANY_CLIENT = KnownClient(
    name="the client of this file",
    files=(),
    tables=tuple(dict.fromkeys(keys for client in CLIENTS for keys in client.tables if len(keys) == 1)),
    reader_note=_ASKS,
)
"""For a file that the user names, and that is in no place that we know."""
