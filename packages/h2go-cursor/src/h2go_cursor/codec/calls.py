"""The editor's record of a call, which holds its result too. A part may be JSON in a string, an object, or missing."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.harness.settings import table
from h2go_core.model import Json, Result, ToolCall
from h2go_core.notices import Notices
from h2go_cursor.codec.messages import unrecorded
from h2go_cursor.tools import TOOLS

_ANY = Decoder()
_CONTEXT = 3
"""Unchanged lines around an edit."""


def parsed(value: Any) -> Any:
    with suppress(DecodeError):
        return jsonl.decode(_ANY, value) if isinstance(value, str) else value
    return value


def call(data: Json, stored: Callable[[str], bytes | None]) -> ToolCall:
    """The model's own arguments where they are kept and understood, else the editor's."""
    id, name = str(data.get("toolCallId") or "call"), str(data["name"])
    own, params, outcome = (parsed(data.get(key)) for key in ("rawArgs", "params", "result"))
    match name, params, outcome:
        case "edit_file_v2", {"relativeWorkspacePath": path}, _:
            own = {"path": path, **change} if (change := _change(table(outcome), stored)) else own
        case "todo_write", _, {"finalTodos": list(todos)}:
            own = {"todos": todos}
        case _, {"tools": [{"serverName": str(server), "name": str(tool)} as asked]}, _ if name.startswith("mcp"):
            given = table(parsed(asked.get("parameters")))
            return ToolCall(id, name, given, "mcp", {"server": server, "tool": tool, "input": given})
    found = [TOOLS.call(id, name, input) for input in (own, params) if input] or [TOOLS.call(id, name, None)]
    return next((each for each in found if each.kind != "other"), found[0])


def _change(outcome: Json, stored: Callable[[str], bytes | None]) -> Json:
    """The editor keeps the whole file from before and after. The edit runs from the first change to the last."""
    before, after = (stored(str(outcome.get(key))) for key in ("beforeContentId", "afterContentId"))
    if after is None:
        return {}
    if not before:
        return {"contents": after.decode(errors="replace")}
    old, new = (text.decode(errors="replace").splitlines(keepends=True) for text in (before, after))
    start = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    end = len(os.path.commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
    start, end = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    return {"old_string": "".join(old[start : len(old) - end]), "new_string": "".join(new[start : len(new) - end])}


def subagent_id(data: Json) -> str:
    return str(
        table(parsed(data.get("result"))).get("agentId")
        or table(data, "additionalData").get("subagentComposerId")
        or ""
    )


def result(data: Json, notices: Notices) -> Result | None:
    """None for a call that never ended."""
    status, outcome = data.get("status"), parsed(data.get("result"))
    if data.get("userDecision") == "rejected" or table(outcome).get("rejected") is True:
        return Result("The user rejected this call.", is_error=True)
    if outcome is None and (error := parsed(data.get("error"))):
        return Result(str(table(error).get("modelVisibleErrorMessage") or data["error"]), is_error=True)
    if outcome is None and status == "completed":
        missing, rest = unrecorded(notices), table(data, "additionalData")
        if rest.get("isPruned"):  # Of a search, the counts are left.
            missing.output += f"\n{jsonl.encode(rest).decode()}"
        return missing
    if outcome is None:
        return Result("", is_error=True) if status == "error" else None
    return Result(
        _text(outcome, str(data["name"])), status in ("error", "cancelled") or bool(table(outcome).get("exitCode"))
    )


def _text(outcome: Any, name: str) -> str:
    match outcome:
        case str(text) | {"output": str(text)} | {"contents": str(text)}:
            return text
        case dict() if name.startswith("run_terminal"):  # Empty fields are not stored.
            return ""
        case {"afterContentId": _} | {"finalTodos": _}:
            return "Done."
        case {"directories": list(folders)} if name == "glob_file_search":
            with suppress(LookupError, TypeError, AttributeError):
                return "\n".join(f"{at['absPath']}/{file['relPath']}" for at in folders for file in at.get("files", ()))
    return jsonl.encode(outcome).decode()
