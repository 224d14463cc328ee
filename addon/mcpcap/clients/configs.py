"""Find the servers that clients are configured with."""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from mcpcap.clients.catalog import ANY_CLIENT, CLIENTS, KnownClient
from mcpcap.clients.formats import Keys, cause_of, read_config
from mcpcap.clients.places import Places
from mcpcap.common.printable import printable
from mcpcap.protocol.exact import dig

# Where several are set, Gemini CLI takes the first.
URL_FIELDS = ("httpUrl", "url", "serverUrl")


@dataclass(frozen=True)
class ConfiguredServer:
    client: KnownClient
    keys: Keys
    """The way to its entry, which ends in its name."""
    entries: dict[Path, dict[str, Any]]
    """Its fields in each file that has some. There are several only if the client merges them."""
    project: str | None = None
    """The folder, for a server that Claude Code keeps in its user file for one project."""
    applies_here: bool = True
    """False in another project, and for one that a namesake overrides."""
    switched_off: bool = False

    @property
    def name(self) -> str:
        return self.keys[-1]

    @property
    def fields(self) -> dict[str, Any]:
        fields = {key: value for entry in self.entries.values() for key, value in entry.items()}
        return fields | fields["transport"] if self.is_nested else fields

    @property
    def is_nested(self) -> bool:
        """Cline's command writes the command or the URL inside `transport`."""
        return all(isinstance(entry.get("transport"), dict) for entry in self.entries.values())

    @property
    def command_keys(self) -> Keys:
        """The way to the table that holds its command or its URL."""
        return (*self.keys, "transport") if self.is_nested else self.keys

    def files_with(self, *fields: str) -> list[Path]:
        return [file for file, entry in self.entries.items() if any(field in entry for field in fields)]

    @property
    def file(self) -> Path:
        """The one that says how to reach it."""
        files = self.files_with("command", *URL_FIELDS) or list(self.entries)
        return files[-1]

    @property
    def url_field(self) -> str | None:
        fields = self.fields
        if fields.get("type") in ("stdio", "local") and fields.get("command"):
            return None
        for key in URL_FIELDS:
            if fields.get(key) and isinstance(fields[key], str):
                return key
        return None

    @property
    def command(self) -> list[str]:
        """The program and its arguments, with variables as they are written. Empty if there is none."""
        command, arguments = self.fields.get("command"), self.fields.get("args") or []
        if isinstance(command, str) and command.strip():
            command = _words(command)
        if not (command and isinstance(command, list) and isinstance(arguments, list)):
            return []
        return [str(word) for word in command + arguments]

    @property
    def is_one_string(self) -> bool:
        """Whether `command` holds arguments too."""
        command = self.fields.get("command")
        return isinstance(command, str) and len(_words(command)) > 1

    @property
    def variables(self) -> set[str]:
        """The names of the environment variables that its entry sets."""
        env = self.fields.get(self.client.stdio_form.env)
        return set(env) if isinstance(env, dict) else set()

    @property
    def disabled(self) -> bool:
        return self.switched_off or self.fields.get("disabled") is True or self.fields.get("enabled") is False


class ConfigReader(NamedTuple):
    """A client that reads some config."""

    client: KnownClient
    places: Places
    """As from the folder in which it does so."""


class Survey:
    """The servers in the configs of some clients, and in some files that the user has named."""

    def __init__(self, places: Places, clients: Iterable[KnownClient] = CLIENTS, files: Iterable[Path] = ()) -> None:
        self.places = places
        self.servers: list[ConfiguredServer] = []
        self.unreadable: dict[Path, str] = {}
        """Each with the cause."""
        self.skipped: list[tuple[Path, str]] = []
        """Those too, and all else that may hold a server which we can't see."""
        self._configs: dict[Path, dict[str, Any]] = {}
        self._readers: dict[Path, list[ConfigReader]] = {}
        for client in clients:
            for script in filter(os.path.isfile, places.paths(*client.scripts)):
                self.skipped.append((script, "it is a script, and mcpcap runs none"))
            self._add(client, _config_files(client, places))
        for file in files:
            if not any(file in server.entries for server in self.servers):
                self._add_named(file)

    def read(self, file: Path) -> dict[str, Any]:
        """Empty if it is missing or can't be read."""
        if file not in self._configs:
            self._configs[file] = {}
            try:
                self._configs[file] = read_config(file) if os.path.isfile(file) else {}
            except (OSError, ValueError) as error:
                self._give_up(file, cause_of(error))
        return self._configs[file]

    def readers_of(self, file: Path) -> list[ConfigReader]:
        """All the clients that read a file, here or in the file's own project, whether or not they are surveyed."""
        if file not in self._readers:
            self._readers[file] = list(_readers_of(file, self.places))
        return self._readers[file]

    def _add_named(self, file: Path) -> None:
        readers = self.readers_of(file)
        for client, places in readers:
            self._add(client, _config_files(client, places), only=file)
        if not readers:
            self._add(ANY_CLIENT, [file])

    def _give_up(self, file: Path, cause: str) -> None:
        self.unreadable[file] = cause
        self.skipped.append((file, cause))

    def _add(self, client: KnownClient, files: list[Path], only: Path | None = None) -> None:
        for server in _resolved([entry for file in files for entry in self._entries(client, file)]):
            if only and only not in server.entries:
                continue
            server = replace(server, switched_off=self._is_switched_off(server))
            if server.url_field or server.command or server.disabled:
                self.servers.append(server)
            else:
                self.skipped.append((server.file, f"`{printable(server.name)}` has no command or URL"))

    def _entries(self, client: KnownClient, file: Path) -> Iterator[ConfiguredServer]:
        config = self.read(file)
        tables: list[tuple[Keys, str | None]] = [(keys, None) for keys in client.tables]
        if file.name == ".claude.json" and isinstance(config.get("projects"), dict):
            tables += [(("projects", folder, "mcpServers"), folder) for folder in config["projects"]]
        for keys, project in tables:
            table = dig(config, *keys) or {}
            if not isinstance(table, dict):
                self._give_up(file, f"`{keys[-1]}` must map names to their settings")
                continue
            here = project is None or Path(project) in self.places.project_folders
            for name, fields in table.items():
                # A string among them is somebody's comment.
                if isinstance(fields, dict):
                    yield ConfiguredServer(client, (*keys, name), {file: fields}, project, here)

    def _is_switched_off(self, server: ConfiguredServer) -> bool:
        projects = [server.project] if server.project else [each.as_posix() for each in self.places.project_folders]
        for pattern, keys in server.client.switched_off:
            for file, project in itertools.product(self.places.paths(pattern), projects):
                names = dig(self.read(file), *(key.format(project=project) for key in keys))
                if isinstance(names, list) and server.name in names:
                    return True
                # Gemini CLI has a table too, in which it writes the names in lower case.
                if dig(names, server.name.lower(), "enabled") is False:
                    return True
        return False


def _config_files(client: KnownClient, places: Places) -> list[Path]:
    own = [file for file in places.paths(*client.files) if os.path.isfile(file)]
    if not own:
        return []
    return places.paths(*client.borrowed) + own


def _readers_of(file: Path, places: Places) -> Iterator[ConfigReader]:
    for client in CLIENTS:
        for folder in (places.cwd, *file.parents[:3]):
            from_there = replace(places, cwd=folder)
            if file in _config_files(client, from_there):
                yield ConfigReader(client, from_there)
                break


def _resolved(entries: list[ConfiguredServer]) -> list[ConfiguredServer]:
    """The entries, with namesakes merged or marked as overridden. Those still apply in other folders."""
    in_force: dict[str, ConfiguredServer] = {}
    elsewhere = [entry for entry in entries if not entry.applies_here]
    # Claude Code's entries for one project come first in its files, but override all others.
    for entry in sorted((each for each in entries if each.applies_here), key=lambda each: each.project is not None):
        earlier = in_force.get(entry.name)
        if earlier and entry.client.merges_fields:
            entry = replace(entry, entries=earlier.entries | entry.entries)
        elif earlier:
            elsewhere.append(replace(earlier, applies_here=False))
        in_force[entry.name] = entry
    return [*in_force.values(), *elsewhere]


def _words(command: str) -> list[str]:
    """Cursor takes a whole command line as `command`. A path with a space in it is one word."""
    if not re.match(r"[\w.-]+\s|.*\s-", command) or shutil.which(command):
        return [command]
    try:
        return shlex.split(command.replace("\\", "\\\\"))
    except ValueError:
        return command.split()
