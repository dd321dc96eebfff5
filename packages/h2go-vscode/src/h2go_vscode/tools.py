"""Copilot Chat's tools, under the names that its model uses."""

import re

from h2go_core.model import Json
from h2go_core.tools import Tool, UnderscoredVocabulary, patches, todo_text, without
from h2go_core.tools.dialect import Dialect

SCREEN_IDS = {
    "read_file": "copilot_readFile",
    "create_file": "copilot_createFile",
    "replace_string_in_file": "copilot_replaceString",
    "multi_replace_string_in_file": "copilot_multiReplaceString",
    "insert_edit_into_file": "copilot_insertEdit",
    "apply_patch": "copilot_applyPatch",
    "grep_search": "copilot_findTextInFiles",
    "file_search": "copilot_findFiles",
    "semantic_search": "copilot_searchCodebase",
    "list_dir": "copilot_listDirectory",
    "get_errors": "copilot_getErrors",
    "get_changed_files": "copilot_getChangedFiles",
    "fetch_webpage": "copilot_fetchWebPage",
}
"""The `toolId` of a call's response part, where it differs from the name."""

_STATUSES = {"pending": "not-started", "in_progress": "in-progress"}


def mcp_tool(name: str, server: str) -> str | None:
    """The tool in a name, if that server's name starts it. VS Code shortens the server's, and numbers namesakes."""
    stem = re.sub(r"[^a-z0-9_.-]+", "_", server.lower())
    match = re.fullmatch(rf"mcp_(?:{re.escape(stem[:13])}\d*|{re.escape(stem[:12])}\d)_(.+)", name)
    return match[1] if match else None


def _unexplained(arguments: Json) -> Json:
    return without(arguments, "explanation")


def _shell(arguments: Json) -> Json:
    background = arguments.get("background") or arguments.get("mode") == "async"
    return without(arguments, "goal", "mode", "background") | ({"background": True} if background else {})


def _read(arguments: Json) -> Json:
    neutral = without(arguments, "startLine", "endLine")
    if "startLine" in arguments:
        neutral["offset"] = arguments["startLine"]
    if "endLine" in arguments:
        neutral["limit"] = arguments["endLine"] - arguments.get("startLine", 1) + 1
    return neutral


def _read_file(arguments: Json) -> Json:
    native = without(arguments, "offset", "limit")
    if "offset" in arguments:
        native["startLine"] = arguments["offset"]
    if "limit" in arguments:
        native["endLine"] = arguments.get("offset", 1) + arguments["limit"] - 1
    return native


def _replacements(arguments: Json) -> Json:
    edits = [patches.from_edit(e["filePath"], e["oldString"], e["newString"]) for e in arguments["replacements"]]
    sections = (edit.removeprefix("*** Begin Patch\n").removesuffix("*** End Patch") for edit in edits)
    return {"patch": f"*** Begin Patch\n{''.join(sections)}*** End Patch"}


def _search(arguments: Json) -> Json:
    neutral = without(arguments, "isRegexp")
    if arguments.get("isRegexp") is False:
        neutral["pattern"] = re.sub(r"[][\\.*+?^$(){}|]", r"\\\g<0>", neutral["pattern"])
    return neutral


def _fetch(arguments: Json) -> Json:
    (url,) = arguments["urls"]
    return {"url": url, **without(arguments, "urls")}


def _todos(arguments: Json) -> Json:
    statuses = {native: neutral for neutral, native in _STATUSES.items()}
    return {
        "todos": [{"content": t["title"], "status": statuses.get(t["status"], t["status"])} for t in arguments["todos"]]
    }


def _todo_list(arguments: Json) -> Json:
    return {
        "todos": [
            {"id": number, "title": todo_text(todo), "status": _STATUSES.get(todo["status"], todo["status"])}
            for number, todo in enumerate(arguments["todos"], 1)
        ]
    }


def _questions(arguments: Json, old: str, new: str) -> Json:
    renamed = [{new if key == old else key: value for key, value in q.items()} for q in arguments["questions"]]
    return {**arguments, "questions": renamed}


TOOLS = UnderscoredVocabulary(
    Tool("shell", "run_in_terminal", {"description": "explanation", "background": "isBackground"}, _shell),
    Tool("read", "read_file", {"path": "filePath"}, _read, _read_file),
    Tool("edit", "replace_string_in_file", {"path": "filePath", "old": "oldString", "new": "newString"}, _unexplained),
    Tool("write", "create_file", {"path": "filePath"}),
    Tool("patch", "apply_patch", {"patch": "input"}, _unexplained),
    Tool("patch", "multi_replace_string_in_file", to_neutral=_replacements),
    Tool(
        "search",
        "grep_search",
        {"pattern": "query", "glob": "includePattern"},
        _search,
        lambda given: {**given, "isRegexp": True},
    ),
    Tool("glob", "file_search", {"pattern": "query"}),
    Tool(
        "fetch",
        "fetch_webpage",
        {"prompt": "query"},
        _fetch,
        lambda given: {"urls": [given["url"]], **without(given, "url")},
    ),
    Tool("todo", "manage_todo_list", {"todos": "todoList"}, _todos, _todo_list),
    Tool("task", "runSubagent", {"agent": "agentName"}),
    Tool("task_output", "get_terminal_output", {"task_id": "id"}),
    Tool(
        "question",
        "vscode_askQuestions",
        to_neutral=lambda given: _questions(given, "multiSelect", "multiple"),
        to_native=lambda given: _questions(given, "multiple", "multiSelect"),
    ),
    Tool("skill", "skill", {"name": "skill"}),
)

DIALECT = Dialect(TOOLS)
