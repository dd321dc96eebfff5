"""Finding out why a session is refused, from its turns and from the error on which it ended."""

import re
from collections.abc import Iterator

from h2go_core.model import Compaction, Context, Media, Turn
from h2go_core.prepare import images
from h2go_core.store import Fault, FaultKind
from h2go_core.text import secrets
from h2go_core.text.titles import headline
from h2go_core.transcript import ORPHAN

# What the APIs say, and what the harnesses make of it. The first match counts.
_REFUSALS: tuple[tuple[FaultKind, str, str], ...] = (
    (
        "signature",
        r"signature|encrypted.content|thinking.{0,40}(block|cannot be modified)|id .?rs_|type .reasoning",
        "The API does not take the signed or encrypted reasoning, as after a change of account or provider",
    ),
    ("image", r"\bimages?\b|\bpdf\b|media.type", "The API does not take an image or document, or not so many"),
    (
        "length",
        r"(?<!string )too (long|large)|context.(length|window|limit)|maximum.{0,30}tokens"
        r"|token (count|limit)|compact|\b413\b",
        "The history is too long for the model",
    ),
    (
        "empty",
        r"non-?empty|(not|cannot) be (blank|empty)|non-whitespace|must have (content|text)",
        "The history has an empty block",
    ),
    ("chain", r"first.{0,20} message must", "The start of the history is missing"),
    (
        "calls",
        r"tool.(use|result|call|output)|function.(call|response)|call.id|do not pair",
        "The tool calls and their results do not pair up",
    ),
)
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


def refusal(turns: list[Turn]) -> Fault | None:
    """The error since the model last answered, if there is one. A usage limit is no fault of the session's."""
    for turn in reversed(turns):
        if turn.error and turn.stop != "limit":
            said = f'"{headline(secrets.mask(turn.error), 200)}"'
            for kind, pattern, cause in _REFUSALS:
                if re.search(pattern, turn.error, re.IGNORECASE):
                    return Fault(kind, f"{cause}: {said}")
            return Fault("unknown", f"It ended on an error whose cause may lie outside the session: {said}")
        if turn.replies:
            break
    return None


def faults(turns: list[Turn]) -> Iterator[Fault]:
    """In the turns that the model is still sent."""
    compacted = (at for at, turn in enumerate(turns) if any(type(step) is Compaction for step in turn.steps))
    first, seen = max(compacted, default=0), set[str]()
    for number, turn in enumerate(turns[first:], first + 1):
        for kind, what in _in_turn(turn, seen):
            yield Fault(kind, f"Turn {number} has {what}", number)


def _in_turn(turn: Turn, seen: set[str]) -> Iterator[tuple[FaultKind, str]]:
    media = [part for part in turn.prompt if type(part) is Media]
    for call in turn.calls:
        if call.id in seen or not _ID.fullmatch(call.id):
            yield "calls", "a tool call whose id is repeated or malformed"
        seen.add(call.id)
        if call.result is None:
            yield "calls", "a tool call without a result"
        elif call.result.is_error and not call.result.output.strip():
            yield "empty", "a failed tool call with an empty result"
        media += call.result.media if call.result else []
    if any(type(part) is Context and part.text.startswith(ORPHAN) for part in (*turn.prompt, *turn.steps)):
        yield "calls", "a tool result without its call"
    for image in (item for item in media if item.mime.startswith("image/")):
        if images.real_type(image) != image.mime:
            yield "image", "an image that is damaged, or not of the type that it states"
        elif images.is_oversized(image):
            yield "image", f"an image of over {images.MAX_SIDE:,} pixels a side or {images.MAX_BASE64 >> 20} MB"
