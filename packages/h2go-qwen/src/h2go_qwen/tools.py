"""Qwen Code's tools in neutral terms."""

from collections.abc import Callable

from h2go_core.model import Json
from h2go_core.tools import Tool, Vocabulary, rename_in_items, without
from h2go_core.tools.dialect import Dialect


def _shifted(step: int) -> Callable[[Json], Json]:
    """Qwen Code counts lines from 0."""
    return lambda given: {**given, "offset": max(given["offset"] + step, 0)} if "offset" in given else given


def _from_todos(given: Json) -> Json:
    return {**given, "todos": [without(item, "id") for item in given["todos"]]}


def _to_todos(given: Json) -> Json:
    return {**given, "todos": [{"id": str(number), **item} for number, item in enumerate(given["todos"], 1)]}


def _from_wrapper(given: Json) -> Json:
    """MCP tools are offered only on demand, and are then called through `tool_call`."""
    named = TOOLS.parse_mcp(given["name"])
    return {"server": named[0], "tool": named[1], "input": given.get("arguments") or {}} if named else {}


_FILE = {"path": "file_path"}
_EDIT = {**_FILE, "old": "old_string", "new": "new_string"}
_TASK = {"agent": "subagent_type", "background": "run_in_background"}

TOOLS = Vocabulary(
    Tool("shell", "run_shell_command", {"background": "is_background"}),
    Tool("read", "read_file", _FILE, _shifted(1), _shifted(-1)),
    Tool("read", "read_file", {"path": "absolute_path"}, _shifted(1)),
    Tool("edit", "edit", _EDIT),
    Tool("edit", "replace", _EDIT),
    Tool("write", "write_file", _FILE),
    Tool("search", "grep_search"),
    Tool("search", "search_file_content"),
    Tool("glob", "glob"),
    Tool("fetch", "web_fetch"),
    Tool("web_search", "web_search"),
    Tool("todo", "todo_write", {}, _from_todos, _to_todos),
    Tool("task", "agent", _TASK),
    Tool("task", "task", _TASK),
    Tool("question", "ask_user_question", {}, *rename_in_items("questions", "multiple", "multiSelect")),
    Tool("skill", "skill", {"name": "skill"}),
    Tool("mcp", "tool_call", to_neutral=_from_wrapper),
)

DIALECT = Dialect(TOOLS)
