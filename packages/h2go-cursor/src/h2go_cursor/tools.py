"""Cursor's tools in neutral terms: as the model calls them, and as the editor restates those calls."""

from collections.abc import Callable

from h2go_core.model import Json, Kind
from h2go_core.tools import Tool, Vocabulary


def _row(kind: Kind, name: str, **spellings: str) -> Tool:
    """Each neutral argument with its native names. The editor adds much of its own to a call, which is passed over."""
    return Tool(kind, name, {}, _picker(spellings))


def _picker(spellings: dict[str, str]) -> Callable[[Json], Json]:
    def pick(given: Json) -> Json:
        found = {key: given[name] for key, names in spellings.items() for name in names.split() if name in given}
        return {key: value for key, value in found.items() if value is not None and (value or key in _MAY_BE_EMPTY)}

    return pick


def _todos(given: Json) -> Json:
    """An update that is merged into the list may name only some items, and so is not the list."""
    if given.get("merge"):
        raise ValueError(given)
    items = [(item["content"], item["status"].lower().removeprefix("todo_status_")) for item in given["todos"]]
    return {"todos": [{"content": content, "status": status} for content, status in items]}


def _questions(given: Json) -> Json:
    return {
        "questions": [
            {"question": asked["prompt"], "options": [{"label": option["label"]} for option in asked["options"]]}
            | ({"multiple": True} if asked.get("allow_multiple") or asked.get("allowMultiple") else {})
            for asked in given["questions"]
        ]
    }


_MAY_BE_EMPTY = ("old", "new", "content", "input")
_PATH = "path file_path target_file targetFile relativeWorkspacePath"
_SHELL = {
    "command": "command",
    "description": "description commandDescription explanation",
    "directory": "working_directory cwd",
    "background": "is_background isBackground",
}
_READ = {"path": _PATH, "offset": "offset", "limit": "limit"}
_EDIT = {"path": _PATH, "old": "old_string", "new": "new_string", "replace_all": "replace_all"}
_WRITE = {"path": _PATH, "content": "contents"}
_SEARCH = {"pattern": "pattern query", "path": "path", "glob": "glob include_pattern"}
_GLOB = {"pattern": "glob_pattern globPattern", "path": "target_directory targetDirectory"}
_TASK = {"prompt": "prompt", "description": "description", "agent": "subagent_type name"}
_NAMES: dict[Kind, tuple[str, dict[str, str]]] = {
    "shell": ("Shell run_terminal_command_v2 run_terminal_cmd", _SHELL),
    "read": ("Read ReadFile read_file_v2 read_file", _READ),
    "edit": ("StrReplace search_replace edit_file_v2", _EDIT),
    "write": ("Write write edit_file_v2", _WRITE),
    "patch": ("ApplyPatch apply_patch", {"patch": "input patch"}),
    "search": ("Grep ripgrep_raw_search grep grep_search", _SEARCH),
    "glob": ("Glob glob_file_search", _GLOB),
    "fetch": ("WebFetch web_fetch", {"url": "url"}),
    "web_search": ("WebSearch web_search", {"query": "search_term searchTerm"}),
    "task": ("Task task_v2", _TASK),
    "mcp": ("CallMcpTool", {"server": "server", "tool": "toolName", "input": "arguments"}),
}

TOOLS = Vocabulary(
    *(_row(kind, name, **arguments) for kind, (names, arguments) in _NAMES.items() for name in names.split()),
    *(Tool("todo", name, {}, _todos) for name in ("TodoWrite", "todo_write")),
    *(Tool("question", name, {}, _questions) for name in ("AskQuestion", "ask_question")),
)
