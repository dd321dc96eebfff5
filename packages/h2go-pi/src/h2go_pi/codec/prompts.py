"""Pi puts attached files and skills into the text of a prompt. This tells them from what was typed."""

import re

from h2go_core.model import Context, PromptPart, Text

_SKILL = re.compile(r'<skill name="([^"\n]+)" location="[^"\n]+">\n')
_FILE = re.compile(r'<file name="[^"\n]+">')


def parts_of(text: str) -> list[PromptPart]:
    if (skill := _SKILL.match(text)) and (end := text.find("\n</skill>")) > 0:
        end += len("\n</skill>")
        return [Text(f"/skill:{skill[1]} {text[end:].strip()}".strip()), Context(text[:end])]
    parts: list[PromptPart] = []
    at = 0
    while _FILE.match(text, at) and (end := text.find("</file>\n", at)) > 0:
        parts.append(Context(text[at : end + len("</file>")]))
        at = end + len("</file>\n")
    return [Text(text[at:]), *parts]
