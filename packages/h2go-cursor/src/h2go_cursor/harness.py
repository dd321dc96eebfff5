"""Cursor as one object. It is only a source. Everything else in the package is imported on first use."""

import os
import re

from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported
from h2go_cursor import paths


class Cursor(Harness):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    is_writable = False
    config_files = (".cursor/mcp.json", ".cursor/agents")
    instruction_files = (".cursor/rules", ".cursorrules", "AGENTS.md")

    store = constructed("h2go_cursor.store:CursorStore", "environment", "location")
    decode = imported("h2go_cursor.codec.files:read")
    config = imported("h2go_cursor.config:CursorConfig", "environment")

    def may_have_store(self) -> bool:
        editor, homes = paths.roots(self.environment, self.location)
        return any(map(os.path.exists, [editor, *homes]))

    def recognises(self, head: bytes) -> bool:
        if head.startswith(b"SQLite format 3\0"):
            return re.search(rb"(?i)CREATE TABLE \W?blobs\W", head) is not None
        return re.match(rb'\s*\{"role": ?"(user|assistant)", ?"message": ?\{', head) is not None
