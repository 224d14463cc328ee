"""npm, pip and apt. Each installs into a folder of its own."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.corpus.compilers import C_MISSPELLING, brotli, gcc_errors
from scripts.corpus.runs import Run, by_kind
from scripts.corpus.workshop import PYTHON, WORK, breaks, run, sample

_WIDE_SLIP = {r"^\} (\w+);$": r"} \1s;"}
_APT_PACKAGES = ["librust-regex-dev", "librust-serde-json-dev", "librust-itertools-dev", "librust-toml-dev"]


def _npm_build(folder: Path, label: str, *flags: str) -> Iterator[Run]:
    """Installs a package whose install script compiles C."""
    sources = sorted(str(path.relative_to(folder)) for path in folder.glob("c/enc/[b-h]*.c"))
    script = " ".join(["gcc -fsyntax-only -Ic/include", *flags, "c/enc/[b-h]*.c"])
    package = {"name": "brotli", "version": "1.1.0", "scripts": {"install": script}}
    (folder / "package.json").write_text(json.dumps(package))
    errors = gcc_errors(folder, "-Ic/include", *sources)
    with tempfile.TemporaryDirectory(dir=WORK / "src") as app:
        Path(app, "package.json").write_text("{}")
        output = run("npm", "install", "--no-audit", folder, cwd=Path(app))
    yield Run(f"npm-build{label}", output, by_kind(errors), len(errors), "npm install")


def _npm_tree() -> Iterator[Run]:
    app = WORK / "src/app"
    app.mkdir(exist_ok=True)
    (app / "package.json").write_text(json.dumps({"name": "app", "dependencies": {"jest": "30.5.2"}}))
    run("npm", "install", "--ignore-scripts", "--no-audit", cwd=app)
    for name in "leven", "graceful-fs", "babel-jest":
        package = app / "node_modules" / name
        away = package.rename(app / "away")
        output = run("npm", "ls", "--all", cwd=app)
        away.rename(package)
        causes = {"missing": [f"missing: {name}@", f"UNMET DEPENDENCY {name}@"]}
        yield Run(f"npm-ls-{name}", output, causes, 1, f"npm ls --all, with {name} deleted")
    lock = json.loads((app / "package-lock.json").read_text())
    stale = WORK / "src/stale"
    stale.mkdir(exist_ok=True)
    shutil.copy(app / "package.json", stale)
    (stale / "package-lock.json").write_text(json.dumps(lock | {"packages": {"": {"name": "app"}}}))
    causes = {"out of step": ["can only install packages when your package.json"], "missing": ["Missing: jest@"]}
    output = run("npm", "ci", "--no-audit", cwd=stale)
    yield Run("npm-ci", output, causes, output.count("Missing: "), "npm ci, with a dependency that isn't locked")


def npm() -> Iterator[Run]:
    folder = brotli()
    wide = breaks([folder / "c/enc/command.h", folder / "c/enc/params.h"], _WIDE_SLIP, seed="npm")
    narrow = breaks(folder.glob("c/enc/[b-h]*.c"), C_MISSPELLING, seed="npm")
    warnings = "-Wall", "-Wpadded", "-Wtraditional-conversion"
    yield from sample(wide, partial(_npm_build, folder, ""), few=0, many=2, tries=4)
    yield from sample(narrow, partial(_npm_build, folder, "-warnings", *warnings), few=2, many=0, tries=3)
    yield from _npm_tree()


def _pip(folder: Path, label: str, *flags: str) -> Iterator[Run]:
    # The build stops at the first file with an error.
    sources = sorted(str(path.relative_to(folder)) for path in folder.glob("c/*/*.c"))
    errors = next(filter(None, (gcc_errors(folder, "-Ic/include", source) for source in sources)), [])
    shutil.rmtree(folder / "bin", ignore_errors=True)
    with tempfile.TemporaryDirectory() as target:
        command = PYTHON, "-m", "pip", "install", "--no-build-isolation", f"--target={target}", *flags, "."
        output = run(*command, cwd=folder, env={"CFLAGS": "-O0 -Wall -Wpadded -Wtraditional-conversion"})
    yield Run(f"pip-brotli{label}", output, by_kind(errors), len(errors), " ".join(["pip install", *flags]))


def pip() -> Iterator[Run]:
    folder = brotli()
    wide = breaks([folder / "c/enc/command.h", folder / "c/enc/params.h"], _WIDE_SLIP, seed="pip")
    narrow = breaks([folder / "c/dec/decode.c", *folder.glob("c/enc/b*.c")], C_MISSPELLING, seed="pip")
    yield from sample(wide + narrow, partial(_pip, folder, ""), few=2, many=2, tries=len(wide) + 3)
    yield from sample(narrow[3:], partial(_pip, folder, "-v", "-v"), few=2, many=0, tries=3)


def _apt_install(packages: list[Path], scratch: Path) -> str:
    """Installs into an empty root, with none of the machine's own settings or hooks."""
    root = scratch / "root"
    for folder in "var/lib/dpkg", "var/log", "empty", "cache/archives/partial", "lists/partial":
        (root / folder).mkdir(parents=True)
    (root / "var/lib/dpkg/status").touch()
    settings = {
        "Dir::Etc": root / "empty",
        "Dir::Etc::parts": root / "empty",
        "Dir::State": root,
        "Dir::State::status": root / "var/lib/dpkg/status",
        "Dir::Cache": root / "cache",
        "Dir::Log": root / "var/log",
    }
    lines = [f'{name} "{value}";' for name, value in settings.items()]
    dpkg = f"--root={root}", f"--log={root}/dpkg.log", "--force-not-root", "--force-unsafe-io"
    lines += [f'DPkg::Options:: "{option}";' for option in dpkg]
    (scratch / "apt.conf").write_text("\n".join(lines) + "\n")
    return run("apt-get", "install", "--yes", *packages, env={"APT_CONFIG": str(scratch / "apt.conf")})


def apt() -> Iterator[Run]:
    """Debian's Rust sources have no install scripts. Some get a file that another package has too."""
    downloads = WORK / "downloads/apt"
    (downloads / "partial").mkdir(parents=True, exist_ok=True)
    (downloads / "status").touch()
    options = f"-oDir::Cache::archives={downloads}", f"-oDir::State::status={downloads}/status"
    run("apt-get", "install", "--yes", "--download-only", "--no-install-recommends", *options, *_APT_PACKAGES)
    packages = sorted(downloads.glob("librust-*.deb"))
    fields = {path: run("dpkg-deb", "--field", path, "Package").strip() for path in packages}
    for label, clashing in ("few0", packages[10:12]), ("few1", packages[25:27]), ("many", packages[3::3]):
        with tempfile.TemporaryDirectory(dir=WORK / "src") as name:
            scratch = Path(name)
            for package in clashing:
                tree = scratch / fields[package]
                run("dpkg-deb", "--raw-extract", package, tree)
                (tree / "usr/share/NOTICE").write_text(fields[package])
                run("dpkg-deb", "-Znone", "--build", tree, scratch / package.name)
            chosen = [scratch / package.name if package in clashing else package for package in packages]
            output = _apt_install(chosen, scratch)
        causes = {"a clash": ["trying to overwrite '/usr/share/NOTICE'"]}
        yield Run(f"apt-{label}", output, causes, len(clashing) - 1, "apt-get install, of packages that share a file")
