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
        old, new = (given[key].removesuffix("\n") for key in ("old", "new"))
        change = _change("Update", given["path"], _marked("\n-", old) + _marked("\n+", new), version)
        shown |= {"diff": change["patch"]} if version == 1 else {"files": [change]}
    elif call.kind == "patch":
        shown["files"] = [
            _change(verb, path, "".join(f"\n{line or ' '}" for line in lines if line[:1] in " +-"), version)
            for verb, path, lines in patches.sections(given["patch"])
        ]
    return shown


def _marked(start: str, text: str) -> str:
    return start + text.replace("\n", start) if text else ""


def _change(verb: str, path: str, lines: str, version: int) -> Json:
    """One file's change as a diff of one hunk. Its place in the file is not known, so it counts from line 1."""
    total, added, removed = lines.count("\n"), lines.count("\n+"), lines.count("\n-")
    patch = f"--- {path}\n+++ {path}\n@@ -1,{total - added} +1,{total - removed} @@{lines}\n"
    diff = {"patch": patch, "additions": added, "deletions": removed}
    if version == 1:
        return {"filePath": path, "relativePath": path, "type": verb.lower(), **diff}
    return {"file": path, "status": {"Add": "added", "Delete": "deleted"}.get(verb, "modified"), **diff}
