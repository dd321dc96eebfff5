"""The metadata of a tool call. No model sees it; OpenCode's screens draw output, diffs and lists from it."""

from h2go_core import patches
from h2go_core.model import Json, Result, ToolCall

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
        lines = [f"{sign}{line}" for sign, key in (("-", "old"), ("+", "new")) for line in _lines(given[key])]
        change = _change("Update", given["path"], lines, version)
        shown |= {"diff": change["patch"]} if version == 1 else {"files": [change]}
    elif call.kind == "patch":
        shown["files"] = [_change(*section, version) for section in patches.sections(given["patch"])]
    return shown


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _change(verb: str, path: str, lines: list[str], version: int) -> Json:
    """One file's change as a diff of one hunk. Its place in the file is not known, so it counts from line 1."""
    lines = [line or " " for line in lines if line[:1] in " +-"]
    signs = [line[0] for line in lines]
    added, removed = signs.count("+"), signs.count("-")
    hunk = f"@@ -1,{len(lines) - added} +1,{len(lines) - removed} @@"
    diff = {
        "patch": "\n".join([f"--- {path}", f"+++ {path}", hunk, *lines, ""]),
        "additions": added,
        "deletions": removed,
    }
    if version == 1:
        return {"filePath": path, "relativePath": path, "type": verb.lower(), **diff}
    return {"file": path, "status": {"Add": "added", "Delete": "deleted"}.get(verb, "modified"), **diff}
