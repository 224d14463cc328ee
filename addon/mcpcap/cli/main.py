"""The `mcpcap` command: arguments in, one subcommand run, and any failure as one line.

Each subcommand imports its code when it runs. A client starts `mcpcap stdio` once for each server, and whatever is
imported at the top of this file delays every one of those servers.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence

from mcpcap.common.printable import escaped, printable
from mcpcap.common.startup import EXIT_USAGE, NO_RULES_FILE, StartupError, drop_output, fail, missing_dependency

# Type checkers take this name to be true. Importing `typing` and `pathlib` would delay a wrapped server by 5 ms.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any, NoReturn

# As shells report them.
EXIT_INTERRUPTED, EXIT_PIPE_CLOSED = 130, 141

type Handler = Callable[[argparse.Namespace], int]

_EXAMPLES = """\
mcpcap init --apply            cap the stdio servers in your clients' configs
mcpcap init --undo             take those changes out again
mcpcap run -- claude           run a client with its remote servers capped
mcpcap stdio -- ./server       cap a stdio server: put this in the client's config
mcpcap serve --mode reverse:http://127.0.0.1:3000
                               stand in for one HTTP server, at 127.0.0.1:8080
mcpcap COMMAND --help          more about one command"""


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows isn't UTF-8, and names and paths may be in any script.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse(argv)
    try:
        handler: Handler = arguments.handler
        status = handler(arguments)
        sys.stdout.flush()
        return status
    except StartupError as error:
        return fail(str(error), error.status)
    except ModuleNotFoundError as error:
        return fail(missing_dependency(error))
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        drop_output()
        return EXIT_PIPE_CLOSED
    except OSError as error:
        return fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _settings(arguments: argparse.Namespace) -> list[str]:
    given = {"mcpcap_rules": arguments.rules, "mcpcap_store": arguments.store}
    return [f"{name}={value}" for name, value in given.items() if value]


def _rules(arguments: argparse.Namespace) -> Path:
    from mcpcap.runtime.runtime import rules_path

    return rules_path(arguments.rules)


def _note_missing_rules(arguments: argparse.Namespace) -> None:
    if arguments.rules and not (rules := _rules(arguments)).exists():
        print(f"mcpcap: rules {escaped(str(rules))} {NO_RULES_FILE}", file=sys.stderr)


def _store(arguments: argparse.Namespace) -> Path:
    from mcpcap.runtime.runtime import store_path

    return store_path(arguments.store)


def _options(arguments: argparse.Namespace) -> tuple[str, ...]:
    """What another command needs in order to share these rules and this store, from any folder."""
    rules = ("--rules", str(_rules(arguments))) if arguments.rules else ()
    return rules + (("--store", str(_store(arguments))) if arguments.store else ())


def _serve(arguments: argparse.Namespace) -> int:
    from mcpcap.proxy import master

    master.serve([f"--set={setting}" for setting in _settings(arguments)] + arguments.unknown)
    return 0


def _run(arguments: argparse.Namespace) -> int:
    from mcpcap.cli.run.command import run

    return run(_settings(arguments) + arguments.set, arguments.command)


def _stdio(arguments: argparse.Namespace) -> int:
    from mcpcap.process.child import Child

    # The server starts first, and the rest of mcpcap loads while it does.
    if arguments.bridge:
        from mcpcap.process import mcp_remote

        server = mcp_remote.start(arguments.command, headers=arguments.header, bearer=arguments.bearer, ca=arguments.ca)
    else:
        server = Child(arguments.command, os.environ, piped=True)

    from mcpcap.stdio import wrapper

    _note_missing_rules(arguments)
    rules, store = _rules(arguments), _store(arguments)
    return wrapper.serve(server, arguments.name, arguments.command, rules, store, is_bridge=arguments.bridge)


def _init(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import init

    if arguments.undo and arguments.bridge:
        arguments.parser.error("--undo takes the bridges out too, with no --bridge")
    if arguments.undo:
        return init.undo(arguments.targets)
    setup = init.Setup(
        rules_file=_rules(arguments), options=_options(arguments), targets=arguments.targets, bridging=arguments.bridge
    )
    return setup.apply() if arguments.apply else setup.plan()


def _check(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import check, explain

    _note_missing_rules(arguments)
    if arguments.server is None:
        return check.run(_rules(arguments), _options(arguments))
    return explain.run(_rules(arguments), _options(arguments), arguments.server, arguments.tool)


def _log(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import log

    return log.run(_store(arguments), arguments.json)


def _show(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import show

    return show.show(_store(arguments), _rules(arguments), arguments.handle)


def _preview(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import preview

    _note_missing_rules(arguments)
    return preview.run(
        arguments.source,
        rules_file=_rules(arguments),
        store_folder=_store(arguments),
        server=arguments.server,
        tool=arguments.tool,
        client=arguments.client,
    )


def _purge(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import show

    return show.purge(_store(arguments))


def _stats(arguments: argparse.Namespace) -> int:
    from mcpcap.cli import stats

    return stats.run(_store(arguments), arguments.json)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        sys.exit(fail(f"{message} (see `{self.prog} --help`)", EXIT_USAGE))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from mcpcap.cli.version import version

        print(version())
        parser.exit()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv, argparse.Namespace(rules=None, store=None, parser=parser))
    if unknown and getattr(arguments, "handler", None) is not _serve:
        arguments.parser.error(f"unknown argument {printable(unknown[0])}")
    if "handler" not in arguments:
        parser.print_help(sys.stderr)
        parser.exit(EXIT_USAGE)
    if "command" in arguments:
        if arguments.command[:1] == ["--"]:
            del arguments.command[0]
        if not (arguments.command and arguments.command[0]):
            arguments.parser.error("name the command to start, after --")
    arguments.unknown = unknown
    return arguments


def _parser() -> argparse.ArgumentParser:
    # Suppressed defaults let these stand before the subcommand as well as after it.
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("--rules", metavar="FILE", help="the rules file (default: ~/.mitmproxy/mcpcap/rules.yaml)")
    common.add_argument("--store", metavar="DIR", help="where originals are kept (default: ~/.mitmproxy/mcpcap/store)")

    def layout(description: str, examples: str) -> dict[str, Any]:
        return {
            "description": description,
            "epilog": "\n  ".join(["examples:", *examples.splitlines()]),
            "formatter_class": argparse.RawDescriptionHelpFormatter,
            "parents": [common],
            "allow_abbrev": False,
        }

    about = "Caps oversized MCP tool results in flight, and keeps what it cuts searchable."
    parser = _Parser("mcpcap", **layout(about, _EXAMPLES))
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, handler: Handler, usage: str, summary: str, *examples: str) -> argparse.ArgumentParser:
        lines = "\n".join(f"mcpcap {name} {example}".rstrip() for example in examples)
        usage = f"mcpcap {name} [--rules FILE] [--store DIR] {usage}"
        sub = commands.add_parser(name, help=summary, usage=usage, **layout(summary, lines))
        sub.set_defaults(handler=handler, parser=sub)
        return sub

    command(
        "serve",
        _serve,
        "[any option of `mitmdump --help`]",
        "start the proxy, on 127.0.0.1:8080 by default",
        "--listen-port 8888",
        "--mode reverse:http://127.0.0.1:3000",
        "--mode upstream:http://proxy.example.com:3128",
    )

    sub = command(
        "run",
        _run,
        "[--set OPTION=VALUE] -- CLIENT...",
        "run a client behind a proxy of its own",
        "-- claude",
        "--rules team.yaml -- python agent.py",
    )
    sub.add_argument("--set", action="append", default=[], metavar="OPTION=VALUE", help="set an option of mitmproxy")
    sub.add_argument("command", nargs=argparse.REMAINDER, metavar="CLIENT", help="the client and its arguments")

    sub = command(
        "stdio",
        _stdio,
        "[--name NAME | --bridge] -- SERVER...",
        "start a stdio server, and cap its results",
        "-- python server.py",
        "--name files -- npx -y @modelcontextprotocol/server-filesystem .",
    )
    sub.add_argument("--name", help="use the rules for stdio:NAME (default: the command's base name)")
    sub.add_argument("--bridge", action="store_true", help="SERVER is mcp-remote: use the rules for its URL")
    sub.add_argument("--header", action="append", default=[], metavar="NAME=VARIABLE", help="for a bridge to send")
    sub.add_argument("--ca", metavar="FILE", help="private CAs for a bridge to trust")
    sub.add_argument("--bearer", metavar="VARIABLE", help="holds a token for a bridge to send")
    sub.add_argument("command", nargs=argparse.REMAINDER, metavar="SERVER", help="the server and its arguments")

    sub = command(
        "init",
        _init,
        "[--apply [--bridge] | --undo] [CLIENT or FILE...]",
        "find the servers in your clients' configs, and set mcpcap up for them",
        "",
        "--apply",
        "--apply codex .mcp.json",
        "--apply --bridge cursor",
        "--undo",
    )
    action = sub.add_mutually_exclusive_group()
    action.add_argument("--apply", action="store_true", help="make the changes; in a shared file, only if it is named")
    action.add_argument("--undo", action="store_true", help="take them out, and leave what you have changed since")
    sub.add_argument("--bridge", action="store_true", help="also cap remote servers with no proxy, through mcp-remote")
    sub.add_argument("targets", nargs="*", metavar="CLIENT or FILE", help="only these (default: every client)")

    sub = command(
        "check",
        _check,
        "[NAME [TOOL]]",
        "validate the rules, and say which servers are capped",
        "",
        "files read_file",
        "https://mcp.example.com/mcp get_log",
    )
    sub.add_argument("server", nargs="?", metavar="NAME", help="or a URL or stdio:NAME: print that server's limit")
    sub.add_argument("tool", nargs="?", metavar="TOOL", help="and for this tool of it")

    sub = command("log", _log, "[--json]", "list the latest cuts, with their limits and handles", "", "--json")
    sub.add_argument("--json", action="store_true", help="print all that is kept, as JSON")

    sub = command("show", _show, "HANDLE | --last", "print the original of a cut result", "--last | less")
    which = sub.add_mutually_exclusive_group(required=True)
    which.add_argument("handle", nargs="?", metavar="HANDLE", help="from a marker, or from `mcpcap log`")
    which.add_argument("--last", action="store_true", help="that of the latest cut")

    sub = command(
        "preview",
        _preview,
        "[--client NAME] [--server SERVER] [--tool TOOL] FILE or HANDLE",
        "print what a model would be shown of a file or an original",
        "build.log",
        "mcpcap:k3x9... --client claude-code",
        "- --server https://ci.example.com/mcp --tool get_log",
    )
    sub.add_argument("source", metavar="FILE or HANDLE", help="the text of a tool's result; - is standard input")
    sub.add_argument("--client", metavar="NAME", help="apply this client's limits, by its name in the rules")
    sub.add_argument("--server", default="preview", help="apply the rules of this URL, or of this stdio server")
    sub.add_argument("--tool", help="and of this tool")

    command("purge", _purge, "", "delete all stored originals, and the log of cuts", "")

    sub = command("stats", _stats, "[--json]", "show calls, cuts and bytes saved, by server and tool", "", "--json")
    sub.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return parser
