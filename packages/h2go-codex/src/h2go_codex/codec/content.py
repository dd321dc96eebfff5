"""Telling what was typed from what Codex injected, and a tool's output from the header that Codex put on it."""

import re

from msgspec import DecodeError
from msgspec.json import Decoder

from h2go_codex.codec.records import Item, Part
from h2go_core import jsonl
from h2go_core.model import Context, Json, Media, PromptPart, Result, Text
from h2go_core.notices import Notices
from h2go_core.transcript import markers

_AMBIENT_TAGS = frozenset({
    "environment_context", "user_instructions", "INSTRUCTIONS", "permissions", "recommended_plugins",
    "skills_instructions", "apps_instructions", "plugins_instructions", "collaboration_mode", "model_switch",
    "current_time_reminder", "context_window", "rollout_budget", "image_resize_notice",
})  # fmt: skip
_CARRIED_TAGS = frozenset({
    "turn_aborted", "user_shell_command", "user_action", "skill", "subagent_notification", "hook_prompt",
    "ide_selection", "goal_context", "codex_internal_context", "agent_message_board_notification",
})  # fmt: skip
_AMBIENT_STARTS = (
    "# AGENTS.md instructions",
    "Warning: apply_patch was requested via ",
    "Warning: The maximum number of unified exec processes",
)
_AMBIENT_LABELS = ("agents_md.", "environments.", "plugins.")
_EDITOR_STARTS = (
    "# Context from my IDE setup", "# Files mentioned by the user", "# In app browser", "# Selected text",
    "<in-app-browser-context", "## My request",
)  # fmt: skip
_REQUEST = r"(?m)^## My request(?: for \w+)?:"

_HEADERS = ("Chunk ID: ", "Wall time", "Exit code: ", "Command: ", "Script completed", "Script failed")
_OBJECT = Decoder(Json)
# A tool's output has no flag for failure, so only these words tell of it.
_REFUSALS = (
    "aborted by user", "apply_patch verification failed", "exec_command failed", "write_stdin failed",
    "exec command rejected", "patch rejected", "execution error", "failed in sandbox", "unsupported call",
    "failed to parse function arguments", "tool call error", "unable to locate image",
)  # fmt: skip


def parts_of(value: str | list[Part] | Part | None) -> list[Part]:
    if isinstance(value, list):
        return value
    return [Part(text=value)] if isinstance(value, str) else [value] if value else []


def message(item: Item, notices: Notices) -> list[PromptPart]:
    """A message to the model. It is a prompt if any part is not Context."""
    labels = (item.labels and item.labels.content_item_kinds) or []
    found: list[PromptPart] = []
    for at, part in enumerate(parts_of(item.content)):
        if (text := part.text) is None:
            found += media(part, notices)
        elif markers.unframe(text) is not None:
            found.append(Context(text))
        elif item.h2go:
            found.append(Text(text))
        elif item.role != "user":
            found.append(Context(text, ambient=_tag(text) not in _CARRIED_TAGS))
        else:
            found += _user_text(text, labels[at] if at < len(labels) else "unknown")
    return found


def _user_text(text: str, label: str) -> list[PromptPart]:
    if text == "</image>" or (text.startswith(("<image name=", "<image>")) and text.endswith(">") and "\n" not in text):
        return []
    if not label.startswith("user.") or label.startswith("user.shell"):
        tag = _tag(text)
        if tag in _AMBIENT_TAGS or text.startswith(_AMBIENT_STARTS) or label.startswith(_AMBIENT_LABELS):
            return [Context(text, ambient=True)]
        if tag in _CARRIED_TAGS or label != "unknown":
            return [Context(text)]
    if _has_editor_heading(text) and (heading := re.search(_REQUEST, text)):
        return [Context(text[: heading.start()].strip()), Text(text[heading.end() :].strip())]
    return [Text(text)]


def _has_editor_heading(text: str) -> bool:
    """The app and the editor extension put attachments before the request, each kind under a heading with a colon."""
    first = text[:200].lstrip().partition("\n")[0].rstrip()
    return first.startswith(_EDITOR_STARTS) or (first.startswith("# ") and first.endswith(":"))


def _tag(text: str) -> str:
    """The name of the element that the whole text is, if it is one."""
    start = text[:60].lstrip()
    if not (start.startswith("<") and text[-20:].rstrip().endswith(">")):
        return ""
    name = start[1:].partition(">")[0].partition(" ")[0]
    return name if f"</{name}" in text[-80:] else ""


def agent_message(item: Item, notices: Notices) -> list[PromptPart]:
    """A message between agents: a report if it comes up from a subagent, else a prompt."""
    texts = []
    for part in parts_of(item.content):
        if (part.encrypted_content or "").startswith("gAAAA"):
            notices.add("unsupported", "A message between agents is encrypted, so its text is left out")
        else:
            texts.append(part.text or part.encrypted_content or "")
    text = "".join(texts)
    if item.author.startswith(f"{item.recipient}/"):
        return [Context(text)]
    envelope, found, body = text.partition("\nPayload:\n")
    return [Text(body), Context(envelope)] if found else [Text(text)]


def media(part: Part, notices: Notices) -> list[Media]:
    if found := Media.from_url(part.image_url or ""):
        return [found]
    what = "An image that is only linked to" if part.type == "input_image" else f"A part of type {part.type[:40]!r}"
    notices.add("unsupported", f"{what} is left out")
    return []


def result(item: Item, notices: Notices) -> Result:
    output, images = item.output, []
    if type(output) is not str:
        texts = []
        for part in parts_of(output):
            if (text := part.content if part.text is None else part.text) is None:
                images += media(part, notices)
            else:
                texts.append(text)
        output = "".join([text if text.endswith("\n") else f"{text}\n" for text in texts[:-1]] + texts[-1:])
    if item.h2go:
        return Result(output, item.h2go == "failed", images)
    if output.startswith(_HEADERS):
        return Result(*_without_header(output), images)
    if output.startswith(('{"output":', '{"metadata":')):
        match json_object(output):
            case {"output": str(text), "metadata": {"exit_code": int(code)}}:
                return Result(*exited(text, code), images)
    return Result(output, output.startswith(_REFUSALS), images)


def is_clipped(output: str) -> bool:
    """Whether Codex cut out the middle for the model."""
    return "…" in output and " truncated…" in output  # One character is found many times faster.


def exited(output: str, code: int | None) -> tuple[str, bool]:
    """A command's output, led by its exit code if that tells of failure."""
    return (f"Exit code {code}\n{output}", True) if code else (output, False)


def _without_header(text: str) -> tuple[str, bool]:
    # Some versions echo the command first, and that may hold anything.
    start = max(text.find("\nChunk ID: "), 0) if text.startswith("Command: ") else 0
    end = text.find("\nOutput:", start, start + 400)
    if end < 0:
        return text, text.endswith("aborted by user")
    header, output = text[start:end], text[end + 9 :]
    if not (match := re.search(r"(?:exited with code|Exit code:) (-?\d{1,10})|Process running.*", header)):
        return output, header.startswith("Script failed")
    return exited(output, int(match[1])) if match[1] else (f"{match[0]}\n{output}", False)


def json_object(text: str) -> Json:
    """Empty if the text is anything else."""
    try:
        return jsonl.decode(_OBJECT, text)
    except DecodeError:
        return {}


def directory(contexts: list[Context]) -> str:
    """The project folder, which the earliest rollouts name only in what they tell the model."""
    for context in contexts:
        if context.ambient and (match := re.search(r"(?:<cwd>|Current working directory: )([^<\n]+)", context.text)):
            return match[1]
    return ""
