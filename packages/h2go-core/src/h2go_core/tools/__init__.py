"""Each harness's table of tools, which translates calls to and from their neutral form."""

import re
from binascii import crc32
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from h2go_core.model import Json, Kind, Result, ToolCall
from h2go_core.tools import patches

MAX_NAME = 64

NEUTRAL: dict[Kind, tuple[str, dict[str, type]]] = {
    # kind: (its name in a harness that lacks it, required arguments)    optional arguments
    "shell": ("run_command", {"command": str}),  # description, directory, timeout (ms), background
    "read": ("read_file", {"path": str}),  # offset (first line, from 1), limit (lines)
    "edit": ("edit_file", {"path": str, "old": str, "new": str}),  # replace_all
    "write": ("write_file", {"path": str, "content": str}),
    "patch": ("apply_patch", {"patch": str}),
    "search": ("search_text", {"pattern": str}),  # path, glob
    "glob": ("find_files", {"pattern": str}),  # path
    "fetch": ("fetch_url", {"url": str}),  # prompt
    "web_search": ("search_web", {"query": str}),
    # Each to-do has: content, status (pending, in_progress, completed, cancelled), priority (high, medium, low)
    "todo": ("set_todos", {"todos": list}),
    "task": ("run_subagent", {"prompt": str}),  # description, agent, model, background
    "task_output": ("background_output", {"task_id": str}),
    # Each question has: question, header, options (label, description), multiple
    "question": ("ask_questions", {"questions": list}),
    "skill": ("use_skill", {"name": str}),  # args
    "mcp": ("call_mcp_tool", {"server": str, "tool": str, "input": dict}),
}


class Tool(Struct, frozen=True):
    """One row of the table. Arguments that it does not rename keep their names."""

    kind: Kind
    name: str
    renames: dict[str, str] = {}
    """Neutral name to native name."""
    to_neutral: Callable[[Json], Json] | None = None
    to_native: Callable[[Json], Json] | None = None
    """For differences beyond names. Both work on neutral names, and may raise on arguments of the wrong shape."""


class Vocabulary:
    """A harness's tools. The first row of a kind is the one written; later rows are older or other names."""

    def __init__(self, *tools: Tool) -> None:
        rows = [*tools, *(Tool(kind, name) for kind, (name, _) in NEUTRAL.items())]
        self._kinds = {tool.kind for tool in tools}
        self._by_kind = {tool.kind: tool for tool in reversed(rows)}
        self._by_name: dict[str, list[tuple[Tool, dict[str, str]]]] = {}
        for tool in rows:
            self._by_name.setdefault(tool.name, []).append((tool, {v: k for k, v in tool.renames.items()}))

    def mcp_name(self, server: str, tool: str) -> str:
        return f"mcp__{server}__{tool}"

    def parse_mcp(self, name: str) -> tuple[str, str] | None:
        """The server and tool that a name stands for, if it does."""
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return (server, tool) if name.startswith("mcp__") and server and tool else None

    def call(self, id: str, name: str, input: Any) -> ToolCall:
        """Understand a native call. Its kind is "other" unless it has the arguments that the kind requires."""
        if type(input) is not dict:
            input = {} if input is None else {"input": input}
        for tool, renames in self._by_name.get(name, ()):
            arguments = _renamed(input, renames)
            if tool.to_neutral:
                arguments = _try_reshape(tool.to_neutral, arguments) or {}
            if is_complete(tool.kind, arguments):
                return ToolCall(id, name, input, tool.kind, arguments)
        if mcp := self.parse_mcp(name):
            return ToolCall(id, name, input, "mcp", {"server": mcp[0], "tool": mcp[1], "input": input})
        return ToolCall(id, name, input)

    def translate(self, call: ToolCall, *, native: bool = False) -> list[ToolCall]:
        """The call as this harness would have made it; `native` if it did. A patch may become several edits."""
        id, kind, given = call.id, call.kind, call.arguments
        if native or not is_complete(kind, given):
            calls = [self.call(id, api_word(call.name) or "tool", call.input)]
        elif kind == "mcp":
            calls = [self.call(id, self._api_mcp_name(given["server"], given["tool"]), given["input"])]
        elif kind in self._kinds:
            calls = [self._native_call(id, kind, given)]
        else:
            calls = [self._native_call(id, kind, arguments) for kind, arguments in self._equivalents(kind, given)]
            for earlier in calls[:-1]:
                earlier.result = call.result and Result(patches.CONTINUED, call.result.is_error)
        last = calls[-1]
        last.result, last.child = call.result, call.child
        return calls

    def _api_mcp_name(self, server: str, tool: str) -> str:
        """Each part of a long name is shortened by itself, so that it still reads as a server and a tool."""
        if len(self.mcp_name(server, tool)) > MAX_NAME:
            server = api_word(server, 40)
            tool = api_word(tool, MAX_NAME - len(self.mcp_name(server, "")))
        return api_word(self.mcp_name(server, tool))

    def _equivalents(self, kind: Kind, given: Json) -> list[tuple[Kind, Json]]:
        """The calls that do the same as one of a kind that this harness lacks."""
        if kind == "patch" and "edit" in self._kinds and (edits := patches.to_edits(given["patch"])):
            return edits
        # A patch cannot say "replace every occurrence".
        if kind == "edit" and "patch" in self._kinds and not given.get("replace_all"):
            return [("patch", {"patch": patches.from_edit(given["path"], given["old"], given["new"])})]
        if kind == "write" and "patch" in self._kinds:
            return [("patch", {"patch": patches.from_write(given["path"], given["content"])})]
        return [(kind, given)]

    def _native_call(self, id: str, kind: Kind, arguments: Json) -> ToolCall:
        """It goes through `call`, so that it equals what this harness's reader will return for it."""
        tool = self._by_kind[kind]
        shaped = _try_reshape(tool.to_native, arguments) if tool.to_native else arguments
        if shaped is None:
            return self.call(id, NEUTRAL[kind][0], arguments)
        return self.call(id, tool.name, _renamed(shaped, tool.renames))


class UnderscoredVocabulary(Vocabulary):
    """For a harness that names a server's tool `mcp_server_tool`, which does not say where the server's name ends."""

    def mcp_name(self, server: str, tool: str) -> str:
        return f"mcp_{server}_{tool}"

    def parse_mcp(self, name: str) -> tuple[str, str] | None:
        server, _, tool = name.removeprefix("mcp_").partition("_")
        return (server, tool) if name.startswith("mcp_") and server and tool else None

    def translate(self, call: ToolCall, *, native: bool = False) -> list[ToolCall]:
        calls = super().translate(call, native=native)
        if call.kind == "mcp" and is_complete("mcp", call.arguments):
            calls[0].kind, calls[0].arguments = "mcp", call.arguments
        return calls


_REQUIRED = {kind: tuple(required.items()) for kind, (_, required) in NEUTRAL.items()}


def is_complete(kind: Kind, arguments: Json) -> bool:
    for key, expected in _REQUIRED.get(kind, ()):
        if type(arguments.get(key)) is not expected:
            return False
    return kind != "other"


def without(arguments: Json, *names: str) -> Json:
    return {name: value for name, value in arguments.items() if name not in names}


def todo_text(item: Json) -> str:
    """A to-do's text with its priority, for where there is no field for that. The default goes without saying."""
    text, priority = item["content"], item.get("priority")
    return f"{text} ({priority} priority)" if priority and priority != "medium" else text


def rename_in_items(key: str, neutral: str, native: str) -> tuple[Callable[[Json], Json], Callable[[Json], Json]]:
    """A row's `to_neutral` and `to_native`, where one field has another name in each item of the list `key`."""
    return (
        lambda given: {**given, key: [_renamed(item, {native: neutral}) for item in given[key]]},
        lambda given: {**given, key: [_renamed(item, {neutral: native}) for item in given[key]]},
    )


def _renamed(arguments: Json, renames: dict[str, str]) -> Json:
    if renames.keys().isdisjoint(arguments):
        return arguments.copy()
    renamed = {}
    for key in arguments:  # Before Python 3.12 a comprehension is a call, and this runs thrice for each tool call.
        renamed[renames.get(key, key)] = arguments[key]
    return renamed


def _try_reshape(reshape: Callable[[Json], Json], arguments: Json) -> Json | None:
    """Models get arguments wrong, and such a call must survive as it was."""
    try:
        return reshape(arguments)
    except (LookupError, TypeError, AttributeError, ValueError):
        return None


def api_word(text: str, limit: int = MAX_NAME) -> str:
    """A name or id within what every model API takes. One that loses letters ends in a checksum, to stay distinct."""
    if len(text) <= limit and text.isascii():
        return text if text.isidentifier() else re.sub(r"[^A-Za-z0-9_-]", "_", text)
    start = re.sub(r"[^A-Za-z0-9_-]", "_", text[: limit - 9])
    return f"{start}-{crc32(text.encode(errors='surrogatepass')):08x}"
