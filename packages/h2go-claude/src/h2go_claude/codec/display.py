"""What the terminal interface needs to show a call and its output. The model gets none of this."""

from typing import Any

from h2go_claude.tools import FOREIGN
from h2go_core import jsonl
from h2go_core.model import Json, Result, ToolCall
from h2go_core.text.sanitising import printable
from h2go_core.text.titles import headline
from h2go_core.tools.diffs import Hunk

MAX_CAPTION = 4000
_AGENT = {"description", "prompt", "subagent_type", "model", "effort", "run_in_background", "name", "mode", "isolation"}
_ARGUMENTS = {
    "Bash": {"command", "description", "timeout", "run_in_background", "dangerouslyDisableSandbox"},
    "Read": {"file_path", "offset", "limit", "pages"},
    "Edit": {"file_path", "old_string", "new_string", "replace_all"},
    "Write": {"file_path", "content"},
    "WebFetch": {"url", "prompt"},
    "WebSearch": {"query", "allowed_domains", "blocked_domains"},
    "Agent": _AGENT,
    "Task": _AGENT,
    "Skill": {"skill", "args"},
    "AskUserQuestion": {"questions"},
}
"""The tools that 2.1.358 shows by default. With any other argument it shows the output, but not the call."""
_UNSHOWN = frozenset({
    "Glob", "Grep", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate",
    "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree", "NotebookEdit", "SendMessage", "ToolSearch",
})  # fmt: skip
"""Its own tools too, so they keep their names. But they are off by default, or not shown without native details."""
_MARKS = {"completed": "[x]", "in_progress": "[>]", "cancelled": "[-]"}


def name(call: ToolCall) -> str:
    is_own = call.name in _UNSHOWN or (call.kind != "other" and call.name in _ARGUMENTS)
    return call.name if is_own or call.kind == "mcp" else FOREIGN + call.name


def caption(call: ToolCall, name: str) -> str:
    """Text for a system row that stands in for as much of the call as would be hidden. Empty if nothing would be."""
    given = call.input
    if name in _UNSHOWN:
        output = call.result.output if call.result else ""
        if call.kind == "todo":
            given, items = {}, [item for item in call.arguments["todos"] if isinstance(item, dict)]
            output = "\n".join(f"{_MARKS.get(str(item.get('status')), '[ ]')} {item.get('content')}" for item in items)
        output = output if len(output) <= MAX_CAPTION else f"{output[:MAX_CAPTION]}…"
    elif name in _ARGUMENTS and not (given.keys() <= _ARGUMENTS[name] and _is_model(given.get("model"))):
        output = ""
    else:
        return ""
    arguments = ", ".join(f"{key}: {headline(jsonl.encode(value).decode(), 200)}" for key, value in given.items())
    return printable(f"{name}({arguments})\n{output}".rstrip())


def _is_model(model: object) -> bool:
    return model in (None, "sonnet", "opus", "haiku", "fable")


def details(call: ToolCall, name: str, result: Result, agent_id: str) -> Any:
    """The `toolUseResult` of a call. One that does not have its tool's own shape is not shown."""
    output, given = result.output, call.arguments
    if result.is_error or name == "Bash":
        return whole(name, result)
    match name:
        case "Read":
            count = output.count("\n") + 1
            file = {"filePath": given["path"], "content": "", "numLines": count, "startLine": 1, "totalLines": count}
            return {"type": "text", "file": file}
        case "Edit":
            return _edit(given)
        case "Write":
            created = {"filePath": given["path"], "content": given["content"], "originalFile": None}
            return {"type": "create", **created, "structuredPatch": []}
        case "Grep":
            count = len(output.splitlines())
            return {"mode": "content", "numFiles": 0, "filenames": [], "content": output, "numLines": count}
        case "Glob":
            names = output.splitlines()
            return {"filenames": names, "numFiles": len(names), "durationMs": 0, "truncated": False}
        case "WebFetch":
            page = {"url": given["url"], "result": output, "bytes": len(output)}
            return {**page, "code": 200, "codeText": "OK", "durationMs": 0}
        case "WebSearch":
            return {"query": given["query"], "results": [{"tool_use_id": call.id, "content": []}], "durationSeconds": 0}
        case "TodoWrite":
            return {"oldTodos": [], "newTodos": call.input.get("todos", [])}
        case "Skill":
            return {"success": True, "commandName": given["name"]}
        case "AskUserQuestion":
            return {"questions": call.input["questions"], "answers": {"Answer": output}}
        case "Agent" | "Task":
            return _report(call, output, agent_id)
    return output


def whole(name: str, result: Result) -> str | Json:
    """A `toolUseResult` from which all of the output can be read back."""
    if name == "Bash" and not result.is_error:
        return {"stdout": result.output, "stderr": "", "interrupted": False}
    return result.output


def _edit(given: Json) -> Json:
    hunk = Hunk.of_edit(given["old"], given["new"])
    (old, new), lines = hunk.sizes, hunk.body.split("\n")[1:]
    return {
        "filePath": given["path"],
        "oldString": given["old"],
        "newString": given["new"],
        "originalFile": None,
        "structuredPatch": [{"oldStart": 1, "oldLines": old, "newStart": 1, "newLines": new, "lines": lines}],
        "userModified": False,
        "replaceAll": bool(given.get("replace_all")),
    }


def _report(call: ToolCall, output: str, agent_id: str) -> Json:
    unknown = ("cache_creation_input_tokens", "cache_read_input_tokens", "server_tool_use", "service_tier")
    return {
        "status": "completed",
        "prompt": call.arguments["prompt"],
        "agentId": agent_id,
        "content": [{"type": "text", "text": output}],
        "totalToolUseCount": sum(1 for _ in call.child.calls()) if call.child else 0,
        "totalDurationMs": 0,
        "totalTokens": 0,
        "usage": {"input_tokens": 0, "output_tokens": 0, "cache_creation": None, **dict.fromkeys(unknown)},
    }
