"""Code mode: turning one call of JavaScript back into the commands, patches and MCP calls that it made."""

import re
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


def unpack(script: ToolCall, recorded: list[ToolCall]) -> list[ToolCall]:
    """The calls that stand for a script. It stays among them only where they do not tell all that happened."""
    source, outcome = str(script.input.get("input", "")), script.result
    failed = bool(outcome and outcome.is_error)
    named = list(_CALL.finditer(source))
    known = {_plain(call.name) for call in recorded}
    missing = [match for match in named if _plain(match[1]) not in known]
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
        # A viewed image is only in the script's own output.
        held = {media.data for call in recorded if call.result for media in call.result.media}
        viewers = [call for call in recorded if call.name == "view_image"] or recorded[-1:]
        for at, media in enumerate(media for media in outcome.media if media.data not in held):
            if result := viewers[min(at, len(viewers) - 1)].result:
                result.media.append(media)
    return calls


def _plain(name: str) -> str:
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
