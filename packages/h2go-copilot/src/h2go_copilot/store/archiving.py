"""Which files make up a session, and what is taken out of those that came in an archive."""

import shutil
from pathlib import Path

from h2go_copilot import paths
from h2go_core import files
from h2go_core.jsonl.rewriting import rewrite
from h2go_core.model import Json
from h2go_core.notices import Notices
from h2go_core.store import Entry

_LOCAL = ("inuse.", "rewind-file-snapshots", ".")
"""Locks, and copies of the project's files."""
_IMPORTED = (paths.EVENTS, paths.WORKSPACE, paths.DATABASE, "plan.md", "checkpoints", "files", "research")
"""Copilot only reads these. Others, such as a session's extensions, it may run."""
_RIGHTS = ("permission.", "session.permission", "session.remote_steerable", "session.schedule_", "session.autopilot")
"""How the types of events start that approve something, open the session to others, or make it act by itself."""
_MODES = ("newMode", "previousMode", "agentMode")


def side_files(entry: Entry) -> list[Path]:
    folder = paths.session_folder(Path(entry.path))
    return [Path(file.path) for file in files.entries(folder) if not file.name.startswith(_LOCAL)] if folder else []


def unpack(id: str, transcript: Path, notices: Notices) -> Entry:
    for path in side_files(Entry.of_file(id, transcript)):
        if path.name not in _IMPORTED:
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
            if not path.name.startswith("vscode."):
                notices.add("unsupported", f"{path.name[:100]!r} of the session's folder is not taken from an archive")
    rewrite(transcript, _without_rights, notices)
    return Entry.of_file(id, transcript)


def _without_rights(event: Json) -> Json | None:
    if str(event.get("type")).startswith(_RIGHTS):
        return None
    if isinstance(data := event.get("data"), dict):
        data.pop("allowedTools", None)
        data.pop("remoteSteerable", None)
        data |= {key: "interactive" for key in _MODES if data.get(key) not in (None, "plan", "shell")}
    return event
