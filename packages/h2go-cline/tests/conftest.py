import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from h2go_cline import Cline
from h2go_core import Notices

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def recorded(sandbox):
    """Puts a recorded session, named by the end of its id, into the store and the project folder."""

    def add(name):
        (source,) = (FIXTURES / "3.0.76").glob(f"*_{name}")
        folder = shutil.copytree(source, Cline().store.root / source.name)
        manifest = json.loads((path := folder / f"{source.name}.json").read_text())
        manifest |= {"cwd": str(sandbox.project), "messages_path": str(folder / f"{source.name}.messages.json")}
        manifest.pop("compaction_path", None)
        path.write_text(json.dumps(manifest))
        return Cline().store.get(source.name)

    return add


@pytest.fixture
def older_task(sandbox):
    """The folder of a task of the extension, in VS Code's data."""
    data = Cline().environment.application_data / "Code/User/globalStorage/saoudrizwan.claude-dev"
    folder = shutil.copytree(FIXTURES / "3.56" / "1760000000000", data / "tasks" / "1760000000000")
    listed = {"id": folder.name, "ts": 1760000900000, "task": "Fix it", "cwdOnTaskInitialization": str(sandbox.project)}
    (data / "state").mkdir()
    (data / "state" / "taskHistory.json").write_text(json.dumps([listed]))
    return folder


@pytest.fixture
def index(sandbox):
    """Cline's database, empty. The result runs a query."""
    (path := sandbox.home / ".cline/data/db/sessions.db").parent.mkdir(parents=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript((FIXTURES / "3.0.76" / "sessions.sql").read_text())
        yield lambda query: db.execute(query).fetchall()


@pytest.fixture
def read(tmp_path):
    """Reads these messages, and returns the session and its notices."""

    def run(*messages):
        (path := tmp_path / "a.messages.json").write_text(json.dumps({"version": 1, "messages": messages}))
        return Cline().read(path, notices := Notices()), list(notices)

    return run
