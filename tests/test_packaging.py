"""Installed outside the checkout, the command caps a real server's result. Nothing is downloaded."""

import asyncio
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from mcpcap.cli.version import build_id
from tests.support.build_log import FIRST_LINE, LAST_LINE
from tests.support.processes import REPO, Service, clean_environment, free_port
from tests.support.sdk import SDK_PATHS, SDK_SERVER, call_tool, sdk_client, sdk_service


def wheel(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=REPO, check=True)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    source = folder / "source"
    shutil.copytree(REPO / "addon", source / "addon")
    for name in ("pyproject.toml", "README.md", "LICENSE", "rules.yaml", ".gitignore"):
        shutil.copy(REPO / name, source)
    for step in ("init -q", "add .", "-c user.name=tests -c user.email=tests@localhost commit -qm snapshot"):
        subprocess.run(["git", *step.split()], cwd=source, env=clean_environment(folder), check=True)
    return f"git+{source.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def installed(request, tmp_path_factory):
    """The command, in a new environment that borrows the dependencies of this one."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder / "env")
    paths = sysconfig.get_paths("venv", {"base": folder / "env", "platbase": folder / "env"})
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--disable-pip-version-check"]
    install = [Path(paths["scripts"], "python"), "-m", "pip", "install", "-q", *offline, request.param(folder)]
    subprocess.run(install, cwd=folder, env=clean_environment(folder, PYTHONPATH=""), check=True)
    return str(Path(paths["scripts"], "mcpcap"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with sdk_service(tmp_path_factory.mktemp("server")) as server:
        yield server


async def assert_capped_and_readable(connecting):
    async with connecting as client:
        (reader,) = [tool.name for tool in (await client.list_tools()).tools if tool.name.startswith("mcpcap_read_")]
        result = await call_tool(client, "get_log", size=1_000_000)
        handle = result["_meta"]["mcpcap/truncated"]["handles"][0]
        found = await call_tool(client, reader, handle=handle, pattern="zebra")
    text = result["content"][0]["text"]
    assert len(text) <= 131072 and text.startswith(FIRST_LINE) and text.endswith(LAST_LINE)
    assert "zebra-4711" in found["content"][0]["text"]


def test_serve(installed, server, tmp_path):
    port = free_port()
    command = [installed, "serve", "-p", port, "--mode", f"reverse:{server.url}"]
    with Service(tmp_path, command, port, {"PYTHONPATH": ""}) as proxy:
        asyncio.run(assert_capped_and_readable(sdk_client(proxy.url + SDK_PATHS["sse"])))


def test_stdio(installed, tmp_path):
    env = clean_environment(tmp_path, PYTHONPATH="")
    parameters = StdioServerParameters(command=installed, args=["stdio", "--", *SDK_SERVER], env=env, cwd=tmp_path)
    asyncio.run(assert_capped_and_readable(Client(parameters)))


def test_it_knows_its_version_and_carries_the_shipped_rules(installed, tmp_path):
    def printed(*arguments):
        env = clean_environment(tmp_path, PYTHONPATH="")
        return subprocess.check_output([installed, *arguments], cwd=tmp_path, env=env, text=True)

    version = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["version"]
    assert printed("--version") == f"mcpcap {version} (build {build_id()})\n"
    explained = printed("check", "https://mcp.example.com/")
    assert "Rule: mcp.*" in explained
    assert str(REPO) not in explained


def test_a_build_of_other_code_has_another_version(tmp_path):
    shutil.copytree(REPO / "addon", tmp_path / "addon")
    shutil.copy(REPO / "rules.yaml", tmp_path)

    def version():
        env = clean_environment(tmp_path, PYTHONPATH=tmp_path / "addon")
        return subprocess.check_output([sys.executable, "-m", "mcpcap", "--version"], env=env, text=True)

    assert build_id() in version()
    with (tmp_path / "addon/mcpcap/common/sizes.py").open("a") as source:
        source.write("\n")
    assert build_id() not in version()
