"""The metadata of a tool call. No model sees it; OpenCode's screens draw output, diffs and lists from it."""

from h2go_core.model import Json, Result, ToolCall
from h2go_core.tools import patches
from h2go_core.tools.diffs import Hunk, unified

PREVIEW = 30_000
"""Characters of a command's output that 1.x keeps for the screen."""


def metadata(call: ToolCall, result: Result, version: int) -> Json:
    given, shown = call.arguments, dict[str, object]()
    if result.excerpt is not None:
        shown["output"] = result.output
    elif call.kind == "shell" and version == 1:
        shown["output"] = result.output[-PREVIEW:]
    if call.kind == "mcp":
        shown["h2go"] = {"server": given["server"], "tool": given["tool"]}
    elif result.is_error:
        pass
    elif call.kind == "todo":
        shown["todos"] = given["todos"]
    elif call.kind == "write" and version == 1:
        shown["diagnostics"] = {}  # Without it, the content is not shown.
    elif call.kind == "edit":
        change = _change("Update", given["path"], Hunk.of_edit(given["old"], given["new"]), version)
        shown |= {"diff": change["patch"]} if version == 1 else {"files": [change]}
    elif call.kind == "patch":
        shown["files"] = [
            _change(verb, path, Hunk.of_patch(body), version) for verb, path, body in patches.sections(given["patch"])
        ]
    return shown


def _change(verb: str, path: str, hunk: Hunk, version: int) -> Json:
    diff = {"patch": f"--- {path}\n+++ {path}\n{unified([hunk])}", "additions": hunk.added, "deletions": hunk.removed}
    if version == 1:
        return {"filePath": path, "relativePath": path, "type": verb.lower(), **diff}
    return {"file": path, "status": {"Add": "added", "Delete": "deleted"}.get(verb, "modified"), **diff}
