"""Which sessions are open. Each running Claude Code describes itself in `<root>/sessions/<pid>.json`."""

from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, field
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.processes import pids


class Process(Struct, rename="camel", gc=False):
    pid: int
    session_id: str
    cwd: str = ""
    kind: str = ""
    """`interactive`, also for `claude -p`, or `bg`."""
    entrypoint: str = ""
    """`cli` for the terminal interface, `sdk-cli` for `claude -p`."""
    status: str = ""
    """`idle`, `busy`, or `waiting` for its user's answer."""
    inbox: str | None = field(default=None, name="messagingSocketPath")
    proc_start: str | int | None = None


def processes(root: Path, session_id: str | None = None) -> list[Process]:
    """Those that are alive; with an id, only those that have that session open. A hard kill leaves its file behind."""
    decoder, found = Decoder(Process), []
    for entry in files.entries(root / "sessions"):
        with suppress(OSError, DecodeError):
            if entry.name.endswith(".json") and entry.is_file():
                process = jsonl.decode(decoder, Path(entry.path).read_bytes())
                is_wanted = session_id in (None, process.session_id)
                if is_wanted and pids.is_alive(process.pid, entry.path, str(process.proc_start)):
                    found.append(process)
    return found
