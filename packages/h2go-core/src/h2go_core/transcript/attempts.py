"""A hand-off that was started from inside an agent leaves a trace at the end of its session. That is not work."""

import re

from msgspec.structs import replace

from h2go_core.model import Context, Reply, Step, Text, ToolCall, Turn

_COMMAND = r"(?:cd [^;&|\n]+&& *)?(?:uvx |uv run )?(?:\S*/)?h2go +(?:to|convert) [^;&|\n<]*(?:2>&1)?"
_TOOL = "transfer_chat"
TRANSFER_ORDER = f"Call the crossharness tool {_TOOL} with that harness as `to`."
"""The sentence by which h2go's own `/handoff` is told from a user's command of that name."""
SWAP_FOLLOWS = "takes over in this terminal as soon as this turn has ended."
"""What `h2go to` says where the copy is made only after the turn."""
_ESCAPE = r"(?:^!|<command>|^(?:The user|I) ran [^\n]*:\n(?:\$|```\w*)?)"
"""How the harnesses introduce a command that the user typed."""


def without_attempt(turns: list[Turn]) -> list[Turn]:
    """Less a closing `h2go to`, `h2go convert` or `transfer_chat`, its output, and what the agent said about it.

    If the attempt itself made no copy, the agent's closing words stay: they may be meant for the next agent.
    """
    while turns:
        last = turns[-1]
        if _is_typed_attempt(last) or _is_handoff_command(last):
            turns = turns[:-1]
        elif found := _around_attempt(last.steps):
            steps, closing = found
            if any(type(step) is Reply for step in closing):
                return [*turns[:-1], replace(last, steps=[*steps, *closing])]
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


def _is_handoff_command(turn: Turn) -> bool:
    """The agent's call may not be in the transcript yet, and some harnesses do not store a command's text."""
    texts = (part.text for part in (*turn.prompt, *turn.steps) if isinstance(part, Text | Context))
    is_ours = any(TRANSFER_ORDER in text[:1000] and len(text) < 2000 for text in texts) or (
        re.match(r"[/$]handoff\b", turn.request) and any(map(_is_attempt, turn.calls))
    )
    return bool(is_ours) and all(
        _is_attempt(call) or call.kind == "skill" or _tool(call).endswith(("list_chats", _TOOL)) for call in turn.calls
    )


def _around_attempt(steps: list[Step]) -> tuple[list[Step], list[Step]] | None:
    """The steps before it, and those after it that count."""
    for at in reversed(range(len(steps))):
        step = steps[at]
        if type(step) is Context and not step.ambient:
            start = step.text[:300]
            is_escape = "h2go" in start and re.search(rf"{_ESCAPE}\s*{_COMMAND}(?:\n|<|$)", start)
            return (steps[:at], steps[at + 1 :] if SWAP_FOLLOWS in step.text else []) if is_escape else None
        if type(step) is Reply and step.calls:
            if not all(map(_is_attempt, step.calls)):
                return None
            said = [part for part in step.parts if type(part) is not ToolCall]
            before = [*steps[:at], *([replace(step, parts=said)] if any(type(part) is Text for part in said) else [])]
            results = (call.result for call in step.calls if call.result)
            has_no_copy = any(result.is_error or SWAP_FOLLOWS in result.output for result in results)
            return before, steps[at + 1 :] if has_no_copy else []
        if type(step) not in (Context, Reply):
            return None
    return None


def _tool(call: ToolCall) -> str:
    return str(call.arguments["tool"]) if call.kind == "mcp" else call.name


def _is_attempt(call: ToolCall) -> bool:
    if call.kind == "shell":
        command = call.arguments["command"]
        return "h2go" in command and re.fullmatch(_COMMAND, command.strip()) is not None
    if call.kind not in ("mcp", "other"):
        return False
    given = str(call.arguments["input"] if call.kind == "mcp" else call.input)
    if call.result and "chatId" in given:  # It has copied some other chat, which is work.
        return False
    if _tool(call).endswith(_TOOL):
        return True
    # Some harnesses make the model look a tool up first, or call it from a script.
    uses = len(re.findall(r"\btools[.[]", given))
    is_search = not uses and re.search(r"(?i)tool_?search|\bsearch\(", f"{call.name} {given}") is not None
    return call.kind == "other" and _TOOL in given and (uses == 1 or is_search)
