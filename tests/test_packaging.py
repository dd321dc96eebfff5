"""The root wheel bundles the members, and each member also stands alone."""

import json
import re
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from h2go_core.catalog import registry
from h2go_testkit.drivers import installer_environment
from h2go_testkit.sandbox import OUTSIDE

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "examples" / "claude-session.jsonl"
UV = shutil.which("uv", path=OUTSIDE["PATH"])


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))


MEMBERS = {project(path.parent)["project"]["name"]: path.parent for path in sorted(ROOT.glob("[!.]*/*/pyproject.toml"))}
BUNDLED = {name: project(folder)["project"] for name, folder in MEMBERS.items() if name != "h2go-testkit"}


def test_the_root_declares_exactly_what_its_members_do():
    root = project(ROOT)
    needs, scripts, harnesses = set(), {}, {}
    for member in BUNDLED.values():
        needs.update(member["dependencies"], *member.get("optional-dependencies", {}).values())
        scripts |= member.get("scripts", {})
        harnesses |= member.get("entry-points", {}).get("h2go.harnesses", {})
    assert set(root["project"]["dependencies"]) == {need for need in needs if not need.startswith("h2go-")}
    assert root["project"]["scripts"] == scripts
    assert root["project"]["entry-points"]["h2go.harnesses"] == harnesses
    folders = {f"{MEMBERS[name].relative_to(ROOT).as_posix()}/src/{name.replace('-', '_')}" for name in BUNDLED}
    assert set(root["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) == folders


def test_there_is_one_version(sandbox):
    (version,) = {project(folder)["project"]["version"] for folder in (ROOT, *MEMBERS.values())}
    assert sandbox.run("h2go", "--version").stdout.split()[-1] == version
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_help_imports_nothing_of_the_libraries(sandbox):
    imported = sandbox.run(
        sys.executable, "-X", "importtime", "-c", "from h2go_cli.launch import main; main()", "--help"
    )
    assert "A2B" in imported.stdout
    assert not re.search("h2go_core|msgspec", imported.stderr)


def test_every_module_imports_without_the_posix_only_ones(sandbox):
    program = """
import importlib, pkgutil, sys, mcp.server, filelock, psutil, prompt_toolkit, websockets.sync.client
sys.modules.update(dict.fromkeys(["fcntl", "termios", "pwd", "grp", "resource", "pty", "tty"]))
for name in sys.argv[1:]:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        print(importlib.import_module(module.name).__name__)
"""
    imported = sandbox.run(sys.executable, "-c", program, *(name.replace("-", "_") for name in BUNDLED)).stdout.split()
    assert "h2go_codex.live" in imported


@pytest.fixture
def uv(sandbox, program_cache):
    environment = installer_environment(program_cache / "home")
    environment |= {"UV_TOOL_DIR": str(sandbox.root / "tools"), "UV_TOOL_BIN_DIR": str(sandbox.root / "env" / "bin")}
    return lambda *arguments: sandbox.run(UV, *arguments, env=environment, timeout=600)


@pytest.fixture
def built(uv, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "dist"
    if not folder.exists():
        for place in (ROOT, *MEMBERS.values()):
            uv("build", "--python", sys.executable, "--out-dir", folder, place)
    return lambda name, ending=".whl": next(folder.glob(f"{name.replace('-', '_')}-[0-9]*{ending}"))


@pytest.fixture
def clean(uv, sandbox):
    """Installs into a new environment, and returns its scripts."""

    def install(*requirements):
        uv("venv", "--python", sys.executable, sandbox.root / "env")
        uv("pip", "install", "--python", sandbox.root / "env", *requirements)
        return sandbox.root / "env" / "bin"

    return install


def assert_serves(sandbox, scripts):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    answer = sandbox.run(
        "bash",
        "-c",
        'coproc "$0"; echo "$1" >&${COPROC[1]}; head -1 <&${COPROC[0]}',
        scripts / "crossharness-mcp",
        request,
    )
    assert "tools" in json.loads(answer.stdout)["result"]["capabilities"]


@pytest.mark.installs
@pytest.mark.parametrize("way", ["uv path", "uv git", "uv wheel", "pip path", "pip git", "pip sdist"])
def test_the_repository_installs_as_both_commands(way, uv, clean, built, sandbox, program_cache):
    installer, form = way.split()
    what = {"path": ROOT, "git": f"git+{ROOT.as_uri()}", "wheel": built("h2go"), "sdist": built("h2go", ".tar.gz")}[
        form
    ]
    if installer == "uv":
        uv("tool", "install", "--python", sys.executable, what)
    else:
        environment = installer_environment(program_cache / "home")
        sandbox.run(clean("pip") / "pip", "install", "--no-compile", what, env=environment, timeout=600)
    scripts = sandbox.root / "env" / "bin"
    assert "codex resume" in sandbox.run(scripts / "h2go", "convert", SAMPLE, "--to", "codex", "--dir", ".").stdout
    assert_serves(sandbox, scripts)


@pytest.mark.installs
@pytest.mark.parametrize("name", MEMBERS)
def test_each_wheel_is_complete(name, built):
    with zipfile.ZipFile(built(name)) as wheel:
        files = wheel.namelist()
        metadata = wheel.read(next(file for file in files if file.endswith("METADATA"))).decode()
    assert f"{name.replace('-', '_')}/py.typed" in files
    assert any(file.endswith("licenses/LICENSE") for file in files)
    assert "License-Expression: MIT" in metadata
    assert "```" in metadata, "the README has an example"


@pytest.mark.installs
@pytest.mark.parametrize("name", [name for name in registry.names() if (ROOT / f"packages/h2go-{name}").is_dir()])
def test_a_codec_needs_only_core_and_its_libraries(name, clean, built, sandbox):
    python = clean(built("h2go-core"), built(f"h2go-{name}")) / "python"
    program = f"""
import importlib.metadata, h2go_{name} as codec
from h2go_core import Reply, Session, Text, Turn
if hasattr(codec, "write"):
    codec.write(Session([Turn([Text("ping")], [Reply([Text("pong")])])], directory="/srv/demo"), "session")
print(codec.read("session").turns[0].answer, *(package.name for package in importlib.metadata.distributions()))
"""
    said = {"role": "assistant", "message": {"content": [{"type": "text", "text": "pong"}]}}
    if not registry.load(name).is_writable:  # Cursor's transcript.
        Path("session").write_text(f"{json.dumps(said)}\n")
    answer, *installed = sandbox.run(python, "-c", program).stdout.split()
    assert answer == "pong"
    expected = {"h2go-core", f"h2go-{name}", "msgspec", "psutil", "stringzilla", "xxhash"}
    assert {package for package in installed if "zstd" not in package} == expected


@pytest.mark.installs
def test_the_lowest_versions_that_are_declared_work(clean, sandbox):
    needs = project(ROOT)["project"]["dependencies"]
    scripts = clean(
        "--no-config", "--resolution", "lowest-direct", "-e", ROOT, *needs, "pytest>=9", "hypothesis>=6.100"
    )
    (packages,) = scripts.parent.glob("lib/*/site-packages")
    floor = next(need for need in needs if need.startswith("click")).removeprefix("click>=")
    assert any(packages.glob(f"click-{floor}.0.dist-info"))
    (packages / "testkit.pth").write_text(str(MEMBERS["h2go-testkit"] / "src"))
    # Between them, these use every dependency.
    tests = ["tests/test_commands.py", "apps/cli/tests/test_show.py", "apps/cli/tests/test_finding.py"]
    tests += [f"packages/h2go-codex/tests/test_{name}.py" for name in ("live", "reader", "config")]
    sandbox.run(scripts / "python", "-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests, cwd=ROOT, timeout=900)


@pytest.mark.installs
def test_the_command_works_with_one_codec(clean, built, sandbox):
    scripts = clean(built("h2go-core"), built("h2go-claude"), built("h2go-cli"))
    sandbox.run(scripts / "h2go", "convert", SAMPLE, "--to", "claude", "--dir", ".")
    for command in (["list"], ["show"], ["search", "checkout"], ["doctor"], ["config", "list"]):
        done = sandbox.run(scripts / "h2go", *command)
        assert done.stdout + done.stderr


@pytest.mark.installs
def test_the_server_works_without_the_command(clean, built, sandbox):
    assert_serves(sandbox, clean(built("h2go-core"), built("h2go-claude"), built("crossharness-mcp")))
