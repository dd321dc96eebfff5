"""Gemini CLI's tools in neutral terms."""

import re

from h2go_core.model import Json
from h2go_core.tools import Tool, UnderscoredVocabulary, rename_in_items, without
from h2go_core.tools.dialect import IMAGES, Dialect


def _from_lines(given: Json) -> Json:
    if "end_line" not in given:
        return given
    return {**without(given, "end_line"), "limit": given["end_line"] - given.get("offset", 1) + 1}


def _to_lines(given: Json) -> Json:
    if not given.get("limit"):
        return given
    return {**without(given, "limit"), "end_line": (given.get("offset") or 1) + given["limit"] - 1}


def _from_fetch(given: Json) -> Json:
    """The address is somewhere in the prompt."""
    if "url" in given:
        return given
    url = re.findall(r"https?://[^\s<>\"]*[^\s<>\".,;)]", given["prompt"])[0]
    rest = given["prompt"].removeprefix(url).strip()
    return {"url": url, "prompt": rest} if rest else {"url": url}


def _to_fetch(given: Json) -> Json:
    native = {"prompt": f"{given['url']}\n{given.get('prompt', '')}".strip()}
    return native if _from_fetch(native) == given else given


_FILE = {"path": "file_path"}
_EDIT = {**_FILE, "old": "old_string", "new": "new_string", "replace_all": "allow_multiple"}

TOOLS = UnderscoredVocabulary(
    Tool("shell", "run_shell_command", {"directory": "dir_path", "background": "is_background"}),
    Tool("read", "read_file", {**_FILE, "offset": "start_line"}, _from_lines, _to_lines),
    Tool("read", "read_file", {"path": "absolute_path"}),
    Tool("edit", "replace", _EDIT),
    Tool("write", "write_file", _FILE),
    Tool("search", "grep_search", {"path": "dir_path", "glob": "include_pattern"}),
    Tool("search", "search_file_content", {"path": "dir_path", "glob": "include"}),
    Tool("glob", "glob", {"path": "dir_path"}),
    Tool("fetch", "web_fetch", {}, _from_fetch, _to_fetch),
    Tool("web_search", "google_web_search"),
    Tool("todo", "write_todos", {}, *rename_in_items("todos", "content", "description")),
    Tool("task", "invoke_agent", {"agent": "agent_name"}),
    Tool("question", "ask_user", {}, *rename_in_items("questions", "multiple", "multiSelect")),
    Tool("skill", "activate_skill"),
)

DIALECT = Dialect(TOOLS, prompt_media=IMAGES | {"application/pdf"})
