"""Codex and Claude Code run sessions in a daemon. One that was already running never sees the variables of `run`."""

import json
import re
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from mcpcap.clients.commands import program_name
from mcpcap.clients.places import Places

_ANSWER_SECONDS = 20
_CODEX_NEEDS_DAEMON = ("agents", "queue", "remote-control")
_CLAUDE_SETTINGS = (
    "$CLAUDE_CONFIG_DIR/settings.json or ~/.claude/settings.json",
    "<project>/.claude/settings{,.local}.json",
    "<system>/{claude-code,ClaudeCode}/managed-settings.json",
)
_CLAUDE_ROSTER = "$CLAUDE_CONFIG_DIR/daemon/roster.json or ~/.claude/daemon/roster.json"


class ClientStart(NamedTuple):
    command: list[str]
    caveat: str | None = None
    """What will not be capped after all, and why."""


def launch(command: list[str], address_file: Path, variables: Collection[str], places: Places) -> ClientStart:
    """The command that keeps a client's sessions on the proxy. `address_file` sets `variables` in Claude Code."""
    match program_name(command[0]):
        case "codex":
            return _launch_codex(command)
        case "claude":
            return _launch_claude(command, address_file, variables, places)
    return ClientStart(command)


def _launch_codex(command: list[str]) -> ClientStart:
    program, *arguments = command
    options = _options(arguments)
    # Codex refuses the option if it is given twice.
    if "--no-daemon" in options:
        return ClientStart(command)
    if options & {"--remote", "--cloud"}:
        return ClientStart(command, "this session runs in a server elsewhere, so its results are NOT capped")
    if any(argument in _CODEX_NEEDS_DAEMON for argument in arguments):
        if _ask(program, "app-server", "daemon", "version") is None:
            return ClientStart(command)
        return ClientStart(command, "sessions in the Codex daemon that is already running are NOT capped by this run")
    # An older Codex has neither the daemon nor the option.
    if "--no-daemon" not in (_ask(program, "--help") or ""):
        return ClientStart(command)
    return ClientStart([program, "--no-daemon", *arguments])


def _launch_claude(command: list[str], address_file: Path, variables: Collection[str], places: Places) -> ClientStart:
    program, *arguments = command
    options = _options(arguments)
    # It may be a company's proxy or CA, which we must not displace.
    for file in places.paths(*_CLAUDE_SETTINGS):
        if overridden := sorted(_variables_in(file) & set(variables)):
            cause = f"{places.short(file)} sets {overridden[0]}, which overrides mcpcap's"
            return ClientStart(command, f"{cause}, so remote servers may NOT be capped. Set it in the shell instead")
    if arguments[:1] in (["attach"], ["respawn"]):
        return ClientStart(command, "a background session is capped only if it was started under `mcpcap run`")
    # With an option before it, a subcommand such as `stop` would be taken for a prompt.
    is_subcommand = bool(arguments and re.fullmatch("[a-z][a-z-]*", arguments[0]) and arguments[0] != "agents")
    if options & {"-p", "--print"} or (is_subcommand and not options & {"--bg", "--background"}):
        return ClientStart(command)
    # A second `--settings` would replace the user's own.
    if "--settings" in options:
        if _ask(program, "daemon", "status") is None:
            return ClientStart(command)
        return ClientStart(command, "with your own --settings, sessions in the running daemon are NOT capped")
    if arguments[:1] == ["agents"]:
        return ClientStart([program, "agents", "--settings", str(address_file), *arguments[1:]])
    return ClientStart([program, "--settings", str(address_file), *arguments])


def has_background_session(address_file: Path, places: Places) -> bool:
    """Whether Claude Code's daemon lists a session with these settings. Nothing in its process shows that it has."""
    (roster,) = places.paths(_CLAUDE_ROSTER)
    try:
        listing = roster.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    return json.dumps(str(address_file), ensure_ascii=False) in listing


def _options(arguments: list[str]) -> set[str]:
    return {argument.partition("=")[0] for argument in arguments if argument.startswith("-")}


def _variables_in(settings_file: Path) -> set[str]:
    try:
        return set(json.loads(settings_file.read_bytes())["env"])
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _ask(program: str, *arguments: str) -> str | None:
    """What a client prints for a quick command, or None if that fails."""
    command = [shutil.which(program) or program, *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace")
