"""The entries that Codex shows for a call. They are byte templates, so that a long text is encoded only once."""

from urllib.parse import quote

from h2go_core import patches
from h2go_core.jsonl import encode
from h2go_core.model import Json, ToolCall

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
            moved = lines.pop(0)[13:] if lines and lines[0].startswith("*** Move to: ") else None
            changes[path] = {"type": "update", "unified_diff": _unified(lines), "move_path": moved}
        else:
            changes[path] = {"type": verb.lower(), "content": "".join([f"{line[1:]}\n" for line in lines])}
    return changes


def _unified(lines: list[str]) -> str:
    """A patch has no line numbers, and Codex draws no diff without them, so they count from 1."""
    diff, old, new = [], 1, 1
    for hunk in "\n".join(["\n", *[line or " " for line in lines if line != "*** End of File"]]).split("\n@@"):
        if body := hunk.partition("\n")[2].lstrip("\n"):
            body = f"\n{body}"
            total = body.count("\n")
            before, after = total - body.count("\n+"), total - body.count("\n-")
            diff.append(f"@@ -{old},{before} +{new},{after} @@{body}\n")
            old, new = old + before, new + after
    return "".join(diff)
