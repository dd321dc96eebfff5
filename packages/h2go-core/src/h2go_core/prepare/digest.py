"""A summary of earlier work, made without a model."""

from collections.abc import Iterable, Iterator

from h2go_core import ids
from h2go_core.jsonl import encode
from h2go_core.model import Compaction, Context, Session, Text, ToolCall, Turn
from h2go_core.text.titles import headline
from h2go_core.tools import patches
from h2go_core.transcript import markers

MAX_FIRST_REQUEST = 40_000
"""Bytes, or 40% of the room if that is less."""
_CHANGES = ("edit", "write", "patch")


def digest(session: Session, turns: list[Turn], room: int) -> str:
    """At most `room` bytes about `turns`, the part of `session` that the model will not see."""
    opening = "Digest of the earlier part of this conversation, which is too long to repeat."
    if ids.is_safe(session.harness) and ids.is_safe(session.id):
        opening += f"\nThe whole of it is printed by: h2go show {session.harness}:{session.id}"
    requests = [turn.request for turn in turns if turn.request]
    summaries = [step.summary for turn in turns for step in turn.steps if isinstance(step, Compaction)]
    open_items = [item for item in session.todos() if item.get("status") not in ("completed", "cancelled")]
    room -= len(opening) + 300  # And the headings.
    sections = {
        "The first request": _clip("".join(requests[:1]), min(MAX_FIRST_REQUEST, room * 2 // 5)),
        "An earlier summary": _clip("".join(summaries[-1:]), min(20_000, room // 8)),
        "Later requests": _newest((f"- {headline(text, 300)}" for text in reversed(requests[1:])), room // 6),
        "Files changed": _newest((f"- {path}" for path in _changed(turns)), min(8_000, room // 16)),
        "Open to-do items": _clip("\n".join(f"- {item.get('content')}" for item in open_items), room // 16),
    }
    room -= sum(len(encode(text)) for text in sections.values())
    sections["The work just before this point"] = _newest(_recent(turns, room // 3), room)
    return "\n\n".join([opening, *(f"## {name}\n{text}" for name, text in sections.items() if text), ""])


def _changed(turns: list[Turn]) -> Iterator[str]:
    """Each file once, the most recently changed first."""
    seen: set[str] = set()
    for call in (call for turn in reversed(turns) for call in reversed(turn.calls) if call.kind in _CHANGES):
        given = call.arguments
        for path in patches.paths(given["patch"]) if call.kind == "patch" else (given["path"],):
            if path not in seen:
                seen.add(path)
                yield path


def _recent(turns: list[Turn], cap: int) -> Iterator[str]:
    """The conversation as plain text, newest first."""
    for turn in reversed(turns):
        for step in reversed(turn.steps):
            if isinstance(step, Context):
                yield _clip(step.text, min(cap, 2_000))
            elif not isinstance(step, Compaction):
                for part in reversed(step.parts):
                    if isinstance(part, Text):
                        yield f"Assistant: {_clip(part.text, cap)}"
                    elif isinstance(part, ToolCall):
                        output = _clip(part.result.output, min(cap, 1_000)) if part.result else ""
                        yield f"Tool {part.name}: {_clip(encode(part.input).decode(), min(cap, 500))}\n{output}"
        if turn.request and not markers.is_note(turn.request):
            yield f"User: {_clip(turn.request, cap)}"


def _newest(lines: Iterable[str], room: int) -> str:
    """As many of the lines, given newest first, as fit; oldest first."""
    kept = []
    for line in lines:
        room -= len(encode(line))
        if room < 0:
            break
        kept.append(line)
    return "\n".join(reversed(kept))


def _clip(text: str, room: int) -> str:
    """The text, or its start and end, in `room` bytes of JSON."""
    clipped, length = text, min(len(text), room)
    while clipped and (len(clipped) > room or len(encode(clipped)) > room):
        length = length * 4 // 5
        clipped = f"{text[: length // 2]} […] {text[-(length // 2) :]}" if length > 1 else ""
    return clipped
