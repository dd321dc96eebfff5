"""Telling what the user typed from what Gemini CLI added to a message."""

import re

from h2go_core.model import Context, PromptPart, Text
from h2go_core.notices import Notices
from h2go_core.transcript import genai
from h2go_gemini.codec.records import GUARD, Line

_AMBIENT = (
    "<loaded_context>", "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context", "System: Please continue.",
)  # fmt: skip
_INJECTED = ("<hook_context>", "I ran the following shell command:\n```")
_STEERING = re.compile(r"(?s)User steering update:\n<user_input>\n(.*)\n</user_input>\nInternal instruction:")


def read(line: Line, notices: Notices) -> list[PromptPart]:
    if line.h2go:
        parts = genai.plain_parts(line.parts, notices)
        if parts and type(first := parts[0]) is Text:
            first.text = first.text.removeprefix(GUARD)
        return parts
    parts = [_sorted(part) if type(part) is Text else part for part in genai.prompt_of(line.parts, notices)]
    return genai.as_typed("".join(part.text or "" for part in genai.parts_of(line.display_content)), parts)


def _sorted(part: Text) -> PromptPart:
    start = part.text.lstrip()
    if start.startswith(_AMBIENT + _INJECTED):
        return Context(part.text, ambient=start.startswith(_AMBIENT))
    steering = _STEERING.match(start)
    return Text(steering[1]) if steering else part
