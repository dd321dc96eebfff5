"""The entries that Codex shows for a call."""

from urllib.parse import quote

from msgspec import Raw

from h2go_core.model import Json, ToolCall
from h2go_core.tools import patches
from h2go_core.tools.diffs import Hunk, unified


def folder_uri(directory: str) -> str:
    return "file:///" + quote(directory.replace("\\", "/").lstrip("/"), safe="/:", errors="replace")


def call(call: ToolCall, id: str, output: str | Raw, failed: bool, folder: str) -> Json:
    kind, given = call.kind, call.arguments
    status = "failed" if failed else "completed"
    if kind == "shell":
        return {
            "type": "CommandExecution", "id": id, "command": ["bash", "-lc", given["command"]], "cwd": folder,
            "parsed_cmd": [], "source": "agent", "status": status, "exit_code": None if failed else 0,
            "aggregated_output": output,
        }  # fmt: skip
    # Codex shows neither the text nor the error of a failed patch, so that is shown as any other tool's call.
    if kind == "patch" and not failed and (changes := _changes(given["patch"])):
        return {"type": "FileChange", "id": id, "changes": changes, "status": status, "stdout": output}
    if kind == "mcp":
        return {
            "type": "McpToolCall", "id": id, "server": given["server"], "tool": given["tool"], "arguments": call.input,
            "status": status, "result": {"content": [{"type": "text", "text": output}]},
        }  # fmt: skip
    return {
        "type": "DynamicToolCall", "id": id, "tool": call.name, "arguments": call.input, "status": status,
        "success": not failed, "content_items": [{"type": "inputText", "text": output}],
    }  # fmt: skip


def _changes(patch: str) -> Json:
    changes: Json = {}
    for verb, path, body in patches.sections(patch):
        if verb == "Update":
            moved = None
            if body.startswith(patches.MOVE):
                moved = body.removeprefix(patches.MOVE).partition("\n")[0]
                body, moved = body[len(patches.MOVE + moved) :], moved.removeprefix(" ")
            diff = unified(map(Hunk.of_patch, patches.hunks(body)))
            changes[path] = {"type": "update", "unified_diff": diff, "move_path": moved}
        else:
            changes[path] = {"type": verb.lower(), "content": patches.content(body)}
    return changes
