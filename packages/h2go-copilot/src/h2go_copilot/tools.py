"""Copilot's tools in neutral terms."""

from collections.abc import Callable

from h2go_copilot import todos
from h2go_core.model import Json, ToolCall
from h2go_core.tools import Tool, Vocabulary, is_complete, without
from h2go_core.tools.dialect import Dialect

Reshape = Callable[[Json], Json]


def _mode(name: str) -> tuple[Reshape, Reshape]:
    """`background` is one value of `mode`."""
    return (
        lambda given: {**without(given, "mode"), "background": True} if given.get("mode") == name else given,
        lambda given: {**without(given, "background"), "mode": name} if given.get("background") else given,
    )


_from_task_mode, _to_task_mode = _mode("background")


def _to_task(given: Json) -> Json:
    """Without an agent, the screen shows the subagent's steps beside the call rather than inside it."""
    return {"agent": "general-purpose", **_to_task_mode(given)}


def _from_range(given: Json) -> Json:
    match given.get("view_range"):
        case [int(first), int(last)]:
            limit = {"limit": last - first + 1} if last >= first else {}
            return {**without(given, "view_range"), "offset": first, **limit}
    return given


def _to_range(given: Json) -> Json:
    if "offset" not in given and "limit" not in given:
        return given
    first, limit = given.get("offset") or 1, given.get("limit")
    return {**without(given, "offset", "limit"), "view_range": [first, first + limit - 1 if limit else -1]}


def _one_path(given: Json) -> Json:
    match given.get("path"):
        case [path]:
            return {**given, "path": path}
        case list(paths):
            return {**without(given, "path"), "paths": paths}
    return given


def _from_form(message: str, fields: Json) -> Json:
    """Newer versions ask with a form. Each field is a question, and the first one carries the form's message."""
    questions = []
    for name, field in (fields or {"": {}}).items():
        choices = field.get("items", field)
        labels = choices.get("enum") or [item["title"] for item in choices.get("oneOf") or choices.get("anyOf") or ()]
        text = " ".join(filter(None, [message, field.get("title"), field.get("description")])) or name
        options = [{"label": label, "description": ""} for label in labels]
        questions.append({"question": text, "header": name, "options": options})
        message = ""
    return {"questions": questions}


def _from_question(given: Json) -> Json:
    if "requestedSchema" in given:
        return _from_form(given["message"], given["requestedSchema"]["properties"])
    options = [{"label": choice, "description": ""} for choice in given.get("choices") or ()]
    return {"questions": [{"question": given["question"], "header": "", "options": options}]}


def _to_question(given: Json) -> Json:
    (asked,) = given["questions"]
    native = {"question": asked["question"], "choices": [option["label"] for option in asked["options"]]}
    if _from_question(native) != given:
        raise ValueError("ask_user has no headers or descriptions, so this keeps its neutral form")
    return native


def _from_checklist(given: Json) -> Json:
    lines = (line.strip().lstrip("-* ") for line in given["todos"].splitlines())
    statuses = {"[ ]": "pending", "[x]": "completed", "[X]": "completed"}
    return {"todos": [{"content": it[3:].strip(), "status": statuses[it[:3]]} for it in lines if it[:3] in statuses]}


def _editor(command: str, reshape: Reshape = dict) -> Reshape:
    """Older versions had one tool for files, with a `command`."""
    return lambda given: reshape(without(given, "command")) if given["command"] == command else {}


class _Tools(Vocabulary):
    def mcp_name(self, server: str, tool: str) -> str:
        """Either part may hold hyphens too, so a name is never split: the request names both parts."""
        return f"{server}-{tool}"

    def translate(self, call: ToolCall, *, native: bool = False) -> list[ToolCall]:
        calls = super().translate(call, native=native)
        # Keep what a name and its input cannot tell: the MCP server, and the list that a query left.
        if (native or call.kind == "mcp") and is_complete(call.kind, call.arguments):
            calls[0].kind, calls[0].arguments = call.kind, call.arguments
        return calls


_EDIT = {"old": "old_str", "new": "new_str"}
_WRITE = {"content": "file_text"}
_PATHS = {"path": "paths"}

TOOLS = _Tools(
    Tool("shell", "bash", {}, *_mode("async")),
    Tool("shell", "powershell", {}, *_mode("async")),
    Tool("read", "view", {}, _from_range, _to_range),
    Tool("edit", "edit", _EDIT),
    Tool("write", "create", _WRITE),
    Tool("patch", "apply_patch", {"patch": "input"}),
    Tool("search", "grep", _PATHS, _one_path),
    Tool("search", "rg", _PATHS, _one_path),
    Tool("glob", "glob", _PATHS, _one_path),
    Tool("fetch", "web_fetch"),
    Tool("web_search", "web_search"),
    Tool(
        "todo",
        "sql",
        to_neutral=lambda given: {"todos": todos.from_query(given["query"])},
        to_native=lambda given: {"description": "Set the to-do list", "query": todos.to_query(given["todos"])},
    ),
    Tool("todo", "update_todo", to_neutral=_from_checklist),
    Tool("task", "task", {"agent": "agent_type"}, _from_task_mode, _to_task),
    Tool("task_output", "background_output"),  # The screen would hide the output of a foreign `read_agent`.
    Tool("task_output", "read_agent", {"task_id": "agent_id"}),
    Tool("task_output", "read_bash", {"task_id": "shellId"}),
    Tool("question", "ask_user", {}, _from_question, _to_question),
    Tool("skill", "skill", {"name": "skill"}),
    Tool("read", "str_replace_editor", {}, _editor("view", _from_range)),
    Tool("edit", "str_replace_editor", _EDIT, _editor("str_replace")),
    Tool("write", "str_replace_editor", _WRITE, _editor("create")),
)

DIALECT = Dialect(TOOLS)
