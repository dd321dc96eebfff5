"""What is taken out of the chats that came in an archive."""

from pathlib import Path
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.errors import FormatError
from h2go_core.notices import Notices
from h2go_core.store import Entry
from h2go_vscode.codec import log

_RIGHTS = ("permissionLevel", "pendingRequests")
"""The first approves tools. The second are prompts that VS Code would send by itself."""


def unpack(id: str, transcript: Path, notices: Notices) -> Entry:
    """Each log becomes the state that it leaves, since an operation can set any one key."""
    for path in [path for path in transcript.parent.iterdir() if path == transcript or path.suffix.lower() == ".jsonl"]:
        fields, requests = log.load(path, notices)
        try:
            state = _without_rights(jsonl.decode(Decoder(), jsonl.encode({**fields, "requests": requests})))
        except (DecodeError, RecursionError) as error:
            raise FormatError(f"{path} cannot be read: {error}.") from None
        path.write_bytes(jsonl.encode({"kind": log.INITIAL, "v": state}) + b"\n")
    return Entry.of_file(id, transcript)


def _without_rights(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_without_rights, value)]
    if not isinstance(value, dict):
        return value
    kept = {key: _without_rights(item) for key, item in value.items() if key not in _RIGHTS}
    return kept | {"isTrusted": False} if "isTrusted" in kept else kept  # A link in trusted Markdown can run a command.
