"""Which sessions are open. Qwen Code lets a second program write to one, and then loses that program's turn."""

from pathlib import Path

from h2go_core import files
from h2go_core.harness import settings
from h2go_core.processes import pids


def open_sessions(home: Path) -> dict[str, int]:
    """By session id, the process that has it open. A record outlives a crash, so its process must still run."""
    found = {}
    for item in files.entries(home / "sessions"):
        match settings.read(Path(item.path)) if item.name.endswith(".json") else {}:
            case {"pid": int(pid), "sessionId": str(id), **rest}:
                if pids.is_alive(pid, item.path, str(rest.get("procStart")).rpartition(":")[2]):
                    found[id] = pid
    return found
