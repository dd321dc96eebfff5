"""Claude Code's tools."""

from collections.abc import Callable
from typing import Any

from h2go_claude import tasks
from h2go_core.model import Json, ToolCall
from h2go_core.text.titles import headline
from h2go_core.tools import Tool, Vocabulary, patches, todo_text
from h2go_core.tools.dialect import IMAGES, Dialect

FOREIGN = "mcp__imported__"
"""Before a name that Claude Code does not know. It hides such calls, but shows those of any MCP server."""
_WORKDIR = " [workdir: "

Reshape = Callable[[Json], Json]


def _rename_each(key: str, old: str, new: str) -> Reshape:
    def rename(arguments: Json) -> Json:
        return {**arguments, key: [{new if k == old else k: v for k, v in item.items()} for item in arguments[key]]}

    return rename


def _todos_to_neutral(arguments: Json) -> Json:
    """Versions of 2025 gave each a priority."""
    items = [
        {key: item[key] for key in ("content", "status", *item.keys() & {"priority"})} for item in arguments["todos"]
    ]
    return {**arguments, "todos": items}


def _todos_to_native(arguments: Json) -> Json:
    items = [{"content": todo_text(item), "status": item["status"]} for item in arguments["todos"]]
    return {**arguments, "todos": [{"activeForm": item["content"], **item} for item in items]}


def _shell_to_native(arguments: Json) -> Json:
    """Bash has no argument for the folder, so the description names it and the command stays as it was."""
    if not isinstance(directory := arguments.get("directory"), str):
        return arguments
    rest = {key: value for key, value in arguments.items() if key != "directory"}
    return {**rest, "description": f"{rest.get('description') or ''}{_WORKDIR}{directory}]".lstrip()}


def _shell_to_neutral(arguments: Json) -> Json:
    description = arguments.get("description")
    if isinstance(description, str) and description.endswith("]"):
        description, found, directory = f" {description[:-1]}".rpartition(_WORKDIR)
        if found:
            return _without_blank("description", {**arguments, "description": description[1:], "directory": directory})
    return arguments


def _without_blank(key: str, arguments: Json) -> Json:
    return {name: value for name, value in arguments.items() if name != key or value != ""}


def _described(arguments: Json) -> Json:
    return {**arguments, "description": arguments.get("description") or headline(arguments["prompt"], 40)}


def _as_patch(input: Json) -> str | None:
    """A MultiEdit as one patch, unless it replaces every occurrence or creates the file, which hunks cannot say."""
    path, edits = input.get("file_path"), input.get("edits")
    if not (isinstance(path, str) and isinstance(edits, list) and edits):
        return None
    pairs = []
    for edit in edits:
        old, new = (edit.get("old_string"), edit.get("new_string")) if isinstance(edit, dict) else (None, None)
        if not (old and isinstance(old, str) and isinstance(new, str)) or edit.get("replace_all"):
            return None
        pairs.append((old, new))
    return patches.from_edits(path, pairs)


class ClaudeVocabulary(Vocabulary):
    def call(self, id: str, name: str, input: Any) -> ToolCall:
        call = Vocabulary.call(self, id, name.removeprefix(FOREIGN) or name, input)
        if call.name == "MultiEdit" and (patch := _as_patch(call.input)):
            call.kind, call.arguments = "patch", {"patch": patch}
        return call

    def translate(self, call: ToolCall, *, native: bool = False) -> list[ToolCall]:
        calls = Vocabulary.translate(self, call, native=native)
        if native and call.name in tasks.NAMES:  # The list cannot be told from this one call.
            calls[0].kind, calls[0].arguments = call.kind, call.arguments
        return calls


_TASK = {"agent": "subagent_type", "background": "run_in_background"}

TOOLS = ClaudeVocabulary(
    Tool("shell", "Bash", {"background": "run_in_background"}, _shell_to_neutral, _shell_to_native),
    Tool("read", "Read", {"path": "file_path"}),
    Tool("edit", "Edit", {"path": "file_path", "old": "old_string", "new": "new_string"}),
    Tool("write", "Write", {"path": "file_path"}),
    Tool("search", "Grep"),
    Tool("glob", "Glob"),
    Tool("fetch", "WebFetch", {}, lambda given: _without_blank("prompt", given), lambda given: {"prompt": "", **given}),
    Tool("web_search", "WebSearch"),
    Tool("todo", "TodoWrite", {}, _todos_to_neutral, _todos_to_native),
    Tool("task", "Agent", _TASK, to_native=_described),
    Tool("task_output", "TaskOutput"),
    Tool(
        "question",
        "AskUserQuestion",
        to_neutral=_rename_each("questions", "multiSelect", "multiple"),
        to_native=_rename_each("questions", "multiple", "multiSelect"),
    ),
    Tool("skill", "Skill", {"name": "skill"}),
    Tool("shell", "PowerShell", {"background": "run_in_background"}),
    Tool("task", "Task", _TASK),
    Tool("task_output", "BashOutput", {"task_id": "bash_id"}),
    Tool("task_output", "AgentOutputTool", {"task_id": "agentId"}),
    Tool("skill", "Skill", {"name": "command"}),
)

_MEDIA = IMAGES | {"application/pdf"}
DIALECT = Dialect(TOOLS, prompt_media=_MEDIA, result_media=_MEDIA, children_need_task=True)
