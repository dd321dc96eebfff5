"""Telling what the user typed from what Qwen Code added to a message."""

from h2go_core.model import Context, PromptPart, Text
from h2go_core.notices import Notices
from h2go_core.transcript import genai
from h2go_qwen.codec.records import Record


def read(record: Record, typed: str, notices: Notices) -> list[PromptPart]:
    """`typed` is the command that the message is the expansion of, or the user's own words in it, if known."""
    if record.h2go:
        return genai.plain_parts(record.parts, notices)
    parts = [_sorted(part) if type(part) is Text else part for part in genai.prompt_of(record.parts, notices)]
    if record.subtype == "mid_turn_user_message" and typed:  # The message has them after a line of Qwen Code's.
        parts = [part for part in parts if type(part) is not Text or not part.text.endswith(typed)]
    return genai.as_typed(typed, parts)


def _sorted(part: Text) -> PromptPart:
    start = part.text.lstrip()
    if start.startswith("<system-reminder>") and start.rstrip().endswith("</system-reminder>"):
        return Context(part.text, ambient=True)
    if start.startswith("<qwen:user-prompt-submit-context>"):
        return Context(part.text)
    return Text(part.text.removesuffix("\n\n"))  # Qwen Code adds these to a prompt from standard input.
