"""The docs cannot drift: examples run, links resolve, and the command reference is generated."""

import os
import re
import shlex
import sys
from pathlib import Path

import click
import pytest

from h2go_cli.main import COMMANDS, SETTINGS, h2go

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[ap]*/*/README.md")])
EXAMPLES = {
    f"{page.relative_to(ROOT).as_posix()}:{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8")), 1)
}


@pytest.mark.parametrize("place", EXAMPLES)
def test_a_python_example_runs(place, sandbox):
    before = set(os.listdir(ROOT))
    assert not sandbox.run(sys.executable, "-c", EXAMPLES[place], cwd=ROOT).stderr
    assert set(os.listdir(ROOT)) - before <= {".hypothesis", ".pytest_cache"}


def test_the_readme_converts_its_sample_without_touching_a_store(sandbox, hub):
    command = re.search(
        r"uv run (h2go convert examples/.*?)( +#.*)?\n", (ROOT / "README.md").read_text(encoding="utf-8")
    )
    program, verb, sample, *rest = shlex.split(command[1])
    assert hub.read(sandbox.run(program, verb, ROOT / sample, *rest).stdout.strip()).turns
    assert not list(sandbox.home.iterdir())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **SETTINGS)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    below = [*COMMANDS, "claude2opencode"] if command is h2go else getattr(command, "commands", ())
    for child in below:
        yield from sections(command.get_command(context, child), child, context)


def test_the_command_reference_is_current(golden):
    head = (
        "# Commands\n\nGenerated from the code by `uv run pytest --accept`. Results go to standard output and talk to "
        "standard error.\nExit 0 is done (an empty list too), 1 failed, 2 wrong usage. Nothing prompts without a "
        "terminal.\n`claude2opencode` stands for every pair.\n"
    )
    golden(ROOT / "docs" / "commands.md", "\n".join([head, *sections(h2go, "h2go")]))
