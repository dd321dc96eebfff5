"""Pi's tools in neutral terms."""

import re
from typing import Any

from h2go_core.model import Json, ToolCall
from h2go_core.tools import Tool, Vocabulary, is_complete, patches, without
from h2go_core.tools.dialect import Dialect

READING = ("read", "grep", "find", "ls")
"""The tools that change nothing. Pi has no modes, so being offered only these stands for one."""


def _from_seconds(given: Json) -> Json:
    return {**given, "timeout": round(given["timeout"] * 1000)} if _has_timeout(given) else given


def _to_seconds(given: Json) -> Json:
    return {**given, "timeout": -(-given["timeout"] // 1000)} if _has_timeout(given) else given


def _has_timeout(given: Json) -> bool:
    return type(given.get("timeout")) in (int, float) and abs(given["timeout"]) < 1e12


def _from_edits(given: Json) -> Json:
    (edit,) = given["edits"]
    return {**without(given, "edits"), "old": edit["oldText"], "new": edit["newText"]}


def _to_edits(given: Json) -> Json:
    if given.get("replace_all"):
        raise ValueError("Pi replaces one occurrence only, so this keeps its neutral form")
    edit = {"oldText": given["old"], "newText": given["new"]}
    return {**without(given, "old", "new", "replace_all"), "edits": [edit]}


class _Tools(Vocabulary):
    def mcp_name(self, server: str, tool: str) -> str:
        return re.sub(r"[^A-Za-z0-9_]", "_", super().mcp_name(server, tool))

    def call(self, id: str, name: str, input: Any) -> ToolCall:
        """Several edits in one call are a patch. That has no row, since Pi cannot apply patches."""
        call = super().call(id, name, input)
        path, edits = call.input.get("path"), call.input.get("edits")
        if name == "edit" and call.kind == "other" and isinstance(path, str) and isinstance(edits, list):
            pairs = [(edit.get("oldText"), edit.get("newText")) for edit in edits if isinstance(edit, dict)]
            valid = [(old, new) for old, new in pairs if old and isinstance(old, str) and isinstance(new, str)]
            if len(valid) == len(edits) > 1:
                call.kind, call.arguments = "patch", {"patch": patches.from_edits(path, valid)}
        return call

    def translate(self, call: ToolCall, *, native: bool = False) -> list[ToolCall]:
        calls = super().translate(call, native=native)
        if call.kind == "mcp" and is_complete("mcp", call.arguments):  # The result keeps the real names.
            calls[0].kind, calls[0].arguments = "mcp", {**call.arguments, "input": calls[0].input}
        return calls


TOOLS = _Tools(
    Tool("shell", "bash", {}, _from_seconds, _to_seconds),
    Tool("shell", "powershell", {}, _from_seconds),
    Tool("read", "read"),
    Tool("edit", "edit", {}, _from_edits, _to_edits),
    Tool("edit", "edit", {"old": "oldText", "new": "newText"}),
    Tool("write", "write"),
    Tool("search", "grep"),
    Tool("glob", "find"),
)

DIALECT = Dialect(TOOLS)
