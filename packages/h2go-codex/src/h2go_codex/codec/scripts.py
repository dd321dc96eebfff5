"""Code mode: turning one call of JavaScript back into the commands, patches and MCP calls that it made."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_codex.tools import TOOLS
from h2go_core import jsonl
from h2go_core.model import Result, ToolCall

_CALL = re.compile(r"\btools\.(\w+)\(")
_TOKEN = re.compile(
    r"""\s*(?:(?P<text>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|`(?:[^`\\$]++|\\.|\$(?!\{))*+`)"""
    r"|(?P<key>[A-Za-z_]\w*+)\s*:|(?P<spare>,(?=\s*[]})]))|(?P<plain>[][{}:,]|[-\d.]++|true|false|null)|(?P<end>\)))",
    re.DOTALL,
)
_AS_JSON = {'"': '\\"', "\n": "\\n", "\t": "\\t", "\\'": "'", "\\`": "`", "\\$": "$"}
_ANY = Decoder()
MAX_NAMED = 100
"""Calls in one script whose arguments are looked at."""
MAX_PIECES = 20
_PLUMBING = ("chunk_id", "wall_time_seconds", "exit_code", "original_token_count", "session_id", "type", "isError")
"""Fields that a script prints along with a call's output."""


def unpack(script: ToolCall, recorded: list[ToolCall]) -> list[ToolCall]:
    """The calls that stand for a script. It stays among them only where they do not tell all that happened."""
    source, outcome = str(script.input.get("input", "")), script.result
    failed = bool(outcome and outcome.is_error)
    named = list(_CALL.finditer(source))
    known = {_tool_key(call.name) for call in recorded}
    missing = [match for match in named if _tool_key(match[1]) not in known]
    calls = list(recorded)
    # Codex never records a plan update, and in a legacy rollout no command either. The script's text may tell.
    for number, match in enumerate(missing[:MAX_NAMED]):
        is_plan = match[1] == "update_plan" and outcome and not failed
        is_only_call = not recorded and sum(other[1] != "update_plan" for other in named[:MAX_NAMED]) == 1
        if is_plan or (is_only_call and match[1] != "update_plan"):
            arguments = _literal(source, match.end())
            if arguments is not None:
                call = TOOLS.call(f"{script.id}_{number}", match[1], arguments)
                call.result = Result("Plan updated") if is_plan else outcome
                calls.append(call)
    if len(calls) - len(recorded) < len(missing) or not calls:
        return [*calls, script]
    if recorded and outcome:
        if failed:
            return [*calls, script]
        if not _is_in_results(outcome.output, calls):
            # The record of a web call has no result, and a script can print what it worked out for itself.
            if len(recorded) > 1 or not (result := recorded[0].result) or result.output:
                return [*calls, script]
            result.output = outcome.output
        # A viewed image is only in the script's own output.
        held = {media.data for call in recorded if call.result for media in call.result.media}
        viewers = [call for call in recorded if call.name == "view_image"] or recorded[-1:]
        for at, media in enumerate(media for media in outcome.media if media.data not in held):
            if result := viewers[min(at, len(viewers) - 1)].result:
                result.media.append(media)
    return calls


def _is_in_results(output: str, calls: list[ToolCall]) -> bool:
    """Whether each line that a script printed is in the result of one of its calls."""
    results = [call.result.output for call in calls if call.result]
    if output in results:
        return True
    held = {line.strip() for result in results for line in result.split("\n")} | {""}
    others = (text for line in output.split("\n") if line.strip() not in held for text in _unwrapped(line))
    # A script may print part of a line. Each such piece costs a search, so only a few are looked for.
    pieces = list(islice((text for text in others if text not in held), MAX_PIECES))
    return len(pieces) < MAX_PIECES and all(any(piece in result for result in results) for piece in pieces)


def _unwrapped(line: str) -> Iterator[str]:
    """The lines of text in a result that was printed as JSON, or else the line itself."""
    try:
        values = [jsonl.decode(_ANY, line) if line.startswith("{") else line]
    except DecodeError:
        values = [line]
    for value in values:
        if isinstance(value, dict):
            values += [item for key, item in value.items() if key not in _PLUMBING]
        elif isinstance(value, list):
            values += value
        elif value is not None:
            yield from map(str.strip, str(value).split("\n"))


def _tool_key(name: str) -> str:
    """A tool's name, without the ways in which a script and a record spell it differently."""
    name = name.replace("-", "_")
    if name.startswith("web"):
        return "web"
    return "exec_command" if name == "shell_command" else name.rpartition("__")[2].lstrip("_")


def _literal(source: str, at: int) -> Any:
    """The argument that starts here, if it is written out in full. Nothing is evaluated."""
    pieces = []
    while token := _TOKEN.match(source, at):
        at = token.end()
        match token.lastgroup:
            case "text":
                inner = re.sub(r'(?s)\\.|["\n\t]', lambda found: _AS_JSON.get(found[0], found[0]), token["text"][1:-1])
                pieces.append(f'"{inner}"')
            case "key":
                pieces.append(f'"{token["key"]}":')
            case "plain":
                pieces.append(token["plain"])
            case "end":
                try:
                    return jsonl.decode(_ANY, "".join(pieces))
                except DecodeError:
                    break
    return None
