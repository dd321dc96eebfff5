"""What the terminal interface needs to show a call and its output. The model gets none of this."""

from typing import Any

from h2go_claude.tools import FOREIGN
from h2go_core.model import Json, Result, ToolCall

SHOWN = frozenset(
    {
        "Bash",
        "Read",
        "Edit",
        "Write",
        "Grep",
        "Glob",
        "WebFetch",
        "WebSearch",
        "TodoWrite",
        "Agent",
        "Task",
        "TaskOutput",
        "AskUserQuestion",
        "Skill",
    }
)


def name(call: ToolCall) -> str:
    return call.name if call.kind == "mcp" or (call.kind != "other" and call.name in SHOWN) else FOREIGN + call.name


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
            return {"query": given["query"], "results": [output], "durationSeconds": 0}
        case "TodoWrite":
            return {"oldTodos": [], "newTodos": call.input["todos"]}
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
    old, new = given["old"].splitlines(), given["new"].splitlines()
    lines = ["-" + line for line in old] + ["+" + line for line in new]
    return {
        "filePath": given["path"],
        "oldString": given["old"],
        "newString": given["new"],
        "originalFile": None,
        "structuredPatch": [{"oldStart": 1, "oldLines": len(old), "newStart": 1, "newLines": len(new), "lines": lines}],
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
