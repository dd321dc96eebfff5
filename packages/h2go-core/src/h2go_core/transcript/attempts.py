"""A hand-off that was started from inside an agent leaves a trace at the end of its session. That is not work."""

import re

from msgspec.structs import replace

from h2go_core.model import Context, Reply, Step, ToolCall, Turn

_COMMAND = r"(?:cd [^;&|\n]+&& *)?(?:uvx |uv run )?(?:\S*/)?h2go +(?:to|convert) [^;&|\n<]*(?:2>&1)?"


def without_attempt(turns: list[Turn]) -> list[Turn]:
    """Less a closing `h2go to` or `h2go convert`, its output, and what the agent then said about it."""
    while turns:
        last = turns[-1]
        if _is_typed_attempt(last):
            turns = turns[:-1]
        elif (steps := _before_attempt(last.steps)) is not None:
            has_lost_reply = len([step for step in steps if type(step) is Reply]) < len(last.replies)
            ending = {"error": "", "stop": ""} if has_lost_reply else {}
            turns = [*turns[:-1], replace(last, steps=steps, **ending)]
        else:
            break
    return turns


def _is_typed_attempt(turn: Turn) -> bool:
    request = turn.request
    is_escape = "h2go" in request and re.fullmatch(rf"! *{_COMMAND}", request.strip()) is not None
    return is_escape and all(map(_is_attempt, turn.calls))


def _before_attempt(steps: list[Step]) -> list[Step] | None:
    for at in reversed(range(len(steps))):
        step = steps[at]
        if type(step) is Context and not step.ambient:
            start = step.text[:300]
            is_escape = "h2go" in start and re.search(rf"(?:^!|<command>)\s*{_COMMAND}(?:\n|<|$)", start)
            return steps[:at] if is_escape else None
        if type(step) is Reply and step.calls:
            if not all(map(_is_attempt, step.calls)):
                return None
            said = [part for part in step.parts if type(part) is not ToolCall]
            return [*steps[:at], *([replace(step, parts=said)] if said else [])]
        if type(step) not in (Context, Reply):
            return None
    return None


def _is_attempt(call: ToolCall) -> bool:
    command = call.arguments["command"] if call.kind == "shell" else ""
    return "h2go" in command and re.fullmatch(_COMMAND, command.strip()) is not None
