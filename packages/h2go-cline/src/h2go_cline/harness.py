"""Cline as one object. Everything else in the package is imported on first use."""

import os
import re

from h2go_cline import paths
from h2go_core.harness import Harness
from h2go_core.harness.lazy import constructed, imported


class Cline(Harness):
    name = "cline"
    title = "Cline"
    program = "cline"
    config_files = (".cline/agents",)
    instruction_files = ("AGENTS.md", ".clinerules", ".cline/rules")
    short_id = 19  # An id starts with a time.

    store = constructed("h2go_cline.store:ClineStore", "environment", "location")
    dialect = imported("h2go_cline.tools:DIALECT")
    budget = imported("h2go_cline.settings:budget", "environment", "location")
    decode = imported("h2go_cline.codec.reader:read")
    encode = imported("h2go_cline.codec.writer:write")
    config = imported("h2go_cline.config:ClineConfig", "environment")
    launcher = imported("h2go_cline.launcher:ClineLauncher", "self")
    messenger = imported("h2go_cline.live:ClineMessenger", "self")

    def may_have_store(self) -> bool:
        place = self.environment, self.location
        return any(map(os.path.exists, [str(paths.sessions(*place)), *paths.task_folders(*place)]))

    def recognises(self, head: bytes) -> bool:
        session = rb'\s*\{\s*"version": ?1,[^\[]{0,500}"agent": ?"(lead|subagent|teammate)"'
        task = rb'\s*\[\s*\{\s*"role": ?"user",\s*"content":\s*\[\s*\{\s*"type": ?"text",\s*"text": ?"<task>'
        return re.match(b"%b|%b" % (session, task), head) is not None
