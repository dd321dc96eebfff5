"""The entries that Codex shows for a call. They are byte templates, so that a long text is encoded only once."""

from urllib.parse import quote

from h2go_core.jsonl import encode
from h2go_core.model import Json, ToolCall
from h2go_core.tools import patches
from h2go_core.tools.diffs import Hunk, unified

_MOVE = "*** Move to: "
_COMMAND = (
    b'{"type":"CommandExecution","id":"%b","command":["bash","-lc",%b],"cwd":"%b","parsed_cmd":[],"source":"agent",'
    b'"status":%b,"aggregated_output":%b}'
)
_CHANGE = b'{"type":"FileChange","id":"%b","changes":%b,"status":"completed","stdout":%b}'
_MCP = (
    b'{"type":"McpToolCall","id":"%b","server":%b,"tool":%b,"arguments":%b,"status":"%b",'
    b'"result":{"content":[{"type":"text","text":%b}]}}'
)
_OTHER = (
    b'{"type":"DynamicToolCall","id":"%b","tool":%b,"arguments":%b,"status":%b,'
    b'"content_items":[{"type":"inputText","text":%b}]}'
)


def folder_uri(directory: str) -> bytes:
    return b"file:///" + quote(directory.replace("\\", "/").lstrip("/"), safe="/:", errors="replace").encode()


def call(call: ToolCall, id: bytes, input: bytes, output: bytes, failed: bool, folder: bytes) -> bytes:
    """`input` and `output` are JSON already."""
    kind, given = call.kind, call.arguments
    if kind == "shell":
        status = b'"failed"' if failed else b'"completed","exit_code":0'
        return _COMMAND % (id, encode(given["command"]), folder, status, output)
    # Codex shows neither the text nor the error of a patch that failed, so that goes the way of other tools.
    if kind == "patch" and not failed and (changes := _changes(given["patch"])):
        return _CHANGE % (id, encode(changes), output)
    if kind == "mcp":
        status = b"failed" if failed else b"completed"
        return _MCP % (id, encode(given["server"]), encode(given["tool"]), input, status, output)
    status = b'"failed","success":false' if failed else b'"completed","success":true'
    return _OTHER % (id, encode(call.name), input, status, output)


def _changes(patch: str) -> Json:
    changes: Json = {}
    for verb, path, lines in patches.sections(patch):
        if verb == "Update":
            moved = lines.pop(0).removeprefix(_MOVE) if lines and lines[0].startswith(_MOVE) else None
            diff = unified([Hunk.of_lines(hunk) for hunk in patches.hunks(lines)])
            changes[path] = {"type": "update", "unified_diff": diff, "move_path": moved}
        else:
            changes[path] = {"type": verb.lower(), "content": "".join([f"{line[1:]}\n" for line in lines])}
    return changes
