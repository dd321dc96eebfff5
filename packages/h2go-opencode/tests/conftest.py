import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from h2go_opencode import OpenCode


@pytest.fixture(scope="session")
def prepare_home():
    return runpy.run_path(str(Path(__file__).with_name("driver.py")))["prepare_home"]


@pytest.fixture
def opencode(prepare_home):
    """`opencode("1.19.5/sessions.sql")` is the harness on a database made from that fixture."""

    def make(dump="1.19.5/empty.sql"):
        harness = OpenCode()
        prepare_home(harness, dump)
        return harness

    return make


@pytest.fixture
def sql():
    """`sql(harness, statement, *values)` runs one statement on the harness's database and gives its rows."""

    def run(harness, statement, *values):
        with closing(sqlite3.connect(harness.store.path, isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    return run
