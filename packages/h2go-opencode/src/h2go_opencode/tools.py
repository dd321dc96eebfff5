"""OpenCode's tools. Each version writes its own names and reads the other's, as an upgraded database holds both."""

import re

from h2go_core.model import ToolCall
from h2go_core.tools import Tool, Vocabulary
from h2go_core.tools.dialect import IMAGES, Dialect

_EDIT = {"old": "oldString", "new": "newString", "replace_all": "replaceAll"}
_V1 = (
    Tool("shell", "bash", {"directory": "workdir"}),
    Tool("read", "read", {"path": "filePath"}),
    Tool("edit", "edit", {"path": "filePath", **_EDIT}),
    Tool("write", "write", {"path": "filePath"}),
    Tool("patch", "apply_patch", {"patch": "patchText"}),
    Tool("task", "task", {"agent": "subagent_type"}),
    Tool("skill", "skill"),
)
_V2 = (
    Tool("shell", "shell", {"directory": "workdir"}),
    Tool("read", "read"),
    Tool("edit", "edit", _EDIT),
    Tool("write", "write"),
    Tool("patch", "patch", {"patch": "patchText"}),
    Tool("task", "subagent"),
    Tool("skill", "skill", {"name": "id"}),
)
_BOTH = (
    Tool("search", "grep", {"glob": "include"}),
    Tool("glob", "glob"),
    Tool("fetch", "webfetch"),
    Tool("web_search", "websearch"),
    Tool("todo", "todowrite"),
    Tool("task_output", "background_output"),
    Tool("question", "question"),
)


def name_in_call(name: str) -> str:
    """A server's or tool's name as it stands in the name of a call."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class OpenCodeVocabulary(Vocabulary):
    def mcp_name(self, server: str, tool: str) -> str:
        return f"{name_in_call(server)}_{name_in_call(tool)}"

    def translate(self, call: ToolCall, *, native: bool = False) -> list[ToolCall]:
        # OpenCode's own calls are spelled anew too, since they may be the other version's.
        calls = super().translate(call)
        if call.kind == "mcp" and calls[0].input is call.arguments.get("input"):
            calls[0].kind, calls[0].arguments = "mcp", call.arguments  # The name alone does not tell.
        return calls


TOOLS = OpenCodeVocabulary(*_V1, *_BOTH, *_V2)
_MEDIA = IMAGES | {"application/pdf"}
DIALECTS = {1: Dialect(TOOLS, _MEDIA, _MEDIA), 2: Dialect(OpenCodeVocabulary(*_V2, *_BOTH, *_V1), _MEDIA, _MEDIA)}
"""By major version."""
