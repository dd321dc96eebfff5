"""A harness from another package passes the test kit and joins the commands, with no change to core or the apps."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from h2go_testkit import conversations as make
from h2go_testkit.live import install_parrot

CHECKS = """
from pathlib import Path

from h2go_notebook import Notebook
from h2go_testkit.checks import HarnessChecks


class TestNotebook(HarnessChecks):
    harness = Notebook
    fixtures = sorted(Path(__file__).parent.glob("fixtures/*/*.jsonl"))
    golden = Path(__file__).parent / "golden"
"""
RECORDED = """\
{"type":"notebook","title":"Greeting","directory":"/srv/demo/shop"}
{"type":"page","turn":{"prompt":[{"type":"text","text":"Hello"}],"steps":[]}}
"""


@pytest.fixture
def package(sandbox):
    """The notebook harness, laid out as an installer would leave it."""
    folder = sandbox.root / "outside"
    (info := folder / "h2go_notebook-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: h2go-notebook\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[h2go.harnesses]\nnotebook = h2go_notebook:Notebook\n")
    shutil.copy(Path(__file__).parent / "outside" / "h2go_notebook.py", folder)
    sandbox.set(PYTHONPATH=folder)
    return folder


@pytest.fixture
def run_checks(package, sandbox):
    (package / "tests" / "fixtures" / "1.0").mkdir(parents=True)
    (package / "tests" / "fixtures" / "1.0" / "greeting.jsonl").write_text(RECORDED)
    (package / "tests" / "test_checks.py").write_text(CHECKS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "h2go_testkit.plugin", "--accept"]
    return lambda *options: sandbox.run(*command, *options, cwd=package, check=False)


def test_it_passes_the_test_kit(run_checks, package):
    done = run_checks()
    assert done.returncode == 0, done.stdout
    assert "Hello" in next(package.glob("tests/golden/1.0/*")).read_text()


def test_the_test_kit_catches_a_writer_that_loses_a_turn(run_checks, package):
    module = package / "h2go_notebook.py"
    module.write_text(module.read_text().replace("if base else 0 :]", "if base else 0 : -1]"))
    assert "1 failed" in run_checks("-k", "long_output").stdout


def test_the_test_kit_catches_a_store_that_ignores_the_base(run_checks, package):
    module = package / "h2go_notebook.py"
    module.write_text(module.read_text().replace("write(session, path, base)", "write(session, path)"))
    assert "1 failed" in run_checks("-k", "from_the_base").stdout


def test_a_harness_that_is_only_a_source_is_refused_as_a_target(sandbox, hub, convert):
    install_parrot(sandbox).put("polly")
    copy = convert("polly", "--to", "claude")
    assert "cannot write them" in sandbox.run("h2go", "convert", copy["id"], "--to", "parrot", check=False).stderr


def test_it_joins_the_commands(package, sandbox, hub, convert):
    original, _ = hub.harness("copilot").install(make.showcase(sandbox.project))
    copy = convert(original.id, "--to", "notebook")
    assert copy["resume"] == ["notebook", "open", copy["id"]]

    listed = map(json.loads, sandbox.run("h2go", "list", "--json").stdout.splitlines())
    assert {(row["harness"], row["id"]) for row in listed} == {("copilot", original.id), ("notebook", copy["id"])}
    assert copy["id"] in sandbox.run("h2go", "search", "total", "--harness", "notebook", "--json").stdout
    assert convert(copy["id"], "--to", "copilot")["id"] == original.id

    onward = convert(sandbox.home / ".notebook" / f"{copy['id']}.jsonl", "--to", "claude")
    assert hub.load(hub.find(onward["id"])).turns[-1].answer == "The reviewer agrees."
