"""Codex as one object. Everything else in the package is imported on first use."""

import re
from pathlib import Path

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_core.model import Session
from h2go_core.notices import Notices

# A line's own type, before or after its payload; or the marks of the layout that had no envelope.
_ROLLOUT = (
    rb'(?m)^\{(?:[^{\n]*"type": ?"(?:session_meta|response_item|event_msg)"|"record_type": ?"state"'
    rb'|"id": ?"[^"]*", ?"timestamp": ?"[^"]*", ?"instructions"|"(?:ordinal|payload)".*"type": ?"session_meta")'
)


class Codex(Harness):
    name = "codex"
    title = "Codex"
    program = "codex"
    config_files = (".codex",)
    short_id = 18

    store = constructed("h2go_codex.store:CodexStore", "environment", "location")
    dialect = imported("h2go_codex.tools:DIALECT")
    budget = imported("h2go_codex.settings:budget", "environment", "location")
    decode = imported("h2go_codex.codec.reader:read")
    config = imported("h2go_codex.config:CodexConfig", "environment")
    messenger = imported("h2go_codex.live:CodexMessenger", "self")

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"\x28\xb5\x2f\xfd") or re.search(_ROLLOUT, head) is not None

    def encode(self, session: Session, path: Path, notices: Notices) -> None:
        from h2go_codex.codec.writer import write

        write(session, path, notices, self.store.settings().provider)
