"""Cline's tools in neutral terms. Four of them take a batch, which is read as one call for each item."""

import re
import shlex
from typing import Any

from h2go_core.model import Json, ToolCall
from h2go_core.tools import Tool, Vocabulary, without
from h2go_core.tools.dialect import Dialect

BATCHES = {
    "run_commands": ("commands", "command", "cmd"),
    "read_files": ("files", "paths", "file_paths", "path"),
    "search_codebase": ("queries",),
    "fetch_web_content": ("requests",),
}
"""The key of each one's items, and then the others that Cline accepts from a model."""
_REPLACEMENT = r"(?ms)^[-<]{3,} SEARCH>?\n(.*?)^={3,}\n(.*?)^[+>]{3,} REPLACE>?$"


def split(name: str, input: Any) -> list[Any]:
    """The input of each call that one use of a tool stands for."""
    if not isinstance(input, dict):
        return [input]
    if name == "replace_in_file" and isinstance(diff := input.get("diff"), str):
        blocks = [match[0] for match in re.finditer(_REPLACEMENT, diff)]
        return [{**input, "diff": block} for block in blocks] if len(blocks) > 1 else [input]
    for key in BATCHES.get(name, ()):
        if isinstance(items := input.get(key), list) and items:
            return [{**input, key: [item]} for item in items]
    return [input]


def _only_item(name: str, given: Json) -> tuple[Any, Json]:
    """The item of a batch of one, and the other arguments."""
    key = next(iter(given.keys() & BATCHES[name] if BATCHES[name][0] not in given else BATCHES[name]), "")
    (item,) = given[key] if isinstance(given[key], list) else [given[key]]
    return item, without(given, key)


def _from_command(given: Json) -> Json:
    item, rest = _only_item("run_commands", given)
    program, arguments = (item["command"], item.get("args")) if isinstance(item, dict) else (item, rest.get("args"))
    return {**without(rest, "args"), "command": shlex.join([program, *arguments]) if arguments else program}


def _from_file(given: Json) -> Json:
    item, rest = _only_item("read_files", given)
    fields = {**rest, **(item if isinstance(item, dict) else {"path": item})}
    first, last = fields.pop("start_line", None), fields.pop("end_line", None)
    return fields | ({"offset": first} if first else {}) | ({"limit": last - (first or 1) + 1} if last else {})


def _to_file(given: Json) -> Json:
    first, limit = given.get("offset"), given.get("limit")
    lines = ({"start_line": first} if first else {}) | ({"end_line": (first or 1) + limit - 1} if limit else {})
    return {"files": [{"path": given["path"], **lines}], **without(given, "path", "offset", "limit")}


def _from_query(given: Json) -> Json:
    item, rest = _only_item("search_codebase", given)
    return {**rest, "pattern": item}


def _from_request(given: Json) -> Json:
    item, rest = _only_item("fetch_web_content", given)
    return {**rest, **item}


def _whole_file(given: Json) -> Json:
    """With a line to insert at, the text is not the whole file."""
    return without(given, "old_text", "insert_line") if given.get("insert_line") is None else {}


def _from_question(given: Json) -> Json:
    options = given.get("options") or []
    if not isinstance(options, list):
        raise TypeError(options)
    return {"questions": [{"question": given["question"], "options": [{"label": label} for label in options]}]}


def _to_question(given: Json) -> Json:
    """Cline asks one plain question at a time. Any other keeps its neutral name, and so all that it says."""
    (asked,) = given["questions"]
    native = {"question": asked["question"], "options": [option["label"] for option in asked["options"]]}
    if _from_question(native) != given:
        raise ValueError(given)
    return native


def _from_replacement(given: Json) -> Json:
    ((old, new),) = re.findall(_REPLACEMENT, given["diff"])
    return {**without(given, "diff"), "old": old.removesuffix("\n"), "new": new.removesuffix("\n")}


class _Tools(Vocabulary):
    def mcp_name(self, server: str, tool: str) -> str:
        return f"{server}__{tool}"

    def parse_mcp(self, name: str) -> tuple[str, str] | None:
        return super().parse_mcp(name) or super().parse_mcp(f"mcp__{name}")

    def call(self, id: str, name: str, input: Any) -> ToolCall:
        """Each agent that the user defines is a tool of its own."""
        call = super().call(id, name, input)
        if call.kind == "other" and name.startswith("subagent_") and isinstance(call.input.get("prompt"), str):
            call.kind, call.arguments = "task", {**call.input, "agent": name.removeprefix("subagent_")}
        return call


TOOLS = _Tools(
    Tool("shell", "run_commands", {}, _from_command, lambda a: {"commands": [a["command"]], **without(a, "command")}),
    Tool("read", "read_files", {}, _from_file, _to_file),
    Tool("search", "search_codebase", {}, _from_query, lambda a: {"queries": [a["pattern"]], **without(a, "pattern")}),
    Tool("fetch", "fetch_web_content", {}, _from_request, lambda given: {"requests": [given]}),
    Tool("edit", "editor", {"old": "old_text", "new": "new_text"}, lambda given: without(given, "insert_line")),
    Tool("write", "editor", {"content": "new_text"}, _whole_file),
    Tool("patch", "apply_patch", {"patch": "input"}),
    Tool("web_search", "web_search"),
    Tool("task", "spawn_agent", {"prompt": "task"}),
    Tool("question", "ask_question", {}, _from_question, _to_question),
    Tool("skill", "skills", {"name": "skill"}),
    # The extension's tools before version 4. Its `read_file` is the neutral one.
    Tool("shell", "execute_command", {}, lambda given: without(given, "requires_approval")),
    Tool("write", "write_to_file"),
    Tool("edit", "replace_in_file", {}, _from_replacement),
    Tool("search", "search_files", {"pattern": "regex", "glob": "file_pattern"}),
    Tool("fetch", "web_fetch"),
    Tool("question", "ask_followup_question", {}, _from_question),
    Tool("skill", "use_skill", {"name": "skill_name"}),
    Tool("mcp", "use_mcp_tool", {"server": "server_name", "tool": "tool_name", "input": "arguments"}),
)

DIALECT = Dialect(TOOLS, max_base64=8_000_000)  # What the model is sent must fit in a transcript; see `overflow`.
