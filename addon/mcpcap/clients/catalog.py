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
class Policy:
    """Lists that allow or deny servers by their name, command or URL. mcpcap reads them, and never edits one."""

    files: tuple[str, ...]
    allow: str
    deny: str | None = None
    names_come_last: bool = False
    """Whether a list that has any command allows no stdio server by its name. The same then goes for URLs."""


@dataclass(frozen=True)
class SandboxSetting:
    """A setting that puts a stdio server in a sandbox or on another machine, when it is on."""

    keys: Keys
    files: tuple[str, ...] = ()
    """With none, it is a field of the server."""
    variable: str | None = None
    """An environment variable that overrules the files."""


@dataclass(frozen=True, kw_only=True)
class StdioForm:
    """How a client's config spells a stdio server. A bridge is written in this form."""

    type: str = "stdio"
    env: str = "env"
    command_is_list: bool = False
    start_timeout: tuple[str, int] | None = None
    """A field and its value, where the default leaves too little time to fetch the bridge and log in."""
    inherited_variables: str | None = None
    """The field that lists the variables which a server inherits, if it inherits hardly any by default."""


@dataclass(frozen=True, kw_only=True)
class KnownClient:
    name: str
    reports_as: str | None = None
    """The name that it gives in MCP, which is its key under `clients` in the rules."""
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
    stdio_form: StdioForm = StdioForm()
    policies: tuple[Policy, ...] = ()
    sandboxes: tuple[SandboxSetting, ...] = ()
    permits: tuple[Permit, ...] = ()
    reader_note: str | None = None
    """For a client in which only the user can allow the reader."""
    max_tools: int | None = None
    """A limit on the tools of all servers together that the client doesn't work around. Each reader counts."""

    @property
    def short_name(self) -> str:
        """For the command line."""
        return self.name.lower().replace(" ", "-")

    @property
    def is_for_run(self) -> bool:
        """Whether `mcpcap run` can start it. The others are led to a bridge for their remote servers."""
        return bool(self.programs) and not self.editor


_ASKS = "If it asks about a tool whose name starts with mcpcap_read_, allow that for good."
_CLAUDE = "$CLAUDE_CONFIG_DIR/.claude.json or ~/.claude.json"
_CLAUDE_SETTINGS = (
    "$CLAUDE_CONFIG_DIR/settings.json or ~/.claude/settings.json",
    "<project>/.claude/settings{,.local}.json",
    "<system>/{claude-code,ClaudeCode}/managed-settings.json",
)
_CLAUDE_POLICY = Policy(
    files=(
        *_CLAUDE_SETTINGS,
        "<system>/{claude-code,ClaudeCode}/managed-settings.d/*.json",
        "$CLAUDE_CONFIG_DIR/remote-settings.json or ~/.claude/remote-settings.json",
    ),
    allow="allowedMcpServers",
    deny="deniedMcpServers",
    names_come_last=True,
)
_COPILOT_POLICY = Policy(
    files=("<system>/{github-copilot,GitHubCopilot}/managed-settings.json",),
    allow="allowedMcpServers",
    deny="deniedMcpServers",
)
_VS_CODE_POLICIES = (
    _COPILOT_POLICY,
    Policy(files=("<system>/vscode/policy.json",), allow="ChatAllowedMcpServers", deny="ChatDeniedMcpServers"),
    Policy(
        files=("<apps>/Code{ - Insiders,}/User/settings.json",),
        allow="chat.mcp.allowedServers",
        deny="chat.mcp.deniedServers",
    ),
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


def _in_editors(file: str) -> tuple[str, ...]:
    """A file in an extension's storage, in each editor that runs VS Code's extensions."""
    return (
        f"~/.{{cursor,vscode}}-server/data/User/globalStorage/{file}",
        f"<apps>/{{Cursor,Windsurf,VSCodium,Code - Insiders,Code}}/User/globalStorage/{file}",
    )


CLIENTS = (
    KnownClient(
        name="Claude Code",
        reports_as="claude-code",
        programs=("claude",),
        files=(_CLAUDE, "<parents>/.mcp.json", "<system>/{claude-code,ClaudeCode}/managed-mcp.json"),
        switched_off=(
            (_CLAUDE, ("projects", "{project}", "disabledMcpServers")),
            *((file, ("disabledMcpjsonServers",)) for file in _CLAUDE_SETTINGS),
        ),
        variables=variables.BRACED,
        proxies_loopback=True,
        policies=(_CLAUDE_POLICY,),
        permits=(
            Permit(("permissions", "allow"), "mcp__{plain}__{reader}", _CLAUDE_SETTINGS, denials=("deny", "ask")),
        ),
    ),
    KnownClient(
        name="Claude Desktop",
        reports_as="claude-ai",
        # The Windows installer makes an MSIX package, which has its own copy of AppData.
        files=(
            "<apps>/Claude/claude_desktop_config.json",
            "<data>/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        ),
        reader_note=_ASKS,
    ),
    KnownClient(
        name="Cline",
        reports_as="@cline/core",
        files=(
            *_in_editors("saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
            "$CLINE_MCP_SETTINGS_PATH or $CLINE_DATA_DIR/settings/cline_mcp_settings.json"
            " or $CLINE_DIR/data/settings/cline_mcp_settings.json or ~/.cline/data/settings/cline_mcp_settings.json",
        ),
        variables=variables.EDITOR,
        permits=(Permit(("autoApprove",)),),
    ),
    KnownClient(
        name="Codex",
        reports_as="codex-mcp-client",
        programs=("codex",),
        files=(
            "<system>/codex/config.toml",
            "$CODEX_HOME/config.toml or ~/.codex/config.toml",
            "<project>/.codex/config.toml",
        ),
        tables=(("mcp_servers",),),
        stdio_form=StdioForm(start_timeout=("startup_timeout_sec", 120), inherited_variables="env_vars"),
        policies=(Policy(files=("<system>/{codex,OpenAI/Codex}/requirements.toml",), allow="mcp_servers"),),
        sandboxes=(SandboxSetting(("experimental_environment",)), SandboxSetting(("environment_id",))),
        merges_fields=True,
        proxies_loopback=True,
        permits=(Permit(("enabled_tools",), only_if_present=True, denials=("disabled_tools",)),),
    ),
    KnownClient(
        name="Copilot CLI",
        reports_as="copilot-cli",
        programs=("copilot",),
        files=("$COPILOT_HOME/mcp-config.json or ~/.copilot/mcp-config.json",),
        policies=(_COPILOT_POLICY,),
        variables=variables.BRACED,
        permits=(Permit(("tools",), only_if_present=True),),
        reader_note=_ASKS,
    ),
    KnownClient(
        name="crush",
        reports_as="crush",
        programs=("crush",),
        files=("<system>/crush/crush.json", *_CRUSH),
        scripts=("$CRUSH_GLOBAL_CONFIG/crushrc or <config>/crush/crushrc", "<project>/{,.}crushrc"),
        tables=(("mcp",),),
        merges_fields=True,
        variables=variables.SHELL,
        expands_args=False,
        stdio_form=StdioForm(start_timeout=("timeout", 120)),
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
        reports_as="gemini-cli-mcp-client",
        programs=("gemini",),
        files=_GEMINI,
        sandboxes=(SandboxSetting(("tools", "sandbox"), _GEMINI, "GEMINI_SANDBOX"),),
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
        reports_as="opencode",
        programs=("opencode",),
        files=_OPENCODE,
        stdio_form=StdioForm(type="local", env="environment", command_is_list=True, start_timeout=("timeout", 120_000)),
        tables=(("mcp",),),
        merges_fields=True,
        variables=variables.OPENCODE,
        proxies_loopback=True,
        permits=(Permit(("permission",), "{plain}_{reader}", _OPENCODE, value="allow"),),
    ),
    KnownClient(
        name="Qwen Code",
        reports_as="qwen-cli-mcp-client",
        programs=("qwen",),
        files=_QWEN,
        borrowed=("<project>/.mcp.json",),
        sandboxes=(SandboxSetting(("tools", "sandbox"), _QWEN, "QWEN_SANDBOX"),),
        switched_off=tuple((file, ("mcp", "excluded")) for file in _QWEN),
        variables=variables.SHELL,
        permits=(
            Permit(("includeTools",), only_if_present=True, denials=("excludeTools",)),
            Permit(("permissions", "allow"), "mcp__{server}__{reader}", _QWEN, denials=("deny", "ask"), waiver="trust"),
        ),
    ),
    KnownClient(
        name="Roo Code",
        reports_as="roo code",
        files=(
            *_in_editors("rooveterinaryinc.roo-cline/settings/mcp_settings.json"),
            "<project>/.roo/mcp.json",
        ),
        variables=variables.EDITOR,
        permits=(Permit(("alwaysAllow",), denials=("disabledTools",)),),
    ),
    # No `max_tools`: from 64 tools on, its chat folds them into groups, so that a request stays within its 128.
    KnownClient(
        name="VS Code",
        reports_as="visual studio code",
        programs=("code", "code-insiders"),
        files=(
            "<apps>/Code{ - Insiders,}/User/profiles/*/{settings,mcp}.json",
            "~/.vscode-server/data/User/{settings,mcp}.json",
            "<apps>/Code{ - Insiders,}/User/{settings,mcp}.json",
            "<project>/.vscode/{settings,mcp}.json",
        ),
        borrowed=("<project>/.mcp.json",),
        policies=_VS_CODE_POLICIES,
        sandboxes=(SandboxSetting(("sandboxEnabled",)),),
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
        reports_as="zed",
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
