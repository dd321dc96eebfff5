import json
import os
import tempfile
from pathlib import Path

import pytest

from h2go_core import Environment, Hub
from h2go_testkit import drivers


@pytest.fixture
def new_hub(sandbox, pytestconfig):
    """Makes a hub in another empty home, for tests that run many examples."""

    def make():
        home = tempfile.mkdtemp(dir=sandbox.root)
        environment = Environment({**os.environ, "HOME": home, "USERPROFILE": home, "APPDATA": home})
        return drivers.prepare_homes(pytestconfig.rootpath, Hub(environment=environment))

    return make


@pytest.fixture
def convert(sandbox):
    """Runs `h2go convert --json` as a process, and returns its report."""
    return lambda *arguments: json.loads(sandbox.run("h2go", "convert", "--json", *arguments).stdout)


@pytest.fixture
def snapshot():
    """The content of every file below a folder, but for SQLite's transient ones."""
    return lambda folder: {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and not path.name.endswith(("-shm", "-wal"))
    }
