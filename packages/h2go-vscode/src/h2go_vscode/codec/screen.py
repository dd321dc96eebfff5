"""Reading a response's parts, which are what the screen shows.

They are all that a request without rounds has, and they alone tell of failures and of a subagent's work.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import DecodeError

from h2go_core.model import Media, Reasoning, Result, Text
from h2go_core.text.sanitising import printable
from h2go_vscode.codec.prompts import path_of
from h2go_vscode.codec.records import Details, Markdown, Output, Part, Rendered, ToolData, decode
from h2go_vscode.paths import native_path
from h2go_vscode.tools import SCREEN_IDS

TOOL, EDIT = "toolInvocationSerialized", "textEditGroup"
_SPOKEN = {"", "markdownContent", "markdownVuln", "inlineReference"}
UNREAD = {
    "notebookEditGroup", "workspaceEdit", "externalEdit", "multiDiffData", "treeData", "questionCarousel",
    "planReview", "elicitationSerialized", "pullRequest",
}  # fmt: skip
"""Widgets for something that the rounds hold too."""
KNOWN = {
    TOOL, EDIT, *_SPOKEN, *UNREAD, "thinking", "undoStop", "codeblockUri", "confirmation", "warning", "info",
    "systemNotification", "hook", "mcpServersStarting", "prepareToolInvocation", "progressMessage", "progressTask",
    "progressTaskSerialized", "command", "extensions", "clearToPreviousToolInvocation", "autoModeResolution",
    "disabledClaudeHooks",
}  # fmt: skip
_NAMES = {id: name for name, id in SCREEN_IDS.items()}
_DENIED, _SKIPPED = 0, 5


def items(parts: list[Part]) -> Iterator[Text | Reasoning | Part]:
    """Whole sentences, thoughts, and the parts that stand for a call."""
    # An edit is drawn in a code block of its own, whose fences are parts too.
    scaffolding = {
        near
        for at, part in enumerate(parts)
        if part.kind in (EDIT, "codeblockUri")
        for near in range(max(at - 2, 0), min(at + 3, len(parts)))
        if _is_fence(_words(parts[near]))
    }
    words: list[str] = []
    for at, part in enumerate(parts):
        if part.kind in _SPOKEN and at not in scaffolding:
            words.append(_words(part))
        elif (item := _item(part)) is not None:
            yield from (Text("".join(words).strip()), item)
            words.clear()
    yield Text("".join(words).strip())


def _item(part: Part) -> Reasoning | Part | None:
    if part.kind == "thinking":
        thought = "".join(map(str, part.value)) if isinstance(part.value, list) else part.value
        return Reasoning(thought) if thought and isinstance(thought, str) else None
    return part if part.kind == EDIT or (part.kind == TOOL and part.presentation != "hidden") else None


def _is_fence(text: str) -> bool:
    return text.startswith("\n```") and text.endswith("```\n") and not text.strip("`\n")


def _words(part: Part) -> str:
    if part.kind == "inlineReference":
        target = part.inline_reference
        symbol = target.get("name") if isinstance(target, dict) else None
        name = part.name or symbol or path_of(target).replace("\\", "/").rpartition("/")[2]
        return f"`{name}`" if name else ""
    value = part.content.get("value") if isinstance(part.content, dict) else part.value
    return value if isinstance(value, str) else ""


def name(part: Part) -> str:
    return "insert_edit_into_file" if part.kind == EDIT else _NAMES.get(part.tool_id, part.tool_id)


def parsed(arguments: Any) -> Any:
    """Arguments are JSON inside a string, unless the model got them wrong."""
    with suppress(DecodeError):
        return decode(Any, arguments or "{}") if isinstance(arguments, str) else arguments
    return arguments


def arguments(part: Part) -> Any:
    """As much of a call's arguments as the screen kept."""
    data, details = part.tool_specific_data or ToolData(), part.result_details
    if part.kind == EDIT:
        groups = [group for group in part.edits if isinstance(group, list)] if isinstance(part.edits, list) else []
        texts = [str(edit.get("text", "")) for group in groups for edit in group if isinstance(edit, dict)]
        return {"filePath": native_path(part.uri.path) if part.uri else "", "code": "\n".join(texts)}
    if isinstance(details, Details) and (given := decode(Any, details.input)):
        return parsed(given)
    match data.kind:
        case "terminal":
            line = data.command_line
            return {"command": line.user_edited or line.original if line else data.command}
        case "todoList":
            return {"todoList": data.todo_list}
        case "subagent":
            return {"prompt": data.prompt, "description": data.description}
    if given := data.raw_input or data.input:
        return parsed(given)
    message = part.invocation_message
    if isinstance(message, Markdown) and len(message.uris) == 1:
        path = native_path(next(iter(message.uris.values())).path)
        return {"path" if name(part) == "list_dir" else "filePath": path}
    return {"description": _plain(message)}


def result(part: Part) -> Result:
    """The output that the screen shows; failing that, its line on what was done."""
    data, details = part.tool_specific_data or ToolData(), part.result_details
    outputs: list[Output] | str = []
    terminal = Rendered()
    with suppress(DecodeError):
        outputs = decode(list[Output] | str, details.output) if isinstance(details, Details) else []
        terminal = decode(Rendered, data.terminal_command_output)
    if isinstance(outputs, str):
        outputs = [Output(outputs, is_text=True)]
    text = "\n".join(output.value for output in outputs if output.is_text)
    media = [Media(o.mime_type, o.value) for o in outputs if o.value and o.mime_type and not o.is_text]
    text = text or printable(terminal.text) or data.result or (data.output if isinstance(data.output, str) else "")
    if not text and not media:
        found = map(path_of, details) if isinstance(details, list) else ()
        done = "The edit was applied." if part.kind == EDIT else _plain(part.past_tense_message)
        text = "\n".join(dict.fromkeys([done, *found]))
    return Result(text, bool(failed(part)), media)


def failed(part: Part) -> bool | None:
    """None where the part does not say."""
    details, data, answer = part.result_details, part.tool_specific_data, part.is_confirmed
    if answer is False or part.result_error or (isinstance(answer, dict) and answer.get("type") in (_DENIED, _SKIPPED)):
        return True
    if data and data.terminal_command_state and data.terminal_command_state.exit_code is not None:
        return data.terminal_command_state.exit_code != 0
    return details.is_error if isinstance(details, Details) else None


def _plain(message: str | Markdown) -> str:
    return message if isinstance(message, str) else message.value
