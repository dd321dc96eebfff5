"""The extension's tasks from before version 4, restated as the messages that Cline writes today.

They are Anthropic messages, in which the user's words lie between tags, and a call is often XML in the model's text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from msgspec import DecodeError, json, to_builtins
from msgspec.structs import replace

from h2go_cline.codec.records import Block, Message, Metadata, wrapped
from h2go_core.model import Json

_TOOLS = (
    "execute_command|read_file|write_to_file|replace_in_file|apply_patch|search_files|list_files|browser_action|"
    "list_code_definition_names|use_mcp_tool|access_mcp_resource|load_mcp_documentation|ask_followup_question|"
    "web_fetch|web_search|use_skill|new_task|new_rule|condense|summarize_task|report_bug|attempt_completion|"
    "plan_mode_respond|plan_mode_response|act_mode_respond"
)
_ANSWERS = {
    "attempt_completion": "result",
    **dict.fromkeys(("plan_mode_respond", "plan_mode_response", "act_mode_respond"), "response"),
}
"""The tools through which the model speaks, with the argument that holds its words."""
_ELEMENT = re.compile(rf"(?s)<(thinking|{_TOOLS})>(.*?)(?:</\1>|\Z)")
_RESULT = re.compile(rf"(?s)\A\[(?:{_TOOLS})\b.*?\] Result:\s?")
_TYPED = re.compile(r"(?s)<(task|feedback|user_message)>\n?(.*?)\n?(?:</\1>|\Z)")
_AMBIENT = re.compile(
    r"\s*(<environment_details>|\[TASK RESUMPTION\]|\[ERROR\] You did not use a tool|"
    r"# (task_progress|TODO LIST|Todo List))"
)
_FAILURES = ("The user denied this operation", "The tool execution failed")
_FOLDER = re.compile(r"# Current Working Directory \((.+?)\) Files")


def is_task(first: Message) -> bool:
    return any(block.text.startswith("<task>") for block in first.blocks[:1])


class Task:
    """Takes the messages of one task in order."""

    def __init__(self) -> None:
        self.directory = ""
        self._mode = "act"
        self._numbers = count(1)
        self._awaited: list[str] = []
        """The ids of the last reply's calls, in order."""
        self._spoken: set[str] = set()
        """The ids of those that were only speech."""

    def restate(self, message: Message) -> Iterator[Message]:
        if message.role == "assistant":
            self._awaited.clear()
            yield replace(message, content=[new for block in message.blocks for new in self._said(block)])
            return
        for block in message.blocks:
            if block.text.lstrip().startswith("<environment_details>"):
                self._mode = "plan" if "\nPLAN MODE" in block.text else "act"
                self.directory = self.directory or "".join(_FOLDER.findall(block.text)[:1])
        prompt, results, others = list[Block](), list[Block](), list[Block]()
        for block in self._gathered(message.blocks):
            if block.type != "tool_result":
                (others if block.type == "text" else prompt).append(block)
            elif block.tool_use_id in self._spoken:
                others += [Block("text", match[0]) for match in _TYPED.finditer(_text(block.content))]
                prompt += [
                    Block("image", source=item.get("source")) for item in _items(block.content) if "source" in item
                ]
            else:
                results.append(replace(block, is_error=_text(block.content).startswith(_FAILURES)))
                others += [Block("text", m[0]) for m in _TYPED.finditer(_feedback(_text(block.content)))]
        typed, attached = self._sorted(others)
        if results:
            yield replace(message, content=results)
        if typed or prompt:
            yield replace(message, content=[Block("text", wrapped("\n\n".join(typed), self._mode)), *prompt])
        for text in attached:
            yield replace(message, content=text, metadata=Metadata(user_run_span=0))

    def _sorted(self, blocks: list[Block]) -> tuple[list[str], list[str]]:
        """What was typed, and what came with it, such as a mentioned file."""
        typed, attached = [], []
        for text in (block.text for block in blocks if not block.text.lstrip().startswith("<environment_details>")):
            if match := _TYPED.search(text):
                typed.append(match[2])
                attached.append(text[match.end() :].strip())
            elif not _AMBIENT.match(text):
                attached.append(text)
        return typed, attached

    def _gathered(self, blocks: list[Block]) -> list[Block]:
        """Results in text become blocks. One starts with a heading, and its output may follow in further blocks."""
        found: list[Block] = []
        result: Block | None = None
        for block in blocks:
            if block.type == "tool_result" and isinstance(block.content, str):
                found.append(replace(block, content=_RESULT.sub("", block.content, 1)))
            elif self._awaited and (heading := _RESULT.match(block.text)):
                output = [{"type": "text", "text": text} for text in [block.text[heading.end() :]] if text]
                found.append(result := Block("tool_result", tool_use_id=self._awaited.pop(0), content=output))
            elif result and (block.type == "image" or not result.content):
                result.content.append(to_builtins(block))
            else:
                result = None
                found.append(block)
        return found

    def _said(self, block: Block) -> Iterator[Block]:
        if block.type == "tool_use":
            yield self._call(block.id, block.name, block.input)
        elif block.type != "text":
            yield block
        else:
            at = 0
            for match in _ELEMENT.finditer(block.text):
                yield Block("text", block.text[at : match.start()].strip())
                at = match.end()
                if match[1] == "thinking":
                    yield Block("thinking", thinking=match[2].strip())
                else:
                    yield self._call(f"call_{next(self._numbers)}", match[1], _arguments(match[2]))
            yield Block("text", block.text[at:].strip())

    def _call(self, id: str, name: str, input: Any) -> Block:
        self._awaited.append(id)
        if isinstance(input, dict):
            if isinstance(words := input.get(_ANSWERS.get(name)), str):
                self._spoken.add(id)
                return Block("text", words)
            input = {key: _parsed(value) if key in ("arguments", "options") else value for key, value in input.items()}
        return Block("tool_use", id=id, name=name, input=input)


def _arguments(body: str) -> Json:
    """A file's content may itself hold tags, so it runs to the last one that closes it."""
    pattern = r"(?s)<(content|diff)>\n?(.*)</\1>|<(\w+)>(.*?)(?:</\3>|\Z)"
    return {m[1] or m[3]: m[2] if m[1] else m[4].strip() for m in re.finditer(pattern, body)}


def _parsed(value: Any) -> Any:
    with suppress(DecodeError, TypeError, RecursionError):
        return json.decode(value)
    return value


def _items(content: Any) -> list[Json]:
    return [item for item in content if isinstance(item, dict)] if isinstance(content, list) else []


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(str(item.get("text", "")) for item in _items(content))


def _feedback(output: str) -> str:
    """What the user typed when asked to approve a call. Elsewhere in an output, such tags are only text."""
    return output.partition("user provided the following feedback:")[2]
