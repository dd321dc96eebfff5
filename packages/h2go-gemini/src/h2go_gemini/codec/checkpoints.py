"""Telling which of a session's messages a restored checkpoint repeats.

A checkpoint has only what the model is sent, under new ids, and with neighbours of one role joined. The originals have
more: times, reasoning, subagents and whole outputs.
"""

from msgspec.json import encode

from h2go_gemini.codec.records import ACKNOWLEDGEMENT, INTERRUPTED, Line, Message


def originals(old: list[Message], copies: list[Message]) -> list[list[Message]]:
    """For each of the leading copies, the old messages that it stands for. A turn counts only whole."""
    at, first = 0, _said(copies[0].line)
    for place, message in enumerate(old):
        if message.is_summary and (summary := _said(message.line)) and first.startswith(summary):
            at = place + 1
            first = first.removeprefix(summary)
            break
    groups: list[list[Message]] = []
    group, whole = old[:at], 0
    for number, copy in enumerate(copies):
        if copy.line.is_prompt:
            whole = number
        rest = _said(copy.line) if number else first
        while rest and at < len(old):
            message, at = old[at], at + 1
            if message.is_summary:  # The checkpoint is older than this compaction.
                continue
            if rest.startswith(said := _said(message.line)):
                rest = rest.removeprefix(said)
            elif not message.line.is_prompt:  # A prompt may be one that the model was not sent.
                break
            group.append(message)
        if rest:
            return groups[:whole]
        while group and at < len(old) and not (old[at].is_summary or old[at].line.type == "gemini"):
            if old[at].line.is_prompt or _said(old[at].line):
                break
            group.append(old[at])
            at += 1
        groups.append(group)
        group = []
    return groups


def _said(line: Line) -> str:
    """Its words and calls, in a form that is the same however messages are joined."""
    if line.type not in ("user", "gemini"):
        return ""
    pieces = []
    for part in line.parts:
        if part.text and not part.thought and part.text not in (ACKNOWLEDGEMENT, INTERRUPTED):
            pieces.append(part.text)
        elif part.function_call and not line.tool_calls:
            pieces.append(_call(part.function_call.name, part.function_call.args))
    pieces += [_call(call.name, call.args) for call in line.tool_calls]
    return "".join("".join(pieces).split())


def _call(name: str, arguments: object) -> str:
    return name + encode(arguments or {}, order="sorted").decode()
