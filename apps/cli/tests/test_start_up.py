"""What a command imports is most of its time."""

import inspect
import re
import sys

import pytest

from h2go_cli.libraries import _cleandoc
from h2go_testkit.conversations import session, turn

SLOW = {"inspect", "platform", "gettext", "textwrap", "ipaddress", "typing_extensions", "rich", "psutil", "yaml"}
PROGRAM = """
import os, sys
from h2go_cli.launch import main
os._exit = lambda code, end=os._exit: (print("\\nimported:", *sys.modules, flush=True), end(code))
main()
"""


def imported(sandbox, *arguments):
    return set(sandbox.run(sys.executable, "-c", PROGRAM, *arguments).stdout.partition("imported:")[2].split())


@pytest.fixture
def id(hub, sandbox):
    return hub.harness("claude").install(session(turn("Fix it", "Done."), directory=sandbox.project))[0].id


def test_a_list_loads_little_of_a_harness_without_a_store(sandbox, id):
    modules = imported(sandbox, "list")
    absent = {name for name in modules if re.match(r"h2go_(?!cli\b|core|claude)", name)}
    assert {name.partition(".")[2] for name in absent} == {"", "harness", "paths", "store"}
    assert not modules & {*SLOW, "sqlite3", "h2go_core.convert", "h2go_core.prepare", "h2go_claude.codec.reader"}


def test_a_plain_conversion_loads_two_harnesses_and_no_capability(sandbox, id):
    modules = imported(sandbox, "convert", f"claude:{id}", "--to", "codex")
    own = {name for name in modules if name.startswith("h2go_")}
    assert {name.partition(".")[0] for name in own} == {"h2go_cli", "h2go_core", "h2go_claude", "h2go_codex"}
    assert not {name for name in own if re.search(r"\.(live|search|relay|archives?|kinds|fork|digest)\b", name)}
    assert len(own) <= 120
    assert not modules & SLOW or sys.version_info >= (3, 12)  # Later standard libraries import other modules.


def test_a_deferred_module_still_works_for_the_library_that_imported_it(sandbox):
    program = """
from h2go_cli import libraries
libraries.import_click(), libraries.import_for_commands()
import click, inspect, msgspec, urllib.parse
assert click.core.inspect.isfunction is inspect.isfunction
assert msgspec.json.schema(int) == {"type": "integer"}
print(urllib.parse.urlsplit("http://[::1]/").hostname)
"""
    assert sandbox.run(sys.executable, "-c", program).stdout == "::1\n"


@pytest.mark.parametrize("text", ["", "One line.", "  Padded. ", "A\ttab.", "Two\n    lines.\n"])
def test_help_is_cleaned_as_click_would_clean_it(text):
    assert _cleandoc(text) == inspect.cleandoc(text)
